"""One look at the doubtful rows, with all that the proofs of drift and poisoning share."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from driftsieve.monitor.blocks import Stretch, since
from driftsieve.monitor.challenger import Challenger
from driftsieve.monitor.findings import Finding, Kind
from driftsieve.monitor.habits import Habits
from driftsieve.monitor.movement import moved_classes, moved_inputs
from driftsieve.monitor.runs import Run, likeliest_run
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.monitor.sources import suspects

_RISE_EVIDENCE = 3.0
_FAMILIAR_SHARE = 0.99
_FEWEST_STRANGERS = 0.04
_MOST_STRANGERS = 0.45
_FELT_RISE = 0.03
_LASTING_ROWS = 300
_RELEARNING = 0.04


@dataclass
class Inquiry:
    held: Stretch
    habits: Habits
    challenger: Challenger
    settings: MonitorSettings
    named_sources: set[str]
    """Those of the campaigns that are going on."""

    @property
    def now(self) -> int:
        return self.held.stop

    @cached_property
    def run(self) -> Run:
        """Where the built-in network's errors were raised."""
        return likeliest_run(self.held.wrong, self.held.start, self.habits.built_in.errors.ceiling)

    @cached_property
    def before(self) -> Stretch | None:
        """Quiet rows to compare with. There are none just after a drift."""
        return Stretch(self.habits.sample) if self.habits.sample else None

    @property
    def rise_evidence(self) -> float:
        return self.run.evidence / self.habits.built_in.errors.dispersion

    @property
    def errors_rose(self) -> bool:
        # Where records come in order, a baseline says less about the next stretch.
        return self.rise_evidence >= _RISE_EVIDENCE * (2 if self.habits.live else 1)

    @property
    def witness_is_relearning(self) -> bool:
        """The live witness has lately beaten its own older weights, as it does after a drift."""
        recent = self.held.blocks[-5:]
        gain = sum(block.steady.contradictions - block.nimble.contradictions for block in recent)
        return gain > _RELEARNING * sum(len(block.labels) for block in recent)

    @property
    def has_user_model(self) -> bool:
        return any(block.user_predictions for block in self.held.blocks)

    def guilty_sources(self, start: int) -> tuple[str, ...]:
        """The sources that, from a position on, sent most of the errors in a minority of rows."""
        if not self.held.sources or "groups" in self.settings.without:
            return ()
        rows = self.held.rows(start)
        sources, wrong = self.held.sources[rows], self.held.nimble_doubts[rows] > 0
        if self.named_sources:
            others = [source not in self.named_sources for source in sources]
            sources, wrong = list(compress(sources, others)), wrong[others]
        if not (named := suspects(sources, wrong, self.settings.proof)):
            return ()
        theirs = np.array([source in named for source in sources])
        if theirs.mean() >= 0.5:
            return ()
        excess = wrong - min(self.habits.nimble.errors.rate, wrong[~theirs].mean())
        return named if excess[theirs].sum() > excess[~theirs].sum() else ()

    @cached_property
    def stranger_oddness(self) -> float | None:
        """The oddness beyond which lies a minority of the run's rows with most of its new errors.

        None unless that is so. Odd rows of new classes, or in a time series, are no strangers.
        """
        if self.habits.live or self.before is None or not self.errors_rose:
            return None
        before, rows = self.before, self.held.rows(*self.run[:2])
        rank = math.ceil(_FAMILIAR_SHARE * (len(before.oddness) - 1))
        limit = float(np.partition(before.oddness, rank)[rank])
        is_odd = self.held.oddness[rows] > limit
        if not _FEWEST_STRANGERS < is_odd.mean() < _MOST_STRANGERS:
            return None
        excess = self.held.wrong[rows] - self.habits.built_in.errors.rate
        are_known = np.isin(self.held.labels[rows][is_odd], before.labels).mean() > 0.5
        return limit if are_known and excess[is_odd].sum() > 2 * excess[~is_odd].sum() else None

    def rates(self, start: int, stop: int) -> dict[str, float]:
        """The watched model's error rate as a rule, and from `start` to `stop`."""
        if self.has_user_model:
            blocks = [block for block in since(self.held.blocks, start) if block.start < stop]
            predictions = max(sum(block.user_predictions for block in blocks), 1)
            usual, rate = self.habits.user_errors, sum(b.user_errors for b in blocks) / predictions
        else:
            usual = self.habits.built_in.errors
            wrong = self.held.wrong[self.held.rows(start, stop)]
            rate = float(np.divide(np.count_nonzero(wrong), len(wrong)))
        return {"usual_error_rate": usual.rate, "error_rate": rate}

    def tentative(self, kind: Kind, onset: int) -> Finding:
        """A finding that needs no proof, dated by the rise in errors or else by `onset`."""
        start, stop = self.run[:2] if self.errors_rose else (max(onset, self.held.start), self.now)
        return Finding(kind, start, self.rates(start, stop))

    def undecided(self, onset: int, *, is_overdue: bool) -> Finding:
        """Why a warning ends with no proof of either."""
        finding = self.tentative(Kind.PASSED, onset)
        overall = self.rates(max(onset, self.held.start), self.now)
        if overall["error_rate"] - overall["usual_error_rate"] >= _FELT_RISE:
            return replace(finding, kind=Kind.UNEXPLAINED) if is_overdue else finding
        latest = self.held.rows(self.now - _LASTING_ROWS)
        if self.before and (inputs := moved_inputs(self.before, self.held, latest, by_class=False)):
            return Finding(
                Kind.MODEL_STILL_RIGHT, max(onset, self.held.start), overall, inputs=inputs
            )
        return finding

    def verdict(self, kind: Kind, onset: int, evidence: dict[str, float], **fields: Any) -> Finding:
        """A finding with its error rates and with what moved."""
        finding = Finding(kind, onset, **fields)
        stop = finding.stop or self.now
        standing = {"bad_label_share": min(self.habits.noise.standing, 1.0)}
        finding = replace(finding, evidence=self.rates(onset, stop) | standing | evidence)
        if self.before is None:
            return finding
        before, rows = self.before, self.held.rows(onset, stop)
        # Flipped labels blur every feature's tie to the classes, though no feature has moved.
        inputs = moved_inputs(before, self.held, rows, by_class=finding.attack != "instance")
        return replace(finding, inputs=inputs, classes=moved_classes(before, self.held, rows))
