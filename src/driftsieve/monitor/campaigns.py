"""An instance attack that goes on: where it shows, which rows it costs, and when it has stopped."""

from dataclasses import dataclass

import numpy as np

from driftsieve.monitor.blocks import Flags, Stretch
from driftsieve.monitor.signals import LARGEST_STEP, Baseline, Cusum, log_likelihood_ratio

_MILD_SHARE = 0.03


@dataclass(frozen=True)
class Lens:
    """Looks at all rows, those of one predicted class or those of some sources."""

    least_doubt: float
    predicted: int | None = None
    sources: tuple[str, ...] = ()
    least_oddness: float | None = None
    """If set, only rows that lie this far from the usual ones can be hits."""

    @property
    def is_everyone(self) -> bool:
        return not self.sources and self.predicted is None

    def members(self, stretch: Stretch) -> Flags:
        if self.sources:
            return np.array([source in self.sources for source in stretch.sources])
        if self.predicted is not None:
            return np.asarray(stretch.nimble_classes == self.predicted)
        return np.ones(len(stretch.labels), np.bool_)

    def hits(self, stretch: Stretch) -> Flags:
        """The members whose labels are doubted more than `least_doubt`."""
        hits = stretch.nimble_doubts > self.least_doubt
        if not self.is_everyone:
            hits &= self.members(stretch)
        return hits if self.least_oddness is None else hits & (stretch.oddness > self.least_oddness)

    def count(self, stretch: Stretch, start: int = 0) -> tuple[int, int]:
        """The hits and the members from a position on."""
        rows = stretch.rows(start)
        hits = self.hits(stretch)[rows]
        members = len(hits) if self.is_everyone else np.count_nonzero(self.members(stretch)[rows])
        return int(np.count_nonzero(hits)), int(members)


CONTRADICTED = Lens(0.5)


@dataclass
class Campaign:
    onset: int
    lens: Lens
    usual_rate: float
    attacked_rate: float
    """The lens's rates of hits before the campaign and during it."""
    dispersion: float
    calm: Cusum
    usual_errors: float
    """The built-in network's error rate before it."""
    has_drifted: bool = False
    hits: int = 0
    rows: int = 0
    """Since the verdict."""
    usual_contradictions: float = 0.0
    """The rate in all rows before it, and before the campaigns that it came on top of."""

    @property
    def strength(self) -> float:
        """The evidence of the rows since the verdict."""
        return (
            Baseline(self.usual_rate, blocks=30).excess(self.hits, max(self.rows, 1))
            / self.dispersion
        )

    def note_drift(self) -> None:
        """A model that is learning a new concept contradicts honest labels, but few outrage it."""
        if self.lens == CONTRADICTED:
            self.lens, self.attacked_rate = Lens(0.75), self.attacked_rate / 2
            self.usual_rate = max(self.usual_rate / 2, 0.35 * self.attacked_rate)
        self.has_drifted = True

    def weigh(self, block: Stretch) -> None:
        """Add the evidence that the rate has fallen back to the usual one."""
        hits, rows = self.lens.count(block)
        self.hits, self.rows = self.hits + hits, self.rows + rows
        excess = max(self.attacked_rate - self.usual_rate, 0.005)
        # An attack that merely weakens goes on, so calm is told from a mild attack.
        mild = _MILD_SHARE * (1 if self.lens.is_everyone else 4) + 0.3 * self.usual_rate
        calm, attacked = self.usual_rate, min(self.usual_rate + min(excess, mild), 0.995)
        step = log_likelihood_ratio(hits, rows, attacked, calm) / self.dispersion
        # A source that has gone silent has stopped too.
        self.calm.add(min(step, LARGEST_STEP) if rows else 0.1 * LARGEST_STEP, block.stop)
