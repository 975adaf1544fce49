"""The running sums that say when a stream deserves a closer look, and since when."""

from dataclasses import dataclass, field

from driftsieve.monitor.blocks import Block, Flags
from driftsieve.monitor.findings import Kind
from driftsieve.monitor.groups import GroupWatch
from driftsieve.monitor.habits import Habits
from driftsieve.monitor.signals import LARGEST_STEP, Baseline, Cusum, rise_evidence

NOTICEABLE = 2.5
"""The evidence at which an inquiry opens, still without a warning."""

_FINEST_RISE = 0.008
_LEAST_BLOCKS = 3


@dataclass
class Suspicion:
    errors: Cusum = field(default_factory=Cusum)
    user_errors: Cusum = field(default_factory=Cusum)
    runs: Cusum = field(default_factory=Cusum)
    """Of the lagging witness's contradictions, where there is a witness."""
    flips: Cusum = field(default_factory=Cusum)
    classes: GroupWatch = field(default_factory=lambda: GroupWatch(least_doubt=0.25))
    sources: GroupWatch = field(default_factory=lambda: GroupWatch(least_doubt=0.0))

    def weigh(self, block: Block, habits: Habits) -> None:
        rows, stop = block.rows, block.stop
        errors = _evidence(habits.built_in.errors, block.built_in.errors, rows, _FINEST_RISE)
        self.errors.add(errors, stop)
        users = _evidence(habits.user_errors, block.user_errors, block.user_predictions)
        self.user_errors.add(users, stop)
        if block.testimony:
            usual = habits.steady.contradictions
            self.runs.add(_evidence(usual, block.steady.contradictions, rows), stop)

    def weigh_flips(self, block: Block, habits: Habits) -> None:
        step = _evidence(habits.nimble.contradictions, block.nimble.contradictions, block.rows)
        self.flips.add(step if step < LARGEST_STEP else LARGEST_STEP, block.stop)

    def weigh_groups(self, block: Block, rows: Flags | None, habits: Habits) -> None:
        """Weigh these rows of a block, or all."""
        opinion, usual = block.nimble, habits.nimble.errors.rate
        self.classes.weigh(opinion.classes, opinion.doubts, rows, block.start, usual)
        if block.sources:
            self.sources.weigh(block.source_groups, opinion.doubts, rows, block.start, usual)

    def learn_groups(self, block: Block) -> None:
        opinion = block.nimble
        self.classes.learn(opinion.classes, opinion.doubts)
        if block.sources:
            self.sources.learn(block.source_groups, opinion.doubts)

    def strongest(self) -> tuple[float, Kind]:
        """The greatest evidence, and what it is of."""
        most, cause = self.errors.evidence, Kind.ERRORS_ROSE
        if self.user_errors.evidence > most:
            most = self.user_errors.evidence
        for doubt in (self.runs, self.flips, self.classes.leader, self.sources.leader):
            if doubt.evidence > most:
                most, cause = doubt.evidence, Kind.LABELS_CONTRADICT
        return most, cause

    def earliest(self, now: int) -> int:
        """Where the oldest of the present doubts began, or else `now`."""
        leaders = self.classes.leader, self.sources.leader
        for doubt in (self.errors, self.user_errors, self.runs, self.flips, *leaders):
            if doubt.evidence > 0 and doubt.since < now:
                now = doubt.since
        return now

    def clear(self, position: int, *, flips_too: bool = True) -> None:
        for cusum in (self.errors, self.user_errors, self.runs):
            cusum.clear(position)
        if flips_too:
            self.flips.clear(position)
        for groups in (self.classes, self.sources):
            groups.clear(habits_too=False)

    def forget_groups(self) -> None:
        for groups in (self.classes, self.sources):
            groups.clear(habits_too=True)


def _evidence(usual: Baseline, hits: int, rows: int, least: float = 2 * _FINEST_RISE) -> float:
    if not rows or usual.blocks < _LEAST_BLOCKS:
        return 0.0
    # A rate that is high needs a larger rise to be told from chance in the same time.
    return rise_evidence(usual, hits, rows, spoilt=least + 0.2 * usual.rate)
