"""Raises warnings, keeps each open until a verdict, and follows named attacks to their end."""

from dataclasses import dataclass, field, replace

import numpy as np

from driftsieve.learners.averaged import AveragedNetwork
from driftsieve.monitor.blocks import BLOCK_ROWS, Block, since
from driftsieve.monitor.built_in import BuiltInModel
from driftsieve.monitor.challenger import Challenger
from driftsieve.monitor.findings import Finding, Kind
from driftsieve.monitor.habits import Habits
from driftsieve.monitor.inquiry import FLIP_SHARE, Inquiry
from driftsieve.monitor.signals import Baseline, Cusum, log_likelihood_ratio, rise_evidence

SHORTEST_WAIT = 300
PATIENCE = 2600
"""How long past `longest_burst` a row or a warning can wait."""

_WARNING_EVIDENCE = 6.5
_FLIP_STEP = 2.0
_FLIP_WARNING = 8.0
_FLIP_EVIDENCE = 20.0
_CONTRADICTED_BLOCK = 10.0
_ENDED_EVIDENCE = 10.0
_DATA_MOVED_ROWS = 400


@dataclass
class OpenWarning:
    position: int
    onset: int
    cause: Kind
    challenger: Challenger


@dataclass
class Campaign:
    """An instance attack that has been named and has not ended."""

    onset: int
    sources: tuple[str, ...]
    usual_rate: float
    attacked_rate: float
    """The witness's rates of contradictions before the campaign and during it."""
    calm: Cusum

    def calm_evidence(self, contradictions: int, rows: int) -> float:
        """The evidence that the rate has fallen most of the way back."""
        attacked = min(max(self.attacked_rate, self.usual_rate + 0.01), 0.99)
        calm = self.usual_rate + 0.15 * (attacked - self.usual_rate)
        return log_likelihood_ratio(contradictions, rows, attacked, calm)


