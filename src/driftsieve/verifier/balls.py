"""The grid of radii, and the L-infinity balls around a batch of points.

A radius is named by its level: level 0 is the point itself and level k is `GRID[k - 1]`.
"""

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
    return (level.double() * _SPACING + (_FIRST - _SPACING)).unsqueeze(1)


def level_reaching(radius: Tensor) -> Tensor:
    """The first level from 1 up whose radius is at least `radius`. NaN is beyond the grid."""
    level = ((radius + (_SPACING - _FIRST)) / _SPACING).ceil_()
    return level.nan_to_num_(BEYOND_GRID).clamp_(1, BEYOND_GRID).long()


class Box(NamedTuple):
    """An interval for each coordinate of each row."""

    middle: Tensor
    half_width: Tensor


class Balls(NamedTuple):
    """Points, with how far each coordinate may move and what counts as a change of class."""

    x: Tensor
    room_below: Tensor
    room_above: Tensor
    predicted: Tensor
    slack: Tensor
    """A margin within this of zero may be rounding, so it neither proves nor refutes."""

    @classmethod
    def around(cls, x: Tensor, predicted: Tensor, slack: Tensor, *, clip: bool) -> "Balls":
        """With `clip`, the balls stay in [0, 1], widened for each point just enough to hold it."""
        if clip:
            return cls(x, x.clamp(min=0), (1 - x).clamp_(min=0), predicted, slack)
        unlimited = torch.full_like(x, torch.inf)
        return cls(x, unlimited, unlimited, predicted, slack)

    def take(self, rows: Tensor) -> "Balls":
        """The balls at `rows`, which are distinct and ascending."""
        if len(rows) == len(self.x):
            return self
        return Balls(*(field.index_select(0, rows) for field in self))

    def box(self, level: Tensor) -> Box:
        """Each ball at its own level."""
        radius = radius_at(level)
        below, above = self.room_below.minimum(radius), self.room_above.minimum(radius)
        half_width = (above + below).mul_(0.5)
        return Box((self.x - below).add_(half_width), half_width)
