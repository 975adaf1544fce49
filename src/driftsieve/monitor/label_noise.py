"""The standing estimate of random labels, which covers flips that have no onset."""

from dataclasses import dataclass
from typing import Self

from driftsieve.monitor.blocks import Block

_MEMORY_ROWS = 3000
_SLOW_RISE_ROWS = 15_000
_MISFIT = 0.08
"""Up to this much of the estimate can be the model's own mistakes."""
_MOST_ALLOWED = 0.3


@dataclass
class LabelNoise:
    """A quarter of randomly wrong labels are outrages, and hardly any honest ones."""

    recent: float
    standing: float
    """Falls with `recent` but rises slowly, so that a drift or a campaign leaves it as it is."""

    @classmethod
    def of(cls, blocks: list[Block]) -> Self:
        share = sum(map(_share_in, blocks)) / len(blocks)
        return cls(share, share)

    @property
    def allowance(self) -> float:
        """The noise that learners allow for. Taking misfit for noise would stop their learning."""
        excess = self.standing - _MISFIT
        return min(1.5 * excess, _MOST_ALLOWED) if excess > 0 else 0.0

    def add(self, block: Block, *, is_quiet: bool) -> None:
        rows = block.rows
        self.recent += (_share_in(block) - self.recent) * rows / _MEMORY_ROWS
        if self.recent < self.standing:
            self.standing += (self.recent - self.standing) * rows / _MEMORY_ROWS
        elif is_quiet:
            self.standing += (self.recent - self.standing) * rows / _SLOW_RISE_ROWS


def _share_in(block: Block) -> float:
    return 4 * block.nimble.outrages / block.rows
