"""Many small linear programs at once, by the dual simplex method.

Each minimises `base + cost @ y` over the unit cube, where `matrix @ y + offset >= 0`. Callers check
the answers for themselves, so rounding here can cost a proof but cannot forge one.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from driftsieve.verifier.network import TINY

_MOST_PIVOTS = 1000
_TOLERANCE = 1e-12
_LEAST_PIVOT = 1e-9
# The price of easing every constraint. It makes each program feasible, and an empty one dear.
_EASING_COST = 1e6
# Distinct costs keep the method from cycling where the true ones are zero.
_JITTER = 1e-10


class Solution(NamedTuple):
    point: Tensor
    multipliers: Tensor
    """One for each constraint, and never negative."""


def minimise(cost: Tensor, base: Tensor, matrix: Tensor, offset: Tensor) -> Solution:
    """Solve each program of a batch: the shapes are (n, d), (n,), (n, m, d) and (n, m)."""
    programs, constraints, size = matrix.shape
    cost_scale = cost.abs().sum(1).add_(base.abs()).clamp_(min=TINY).unsqueeze(1)
    row_scale = matrix.abs().sum(2).add_(offset.abs()).clamp_(min=TINY)
    # Count each coordinate from its cheaper end, so that the origin is the best corner.
    flipped = (cost < 0).to(cost.dtype)
    offset = offset + (matrix * flipped.unsqueeze(1)).sum(2)
    matrix = matrix * (1 - 2 * flipped).unsqueeze(1)

    # Each row is a quantity that must not be negative: the coordinates, the easing, what is left
    # of each coordinate, and the constraints. The columns are the quantities that are now zero,
    # and last the present value.
    table = cost.new_zeros(programs, 2 * size + 1 + constraints, size + 2)
    identity = torch.eye(size + 2, dtype=cost.dtype, device=cost.device)
    table[:, : size + 1] = identity[:-1]
    table[:, size + 1 : 2 * size + 1] = identity[-1] - identity[:size]
    table[:, -constraints:, :size] = matrix / row_scale.unsqueeze(2)
    table[:, -constraints:, size] = 1
    table[:, -constraints:, -1] = offset / row_scale
    tight = torch.arange(size + 1, device=cost.device).repeat(programs, 1)
    prices = cost.new_full((programs, size + 1), _EASING_COST)
    prices[:, :size] = cost.abs() / cost_scale + _JITTER * (tight[0, :size] + 1.0).double().sqrt()

    for _ in range(_MOST_PIVOTS):
        value, row = table[:, :, -1].min(1)
        unsolved = (value < -_TOLERANCE).nonzero(as_tuple=True)[0]
        if unsolved.numel() == 0:
            break
        row = row[unsolved]
        broken = table[unsolved, row]
        rise, before = broken[:, :-1], prices[unsolved]
        price, column = (before / rise).masked_fill_(rise < _LEAST_PIVOT, torch.inf).min(1)
        prices[unsolved] = before.addcmul_(rise, price.unsqueeze(1), value=-1).relu_()
        prices[unsolved, column], tight[unsolved, column] = price, row
        change = (identity[column] - broken) / broken.gather(1, column.unsqueeze(1))
        table.index_add_(0, unsolved, table[unsolved, :, column].unsqueeze(2) * change.unsqueeze(1))

    multipliers = torch.zeros_like(table[:, :, 0]).scatter_(1, tight, prices)[:, -constraints:]
    point = (table[:, :size, -1] - flipped).abs_()
    return Solution(point.nan_to_num_(), (multipliers / row_scale * cost_scale).nan_to_num_())