@dataclass
class Judge:
    longest_burst: int
    habits: Habits = field(default_factory=Habits)
    errors: Cusum = field(default_factory=Cusum)
    user_errors: Cusum = field(default_factory=Cusum)
    flips: Cusum = field(default_factory=Cusum)
    warning: OpenWarning | None = None
    campaign: Campaign | None = None
    settled_until: int = 0
    """Earlier rows belong to a verdict, so they are no evidence and no habit."""

    def start_at(self, position: int) -> None:
        """Leave all that happened before `position` behind."""
        self.settled_until = position
        for cusum in (self.errors, self.user_errors, self.flips):
            cusum.clear(position)

    def doubts_from(self, now: int) -> int:
        """The position from which rows must go on waiting for their route."""
        starts = [now - SHORTEST_WAIT, self.errors.since, self.flips.since]
        if self.warning:
            starts.append(self.warning.onset)
        if self.campaign:
            starts.append(self.campaign.calm.since)
        return max(min(starts) - BLOCK_ROWS, now - self.longest_burst - PATIENCE)

    def trust(self, block: Block) -> None:
        """Learn the stream's habits from a block that is leaving."""
        if block.start >= self.settled_until:
            self.habits.learn(block)

    def hear(self, held: list[Block], model: BuiltInModel, data_moved: bool) -> list[Finding]:
        """Weigh the newest of the held blocks. A drift hands the challenger to `model`."""
        findings = []
        self._weigh(held[-1])
        if self.campaign and self.campaign.calm.evidence >= _ENDED_EVIDENCE:
            findings.append(self._end_campaign(self.campaign, held))
        if self.warning:
            self.warning.challenger.compete(held[-1])
            self.warning.challenger.study(since(held, self.warning.onset))
            findings += self._try_verdict(self.warning, held, model)
        else:
            findings += self._try_warning(held, model, data_moved)
        return findings

    def finish(self, held: list[Block]) -> list[Finding]:
        """Close an open warning at the end of a file."""
        if self.warning is None:
            return []
        inquiry = self._inquiry(self.warning, held)
        finding = inquiry.finding(Kind.CUT_SHORT, self.warning.onset)
        self.warning = None
        return [finding]

    def _weigh(self, block: Block) -> None:
        habits = self.habits
        errors = int(np.count_nonzero(block.wrong))
        self.errors.add(_error_evidence(habits.errors, errors, len(block.wrong)), block.stop)
        self.user_errors.add(
            _error_evidence(habits.user_errors, block.user_errors, block.user_predictions),
            block.stop,
        )
        usual, counts = habits.contradictions, (block.contradictions, block.sure_rows)
        if self.campaign:
            self.flips.clear(block.stop)
            step = self.campaign.calm_evidence(*counts) / usual.dispersion
            self.campaign.calm.add(min(step, _FLIP_STEP), block.stop)
        else:
            # Steps are capped so that no burst, however bad, adds up to a campaign.
            step = rise_evidence(usual, *counts, FLIP_SHARE)
            self.flips.add(min(step, _FLIP_STEP), block.stop)

    def _try_warning(
        self, held: list[Block], model: BuiltInModel, data_moved: bool
    ) -> list[Finding]:
        now = held[-1].stop
        rising = max(self.errors, self.user_errors, key=lambda cusum: cusum.evidence)
        if rising.evidence >= _WARNING_EVIDENCE:
            cause, onset = Kind.ERRORS_ROSE, rising.since
        elif self.flips.evidence >= _FLIP_WARNING or self._is_contradicted(held[-1]):
            cause, onset = Kind.LABELS_CONTRADICT, min(self.flips.since, held[-1].start)
        elif data_moved and not self.campaign and now - self.settled_until > 2 * _DATA_MOVED_ROWS:
            cause, onset = Kind.DATA_MOVED, now - _DATA_MOVED_ROWS
        else:
            return []
        doubtful = since(held, onset)
        challenger = Challenger(AveragedNetwork.starting_from(model.published.network))
        for count, block in enumerate(doubtful, 1):
            challenger.compete(block)
            challenger.study(doubtful[:count])
        self.warning = OpenWarning(now - 1, doubtful[0].start, cause, challenger)
        return [self._inquiry(self.warning, held).finding(cause, self.warning.onset)]

    def _try_verdict(
        self, warning: OpenWarning, held: list[Block], model: BuiltInModel
    ) -> list[Finding]:
        inquiry = self._inquiry(warning, held)
        now = inquiry.now
        if finding := inquiry.drift():
            model.adopt(warning.challenger.learner, now)
            self.habits.take_level_of(held[-3:])
            recent = warning.challenger.contest(now - 3 * BLOCK_ROWS)
            self.habits.errors.restart(recent.error_rate, recent.rows // BLOCK_ROWS)
            self.start_at(now)
            findings = [finding]
        elif finding := inquiry.finished_attack():
            self.start_at(now)
            findings = [finding, replace(finding, kind=Kind.ATTACK_ENDED, evidence={})]
        elif self._flips_proven() and (finding := inquiry.campaign(self.flips.since)):
            rates = self.habits.contradictions.ceiling, finding.evidence["contradiction_rate"]
            self.campaign = Campaign(finding.onset, finding.sources, *rates, Cusum(since=now))
            self.habits.take_level_of(since(held, finding.onset + BLOCK_ROWS))
            self.start_at(now)
            findings = [finding]
        elif now - warning.position > self.longest_burst + PATIENCE:
            findings = [inquiry.finding(Kind.UNEXPLAINED, warning.onset)]
            self.habits.take_level_of(held[-10:])
            self.start_at(now)
        elif self._has_passed(warning, inquiry):
            unharmed = warning.cause is Kind.DATA_MOVED and not inquiry.errors_rose
            kind = Kind.MODEL_STILL_RIGHT if unharmed else Kind.PASSED
            findings = [inquiry.finding(kind, warning.onset)]
            self.errors.clear(now)
            self.user_errors.clear(now)
        else:
            return []
        self.warning = None
        return findings

    def _is_contradicted(self, block: Block) -> bool:
        evidence = self.habits.contradictions.excess(block.contradictions, block.sure_rows)
        return evidence >= _CONTRADICTED_BLOCK

    def _flips_proven(self) -> bool:
        burst_blocks = self.longest_burst // BLOCK_ROWS + 2
        return self.flips.evidence >= max(_FLIP_EVIDENCE, _FLIP_STEP * (burst_blocks + 1))

    def _has_passed(self, warning: OpenWarning, inquiry: Inquiry) -> bool:
        if inquiry.now - warning.position <= SHORTEST_WAIT or self.flips.evidence > _FLIP_STEP:
            return False
        built_in_is_calm = inquiry.is_over or self.errors.evidence == 0
        return built_in_is_calm and self.user_errors.evidence < _WARNING_EVIDENCE

    def _end_campaign(self, campaign: Campaign, held: list[Block]) -> Finding:
        stop = campaign.calm.since
        self.campaign = None
        if self.warning is None:
            self.habits.take_level_of(since(held, stop))
            self.start_at(held[-1].stop)
        else:
            self.habits.contradictions.restart(campaign.usual_rate, blocks=3)
            self.settled_until = max(self.settled_until, stop)
        return Finding(Kind.ATTACK_ENDED, campaign.onset, {}, campaign.sources, stop, "instance")

    def _inquiry(self, warning: OpenWarning, held: list[Block]) -> Inquiry:
        blocks = since(held, max(warning.onset - BLOCK_ROWS, self.settled_until))
        return Inquiry(blocks, self.habits, warning.challenger, self.longest_burst)


def _error_evidence(usual: Baseline, errors: int, rows: int) -> float:
    # A model that errs often needs a larger rise to be told from chance in the same time.
    return rise_evidence(usual, errors, rows, spoilt=0.04 + 0.15 * usual.rate)
