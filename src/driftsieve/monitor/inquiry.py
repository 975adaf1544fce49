"""The tests that turn a warning into a verdict. `docs/verdicts.md` explains them."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from driftsieve.monitor.blocks import BLOCK_ROWS, Block, Flags, since
from driftsieve.monitor.challenger import Challenger, Contest
from driftsieve.monitor.findings import Finding, Kind
from driftsieve.monitor.habits import Habits
from driftsieve.monitor.novelty import is_natural_visit
from driftsieve.monitor.runs import Run, likeliest_run
from driftsieve.monitor.signals import log_likelihood_ratio, rise_evidence
from driftsieve.monitor.sources import suspects

FLIP_SHARE = 0.1
"""The share of flipped labels that the test for a campaign is most sensitive to."""

_DRIFT_EVIDENCE = 6.0
_DRIFT_Z = 3.5
_RECOVERED_SHARE = 0.18
_BURST_EVIDENCE = 18.0
_BURST_SURPRISE = 3.0
_BURST_CONTRADICTIONS = 20.0
_SHORTEST_RUN = 40
_DENSE_SHARE = 0.22
_OVER_EVIDENCE = 6.0
_QUIET_ROWS = 200
_RECOVERY_ROWS = 50
_RAMP_Z = 1.0


@dataclass
class Inquiry:
    """One look at the rows held since a warning, taken after each block."""

    blocks: list[Block]
    habits: Habits
    challenger: Challenger
    longest_burst: int

    @property
    def start(self) -> int:
        return self.blocks[0].start

    @property
    def now(self) -> int:
        return self.blocks[-1].stop

    @cached_property
    def wrong(self) -> Flags:
        return np.concatenate([block.wrong for block in self.blocks])

    @cached_property
    def witness_wrong(self) -> Flags:
        return np.concatenate([block.witness_wrong for block in self.blocks])

    @cached_property
    def run(self) -> Run:
        return likeliest_run(self.wrong, self.start, self.habits.errors.ceiling)

    @cached_property
    def witness_run(self) -> Run:
        return likeliest_run(self.witness_wrong, self.start, self.habits.witness_errors.ceiling)

    @property
    def errors_rose(self) -> bool:
        return self.run.evidence >= _DRIFT_EVIDENCE * self.habits.errors.dispersion

    @property
    def is_over(self) -> bool:
        return self._is_over(self.run)

    def drift(self) -> Finding | None:
        """The errors rose for longer than a burst can last, and retraining wins them back."""
        run = self.run
        if not self.errors_rose or self.is_over or not self._outlasts_a_burst():
            return None
        contest = self.challenger.contest(run.start + self.longest_burst // 2)
        if not self._recovers(contest):
            return None
        evidence = self._rates(run.start, run.stop) | {
            "challenger_error_rate": contest.error_rate,
            "challenger_lead": contest.lead,
            "challenger_z": contest.z,
        }
        # The user's model may cope with a change that the built-in one could not.
        rise = evidence["error_rate"] - evidence["usual_error_rate"]
        harmed = rise >= _RECOVERED_SHARE * contest.lead or not self._has_user_model
        return Finding(Kind.DRIFT if harmed else Kind.MODEL_STILL_RIGHT, run.start, evidence)

    def finished_attack(self) -> Finding | None:
        """A run that ended by itself, and that surprised even the witness."""
        for run in (self.run, self.witness_run):
            if self._is_over(run) and self._stands_out(run) and self._is_calm(run):
                return self._name(run)
        return None

    def campaign(self, first_position: int) -> Finding | None:
        """The witness is contradicted at a steady rate, and retraining does not help."""
        blocks = since(self.blocks, first_position)
        contest = self.challenger.contest(blocks[len(blocks) // 2].start)
        if self._is_ramping(blocks) or (self.errors_rose and self._recovers(contest, part=0.5)):
            return None
        contradictions, sure_rows = _contradictions(blocks)
        onset = min(self.witness_run.start, blocks[0].stop - 1)
        skipped = onset - self.start
        evidence = self._rates(onset, self.now) | {
            "usual_contradiction_rate": self.habits.contradictions.rate,
            "contradiction_rate": contradictions / sure_rows,
            "challenger_lead": contest.lead,
        }
        bad = (self.wrong & self.witness_wrong)[skipped:]
        sources = suspects(self._sources()[skipped:], bad)
        return Finding(Kind.CAMPAIGN, onset, evidence, sources, attack="instance")

    def finding(self, kind: Kind, onset: int) -> Finding:
        """A finding that needs no test, dated by the rise in errors or else by `onset`."""
        start, stop = self.run[:2] if self.errors_rose else (max(onset, self.start), self.now)
        return Finding(kind, start, self._rates(start, stop))

    @property
    def _has_user_model(self) -> bool:
        return any(block.user_predictions for block in self.blocks)

    def _rates(self, start: int, stop: int) -> dict[str, float]:
        """The watched model's error rate as a rule, and from `start` to `stop`."""
        if self._has_user_model:
            blocks = [block for block in since(self.blocks, start) if block.start < stop]
            predictions = max(sum(block.user_predictions for block in blocks), 1)
            usual, rate = self.habits.user_errors, sum(b.user_errors for b in blocks) / predictions
        else:
            wrong = self.wrong[start - self.start : stop - self.start]
            usual, rate = self.habits.errors, float(wrong.mean())
        return {"usual_error_rate": usual.rate, "error_rate": rate}

    def _sources(self) -> list[str]:
        return list(chain.from_iterable(block.sources for block in self.blocks))

    def _recovers(self, contest: Contest, part: float = 1.0) -> bool:
        """Whether the challenger has shown `part` of what proves that retraining helps."""
        rise = contest.error_rate + contest.lead - self.habits.errors.rate
        return contest.z >= part * _DRIFT_Z and contest.lead >= part * _RECOVERED_SHARE * rise

    def _outlasts_a_burst(self) -> bool:
        """The errors were up before the last `longest_burst` rows, and are still up."""
        run, usual = self.run, self.habits.errors.rate
        if run.rows < self.longest_burst + BLOCK_ROWS // 2:
            return False
        earlier = self.wrong[run.start - self.start : run.stop - self.start - self.longest_burst]
        return bool(earlier.mean() - usual >= 0.4 * (run.error_rate - usual))

    def _is_ramping(self, blocks: list[Block]) -> bool:
        """A gradual drift looks like flips, but ever more of them, until it has the majority."""
        wrong = self.wrong[max(self.witness_run.start, blocks[0].start) - self.start :]
        time = np.arange(len(wrong)) - (len(wrong) - 1) / 2
        variance = self.habits.errors.dispersion * wrong.var() * np.square(time).sum()
        return bool(time[wrong].sum() > _RAMP_Z * math.sqrt(variance))

    def _is_over(self, run: Run) -> bool:
        return self.now - run.stop >= _QUIET_ROWS and run.over >= _OVER_EVIDENCE

    def _name(self, run: Run) -> Finding | None:
        inside = np.zeros(len(self.wrong), np.bool_)
        inside[run.start - self.start : run.stop - self.start] = True
        if is_natural_visit(self.blocks, inside, self.wrong):
            return None
        usual = self.habits.errors.rate
        is_dense = self.wrong[inside].mean() >= usual + _DENSE_SHARE * (1 - usual)
        # The edges of a run are estimates, so the limit has some slack.
        is_burst = is_dense and run.rows <= self.longest_burst + 2 * BLOCK_ROWS
        return Finding(
            Kind.BURST if is_burst else Kind.SHORT_CAMPAIGN,
            run.start,
            self._rates(run.start, run.stop) | {"rows": run.rows},
            suspects(self._sources(), inside & self.wrong),
            run.stop,
            "concept" if is_burst else "instance",
        )

    def _is_calm(self, run: Run) -> bool:
        """The run is not merely the start of a drift, or the worst stretch of a campaign."""
        usual = self.habits.errors.ceiling
        rate = float(self.wrong[run.start - self.start : run.stop - self.start].mean())
        tail = self.wrong[run.stop - self.start :]
        # A run is picked for being bad, so what goes on after it would be milder.
        milder = (usual + rate) / 2
        if log_likelihood_ratio(int(tail.sum()), len(tail), milder, usual) < _OVER_EVIDENCE:
            return False
        after = since(self.blocks, run.stop + BLOCK_ROWS + _RECOVERY_ROWS)[-2:]
        return rise_evidence(self.habits.contradictions, *_contradictions(after), FLIP_SHARE) < 0

    def _stands_out(self, run: Run) -> bool:
        """Either the model's errors or the contradictions are far beyond the stream's habits."""
        if run.rows < _SHORTEST_RUN:
            return False
        habits, rows = self.habits, slice(run.start - self.start, run.stop - self.start)
        blocks = [block for block in since(self.blocks, run.start) if block.start < run.stop]
        if habits.contradictions.excess(*_contradictions(blocks)) >= _BURST_CONTRADICTIONS:
            return True
        errors = habits.errors.excess(int(self.wrong[rows].sum()), run.rows)
        surprise = habits.witness_errors.excess(int(self.witness_wrong[rows].sum()), run.rows)
        return errors >= _BURST_EVIDENCE and surprise >= _BURST_SURPRISE


def _contradictions(blocks: list[Block]) -> tuple[int, int]:
    """The witness's contradictions in these blocks, and out of how many rows."""
    return sum(b.contradictions for b in blocks), sum(b.sure_rows for b in blocks)
