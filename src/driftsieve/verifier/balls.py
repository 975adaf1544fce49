"""The grid of radii, the L-infinity balls around a batch of points, and what is known of them.

A radius is named by its level: level 0 is the point itself and level k is `GRID[k - 1]`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

GRID = np.arange(0.001, 0.4, 0.002)
GRID.flags.writeable = False
TOP_LEVEL = len(GRID)
BEYOND_GRID = TOP_LEVEL + 1
RADII = np.concatenate([[0.0], GRID, [np.inf]])

_FIRST, _SPACING = float(GRID[0]), float(GRID[1] - GRID[0])


def radius_at(level: Tensor) -> Tensor:
    """The radius of each level from 1 up, as a column."""
    return level.double().mul_(_SPACING).add_(_FIRST - _SPACING).unsqueeze(-1)


def level_reaching(radius: Tensor) -> Tensor:
    """The first level from 1 up whose radius is at least `radius`. NaN is beyond the grid."""
    level = (radius + (_SPACING - _FIRST)).div_(_SPACING).ceil_()
    return level.nan_to_num_(BEYOND_GRID).clamp_(1, BEYOND_GRID).long()


def where_true(mask: Tensor) -> Tensor:
    return mask.nonzero(as_tuple=True)[0]


class Balls(NamedTuple):
    """Points, with their classes and the walls that no ball may cross."""

    x: Tensor
    lowest: Tensor
    highest: Tensor
    predicted: Tensor

    @classmethod
    def around(cls, x: Tensor, predicted: Tensor, *, clip: bool) -> "Balls":
        """With `clip`, the balls stay in [0, 1], widened for each point just enough to hold it."""
        if clip:
            return cls(x, x.clamp(max=0), x.clamp(min=1), predicted)
        return cls(x, x - 1, x + 1, predicted)

    def take(self, rows: Tensor) -> "Balls":
        return Balls(*[field.index_select(0, rows) for field in self])

    def edges(self, level: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest and the highest corner of each ball at its own level."""
        radius = radius_at(level)
        return (self.x - radius).clamp_(min=self.lowest), (self.x + radius).clamp_(max=self.highest)


@dataclass
class Bracket:
    """For each point the highest level proved safe and the lowest shown unsafe."""

    safe: Tensor
    unsafe: Tensor
    witness: Tensor | None
    """The inputs that showed it, if they are wanted."""

    def refute(self, rows: Tensor, level: Tensor, inputs: Tensor, changed: Tensor) -> Tensor:
        """Note the `inputs` that `changed` the class of these distinct points. Their new levels."""
        unsafe = level.where(changed, self.unsafe.index_select(0, rows))
        self.unsafe.index_copy_(0, rows, unsafe)
        if self.witness is not None:
            self.witness[rows[changed]] = inputs[changed]
        return unsafe


def margins(logits: Tensor, predicted: Tensor) -> Tensor:
    """How far each class is behind the predicted one, which is itself infinitely far behind."""
    own = predicted.unsqueeze(1)
    return (logits.gather(1, own) - logits).scatter_(1, own, torch.inf)
