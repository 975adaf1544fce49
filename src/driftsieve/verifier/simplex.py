"""Many small linear programs at once, by the dual simplex method with long steps.

Each minimises `base + cost @ y` over the unit cube, where `matrix @ y + offset >= 0`. Callers check
the answers for themselves, so rounding here can cost a proof but cannot forge one.

The variables are the coordinates, an easing of all constraints, and each constraint's slack. Those
in a column are zero, and those in a row follow from them. A coordinate may be counted down from 1.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from driftsieve.verifier.balls import where_true
from driftsieve.verifier.network import TINY

_MOST_PIVOTS = 300
_TOLERANCE = 1e-12
_LEAST_PIVOT = 1e-9
# The easing makes each program feasible, and its cost makes an empty one dear.
_EASING_COST = 1e6
# Distinct costs keep the method from cycling where the true ones are zero.
_JITTER = 1e-10


class Solution(NamedTuple):
    point: Tensor
    multipliers: Tensor
    """One for each constraint, and never negative."""


class _Tableaux(NamedTuple):
    table: Tensor
    """The last row is the cost, and the last column the present values."""
    in_column: Tensor
    in_row: Tensor
    direction: Tensor
    """For each variable, -1 if it is counted down and otherwise 1."""


def minimise(cost: Tensor, base: Tensor, matrix: Tensor, offset: Tensor) -> Solution:
    """Solve each program of a batch: the shapes are (n, d), (n,), (n, m, d) and (n, m)."""
    programs, constraints, size = matrix.shape
    cost_scale = cost.abs().sum(1).add_(base.abs()).clamp_(min=TINY).unsqueeze(1)
    row_scale = matrix.abs().sum(2).add_(offset.abs()).clamp_(min=TINY)
    table = cost.new_ones(programs, constraints + 1, size + 2)
    table[:, :-1, :size], table[:, :-1, -1] = matrix / row_scale.unsqueeze(2), offset / row_scale
    table[:, -1, :size], table[:, -1, size] = cost / cost_scale, _EASING_COST
    variables = torch.arange(size + 1 + constraints, device=cost.device)
    in_column, in_row = variables.repeat(programs, 1).split([size + 1, constraints], 1)
    state = _Tableaux(table, in_column, in_row, cost.new_ones(programs, variables.numel()))
    _turn_columns(state, table[:, -1, :-1] < 0)
    table[:, -1, :size] += _JITTER * (variables[:size].double() + 1).sqrt()

    for _ in range(_MOST_PIVOTS):
        values = table[:, :-1, -1]
        excess, row = (-values).maximum((values - 1) * (in_row < size)).max(1)
        unsolved = where_true(excess > _TOLERANCE)
        if unsolved.numel() == 0:
            break
        part = _Tableaux(*[each.index_select(0, unsolved) for each in state])
        _pivot(part, row.index_select(0, unsolved), size)
        for whole, changed in zip(state, part, strict=True):
            whole.index_copy_(0, unsolved, changed)

    counted = torch.zeros_like(state.direction).scatter_(1, in_row, table[:, :-1, -1])
    prices = torch.zeros_like(counted).scatter_(1, in_column, table[:, -1, :-1].relu())
    point = counted.where(state.direction > 0, 1 - counted)[:, :size]
    multipliers = prices[:, size + 1 :] / row_scale * cost_scale
    return Solution(point.nan_to_num_(), multipliers.nan_to_num_())


def _pivot(state: _Tableaux, row: Tensor, size: int) -> None:
    """Bring the variable in `row` of each table to the limit that it is past."""
    table, in_column, in_row, direction = state
    each = torch.arange(row.numel(), device=row.device)
    broken, leaving = table[each, row], in_row[each, row]
    turn = -broken[:, -1].sign()
    broken *= turn.unsqueeze(1)
    broken[:, -1] += turn < 0
    table[each, row] = broken
    direction[each, leaving] *= turn

    # The cheapest coordinates cross to their other ends for as long as that is not enough.
    rise = broken[:, :-1]
    is_useless = rise < _LEAST_PIVOT
    order = (table[:, -1, :-1] / rise).masked_fill_(is_useless, torch.inf).argsort(stable=True)
    gain = rise.masked_fill(is_useless | (in_column >= size), torch.inf).gather(1, order)
    falls_short = gain.cumsum(1) < -broken[:, -1:]
    _turn_columns(state, torch.zeros_like(falls_short).scatter_(1, order, falls_short))

    column = order[each, falls_short.sum(1)]
    change = table[each, row].neg_()
    pivot = change[each, column].neg_()
    change[each, column] += 1
    change /= pivot.unsqueeze(1)
    table.addcmul_(table[each, :, column].unsqueeze(2), change.unsqueeze(1))
    change[each, column] += 1
    table[each, row] = change
    in_row[each, row], in_column[each, column] = in_column[each, column], leaving


def _turn_columns(state: _Tableaux, chosen: Tensor) -> None:
    """Move the `chosen` coordinates to their other ends, and count them from there."""
    table, in_column, _, direction = state
    step = chosen.to(table.dtype)
    table[:, :, -1:] += table[:, :, :-1] @ step.unsqueeze(2)
    sign = 1 - 2 * step
    table[:, :, :-1] *= sign.unsqueeze(1)
    direction.scatter_(1, in_column, direction.gather(1, in_column).mul_(sign))
