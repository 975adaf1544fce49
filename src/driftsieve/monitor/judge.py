"""Opens an inquiry on suspicion, warns, and keeps the warning open until a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from driftsieve.learners.averaged import AveragedNetwork
from driftsieve.monitor.blocks import BLOCK_ROWS, Block, Flags, Stretch, since
from driftsieve.monitor.built_in import BuiltInModel
from driftsieve.monitor.burst_proof import could_be_a_burst, prove_finished_attack, standing_out
from driftsieve.monitor.campaign_proof import (
    cutoff,
    prove_campaign,
    prove_source_campaign,
    prove_stranger_campaign,
)
from driftsieve.monitor.campaigns import CONTRADICTED, Campaign, Lens
from driftsieve.monitor.challenger import Challenger
from driftsieve.monitor.drift_proof import prove_drift, prove_out_of_range, recovers
from driftsieve.monitor.findings import Finding, Kind
from driftsieve.monitor.habits import Habits
from driftsieve.monitor.inquiry import Inquiry
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.monitor.signals import LARGEST_STEP, Baseline
from driftsieve.monitor.suspicion import NOTICEABLE, Suspicion
from driftsieve.streams.scaling import Scaler

SHORTEST_WAIT = 300
PATIENCE = 3100
"""How long past `longest_burst` a row or an inquiry can wait."""

_SLOW_WAIT = 1700
_NOISY = 0.1
_LINGERING = 0.5
_WARNING_MARGIN = 2.0
_OLD_DOUBT_ROWS = 2200
_ENDED_EVIDENCE = 10.0
_DATA_MOVED_ROWS = 400
_ECHO_ROWS = 2500
"""RRBM-DD may answer a change this late, when it was still settling from the one before."""


@dataclass
class OpenInquiry:
    onset: int
    opened: int
    challenger: Challenger
    has_warned: bool = False


@dataclass
class Judge:
    settings: MonitorSettings
    habits: Habits = field(default_factory=Habits)
    suspicion: Suspicion = field(default_factory=Suspicion)
    inquiry: OpenInquiry | None = None
    campaigns: list[Campaign] = field(default_factory=list)
    settled_until: int = 0
    """Earlier rows belong to a verdict, so they are no evidence and no habit."""

    @property
    def is_alarmed(self) -> bool:
        """The latest rows may well be an attacker's."""
        return bool(self.campaigns) or bool(self.inquiry and self.inquiry.has_warned)

    @property
    def _all_rows_are_suspect(self) -> bool:
        return any(campaign.lens.is_everyone for campaign in self.campaigns)

    def start_at(self, position: int, *, flips_too: bool = True) -> None:
        """Leave all that happened before `position` behind."""
        self.settled_until = position
        self.suspicion.clear(position, flips_too=flips_too)

    def doubts_from(self, now: int) -> int:
        """The position from which rows must go on waiting for their route."""
        # Under label noise or in a rare class a drift shows slowly, and must not be learned unseen.
        is_slow = self.habits.noise.allowance > _NOISY or self.habits.has_rare_classes
        start = self.suspicion.earliest(now - (_SLOW_WAIT if is_slow else SHORTEST_WAIT))
        if self.inquiry:
            start = min(start, self.inquiry.onset)
        for campaign in self.campaigns:
            start = min(start, campaign.calm.since)
        return max(start - BLOCK_ROWS, now - self.settings.longest_burst - PATIENCE)

    def trust(self, block: Block) -> None:
        """Learn the stream's habits from a block that is leaving."""
        if block.start >= self.settled_until:
            self.habits.learn(block)
            if not self.campaigns:
                self.habits.keep_sample(block)
                self.suspicion.learn_groups(block)

    def hear(
        self, held: list[Block], model: BuiltInModel, scaler: Scaler, data_moved: bool
    ) -> list[Finding]:
        """Weigh the newest of the held blocks. A drift hands the challenger to `model`."""
        findings, now = self._weigh(held), held[-1].stop
        evidence, cause = self.suspicion.strongest()
        if data_moved:
            is_unsettled = bool(self.campaigns) or now - self.settled_until <= _ECHO_ROWS
            data_moved = not is_unsettled and "rrbm-dd" not in self.settings.without
        if self.inquiry:
            self.inquiry.challenger.face(since(held, self.inquiry.onset))
        elif evidence >= NOTICEABLE or data_moved:
            onset = min(self.suspicion.earliest(now), now - data_moved * _DATA_MOVED_ROWS)
            self.inquiry = _opened(
                since(held, max(onset, self.settled_until)), model, self.habits.noise.allowance
            )
        else:
            return findings

        opened, inquiry = self.inquiry, self._look(self.inquiry, held)
        is_alarming = evidence >= self.settings.proof - _WARNING_MARGIN
        warning = cause if is_alarming else Kind.DATA_MOVED if data_moved else None
        # A warning states the habits as they were, so it is worded before a verdict changes them.
        unsaid = [] if opened.has_warned else [inquiry.tentative(warning or cause, opened.onset)]
        if verdict := self._decide(opened, inquiry, held, model, scaler):
            self.inquiry = None
            return findings + unsaid + verdict
        if warning and unsaid:
            opened.has_warned = True
            return findings + unsaid
        return findings + self._close_if_due(opened, inquiry, held)

    def finish(self, held: list[Block]) -> list[Finding]:
        """Close an open warning at the end of a file."""
        opened, self.inquiry = self.inquiry, None
        if opened is None or not opened.has_warned:
            return []
        inquiry = self._look(opened, held)
        finding = inquiry.tentative(Kind.CUT_SHORT, opened.onset)
        return [replace(finding, quarantine=Lens(cutoff(inquiry)))]

    def _weigh(self, held: list[Block]) -> list[Finding]:
        block = held[-1]
        self.suspicion.weigh(block, self.habits)
        if self.settings.learner == "tree":
            # A tree errs more after a split, and an inquiry would hold back the rows that mend it.
            self.suspicion.user_errors.clear(block.stop)
        self.habits.noise.add(block, is_quiet=not (self.campaigns or self.inquiry))
        if not self.campaigns:
            self._weigh_labels(block, None)
            return []
        stretch = Stretch([block])
        for campaign in self.campaigns:
            campaign.weigh(stretch)
        # A campaign in one class or a few sources must be no cover for another elsewhere.
        if not self._all_rows_are_suspect:
            explained = np.any([each.lens.members(stretch) for each in self.campaigns], axis=0)
            self._weigh_labels(block, ~explained)
        over = [each for each in self.campaigns if each.calm.evidence >= _ENDED_EVIDENCE]
        return [self._end(campaign, held) for campaign in over]

    def _weigh_labels(self, block: Block, unexplained: Flags | None) -> None:
        self.suspicion.weigh_flips(block, self.habits)
        if "groups" not in self.settings.without:
            self.suspicion.weigh_groups(block, unexplained, self.habits)

    def _decide(
        self,
        opened: OpenInquiry,
        inquiry: Inquiry,
        held: list[Block],
        model: BuiltInModel,
        scaler: Scaler,
    ) -> list[Finding]:
        now = inquiry.now
        if outstanding := standing_out(inquiry):
            if finding := prove_finished_attack(inquiry, *outstanding):
                self.start_at(now)
                ended = Finding(Kind.ATTACK_ENDED, finding.onset, {}, finding.stop, finding.attack)
                return [finding, replace(ended, sources=finding.sources)]
            run = outstanding[0]
            if held[-1].testimony and could_be_a_burst(inquiry, run) and now - run.stop < 300:
                return []
        if finding := prove_out_of_range(inquiry, scaler):
            # The model keeps its weights: on their new scale the features may mean what they did.
            model.adopt(model.learner, now)
            self.habits.take_level_of(held[-1:])
            self.habits.sample = []
            self.start_at(now)
            return [finding]
        # A challenger gains a little on any stream that has seasons, under attack or not.
        may_be_flips = bool(self.habits.live) and not inquiry.witness_is_relearning
        is_building = self.suspicion.flips.evidence >= self.settings.proof / 2
        if not (may_be_flips and is_building) and (finding := prove_drift(inquiry)):
            self._accept_drift(opened.challenger, held, model, of_witness=not may_be_flips)
            return [finding]
        for finding, campaign in filter(None, self._try_campaigns(inquiry)):
            earlier = [each.usual_contradictions for each in self.campaigns]
            campaign.usual_contradictions = min([self.habits.nimble.contradictions.rate, *earlier])
            self.campaigns.append(campaign)
            self.habits.take_level_of(since(held, finding.onset + BLOCK_ROWS))
            self.start_at(now)
            return [finding]
        return []

    def _accept_drift(
        self, challenger: Challenger, held: list[Block], model: BuiltInModel, *, of_witness: bool
    ) -> None:
        now, habits = held[-1].stop, self.habits
        model.adopt(challenger.learner, now)
        habits.take_level_of(held[-3:], of_witness=of_witness)
        recent = challenger.contest(now - 3 * BLOCK_ROWS)
        habits.built_in.errors.restart(recent.error_rate, blocks=3)
        habits.built_in.contradictions.restart(recent.contradiction_rate, blocks=3)
        network = challenger.learner.average
        habits.expect_standing_noise([network.assess(b.points, b.labels) for b in held[-5:]])
        habits.sample = []
        for campaign in self.campaigns:
            campaign.note_drift()
        self.suspicion.forget_groups()
        self.start_at(now, flips_too=of_witness)

    def _try_campaigns(self, inquiry: Inquiry) -> Iterator[tuple[Finding, Campaign] | None]:
        """Try each sum that no single burst could have built up."""
        burst_blocks = self.settings.longest_burst // BLOCK_ROWS + 2
        needed = max(self.settings.proof, LARGEST_STEP * burst_blocks + 1)
        flips, classes = self.suspicion.flips, self.suspicion.classes
        if (source := self.suspicion.sources.leader).evidence >= needed:
            yield prove_source_campaign(inquiry, source.since)
        if not self._all_rows_are_suspect:
            yield prove_stranger_campaign(inquiry)
        is_old = inquiry.now - flips.since >= self.settings.longest_burst + _OLD_DOUBT_ROWS
        if flips.evidence >= (self.settings.proof if is_old else needed):
            yield prove_campaign(
                inquiry, CONTRADICTED, self.habits.nimble.contradictions, flips.since
            )
        elif (aimed := classes.leader).evidence >= needed:
            usual = Baseline(classes.usual_rate(aimed.group), blocks=10)
            lens = Lens(classes.least_doubt, predicted=aimed.group)
            yield prove_campaign(inquiry, lens, usual, aimed.since)

    def _close_if_due(
        self, opened: OpenInquiry, inquiry: Inquiry, held: list[Block]
    ) -> list[Finding]:
        now, suspicion = inquiry.now, self.suspicion
        deadline = now - self.settings.longest_burst - PATIENCE
        if opened.onset < deadline and inquiry.errors_rose and inquiry.run.stop == now:
            # A rise that began late in an inquiry gets its full time.
            opened.onset = max(opened.onset, inquiry.run.start)
        if opened.onset < deadline and suspicion.flips.evidence >= self.settings.proof / 2:
            opened.onset = max(opened.onset, suspicion.flips.since)
        is_overdue = opened.onset < deadline
        if not is_overdue:
            if opened.has_warned and now - opened.opened <= SHORTEST_WAIT:
                return []
            if inquiry.errors_rose and inquiry.run.is_over(now):
                suspicion.errors.clear(now)
            is_promising = (
                inquiry.errors_rose
                and not inquiry.run.is_over(now)
                and recovers(inquiry, opened.challenger.contest(opened.onset), part=0.4)
            )
            if is_promising or suspicion.strongest()[0] > _LINGERING:
                return []
        findings = (
            [inquiry.undecided(opened.onset, is_overdue=is_overdue)] if opened.has_warned else []
        )
        self.inquiry = None
        if is_overdue:
            self.habits.take_level_of(held[-15:])
            self.suspicion.clear(now)
        return findings

    def _end(self, campaign: Campaign, held: list[Block]) -> Finding:
        self.campaigns.remove(campaign)
        stop = campaign.calm.since
        if self.inquiry is None:
            self.habits.take_level_of(since(held, stop))
            if campaign.has_drifted:
                self.habits.expect_standing_noise([each.built_in for each in since(held, stop)])
            elif not self.campaigns:
                self._recall_levels_before(campaign)
            self.start_at(held[-1].stop)
        else:
            self.settled_until = max(self.settled_until, stop)
            self.suspicion.flips.clear(held[-1].stop)
        evidence = {"strength": campaign.strength}
        sources = campaign.lens.sources
        return Finding(Kind.ATTACK_ENDED, campaign.onset, evidence, stop, "instance", sources)

    def _recall_levels_before(self, campaign: Campaign) -> None:
        errors, contradictions = self.habits.built_in.errors, self.habits.nimble.contradictions
        if errors.rate > campaign.usual_errors:
            # What is left above the old level is a change that the campaign has hidden.
            errors.restart(campaign.usual_errors, blocks=10)
        if contradictions.rate < campaign.usual_contradictions:
            # The end is found in rows that happen to be calm, whose rate errs on the low side.
            contradictions.restart(campaign.usual_contradictions, blocks=10)

    def _look(self, opened: OpenInquiry, held: list[Block]) -> Inquiry:
        start = max(opened.onset - BLOCK_ROWS, min(self.settled_until, held[-1].start))
        named = {source for campaign in self.campaigns for source in campaign.lens.sources}
        stretch = Stretch(since(held, start))
        return Inquiry(stretch, self.habits, opened.challenger, self.settings, named)


def _opened(doubtful: list[Block], model: BuiltInModel, noise: float) -> OpenInquiry:
    challenger = Challenger(AveragedNetwork.starting_from(model.published.network), noise)
    for count in range(1, len(doubtful) + 1):
        challenger.face(doubtful[:count])
    return OpenInquiry(doubtful[0].start, doubtful[-1].stop, challenger)
