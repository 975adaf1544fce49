"""The running sums that say when a stream deserves a closer look, and since when."""

from dataclasses import dataclass, field

from driftsieve.monitor.blocks import Block, Flags
from driftsieve.monitor.findings import Kind
from driftsieve.monitor.groups import GroupWatch, groups_of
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
        rows, stop = len(block.labels), block.stop
        errors = _evidence(habits.built_in.errors, block.built_in.errors, rows, _FINEST_RISE)
        self.errors.add(errors, stop)
        user_counts = block.user_errors, block.user_predictions
        self.user_errors.add(_evidence(habits.user_errors, *user_counts), stop)
        if block.testimony:
            usual = habits.steady.contradictions
            self.runs.add(_evidence(usual, block.steady.contradictions, rows), stop)

    def weigh_flips(self, block: Block, habits: Habits) -> None:
        step = _evidence(
            habits.nimble.contradictions, block.nimble.contradictions, len(block.labels)
        )
        self.flips.add(min(step, LARGEST_STEP), block.stop)

    def weigh_groups(self, block: Block, rows: Flags | slice, habits: Habits) -> None:
        doubts, usual = block.nimble.doubts[rows], habits.nimble.errors.rate
        self.classes.weigh(block.nimble.classes[rows], doubts, block.start, usual)
        if block.sources:
            self.sources.weigh(groups_of(block.sources)[rows], doubts, block.start, usual)

    def learn_groups(self, block: Block) -> None:
        self.classes.learn(block.nimble.classes, block.nimble.doubts)
        if block.sources:
            self.sources.learn(groups_of(block.sources), block.nimble.doubts)

    def strongest(self) -> tuple[float, Kind]:
        errors = max(self.errors.evidence, self.user_errors.evidence)
        groups = max(self.classes.leader.evidence, self.sources.leader.evidence)
        labels = max(self.runs.evidence, self.flips.evidence, groups)
        return (errors, Kind.ERRORS_ROSE) if errors >= labels else (labels, Kind.LABELS_CONTRADICT)

    def earliest(self, now: int) -> int:
        """Where the oldest of the present doubts began."""
        doubts = (self.errors, self.user_errors, self.runs, self.flips)
        leaders = (self.classes.leader, self.sources.leader)
        return min([each.since for each in (*doubts, *leaders) if each.evidence > 0], default=now)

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
