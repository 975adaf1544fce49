"""Close in on each point's grid value with attacks from above and proofs from below.

The attack is usually right, so the first proof is tried one level under it, and for most points
that is the end. A failed proof still shows the corner where it failed, from which the attack
starts again: that rescues points whose ReLUs are all off, and those with the wrong rival. What
is then left of the bracket is cut where the bounds at its two ends suggest, and halved if that
goes slowly. Every choice for a point uses that point's figures alone.
"""

from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from driftsieve.errors import InputError
from driftsieve.verifier.attack import attack, changes_class, nearest_rival
from driftsieve.verifier.balls import BEYOND_GRID, TOP_LEVEL, Balls
from driftsieve.verifier.bounds import lower_bound, relax
from driftsieve.verifier.network import Network

_ROUNDS_WITH_ATTACK = 2
_ROUNDS_BEFORE_HALVING = 6


class Bracket(NamedTuple):
    """For each point the highest level proved safe and the lowest shown unsafe."""

    safe: Tensor
    unsafe: Tensor


class _End(NamedTuple):
    """One end of the levels still worth a proof, with the least margin bound there."""

    level: Tensor
    bound: Tensor

    def moved(self, where: Tensor, level: Tensor, bound: Tensor) -> "_End":
        return _End(level.where(where, self.level), bound.where(where, self.bound))

    def take(self, rows: Tensor) -> "_End":
        return _End(self.level.index_select(0, rows), self.bound.index_select(0, rows))


def search(network: Network, x: Tensor, *, clip: bool) -> Bracket:
    """Bracket epsilon* for each row of `x`."""
    slack = network.rounding_slack(x)
    if not slack.isfinite().all():
        raise InputError("the inputs and weights are so large that the logits could overflow")
    logits, switches = network.forward(x)
    top, predicted = logits.max(1)
    unsafe = torch.full_like(predicted, BEYOND_GRID)
    if logits.shape[1] == 1:
        return Bracket(torch.full_like(predicted, TOP_LEVEL), unsafe)
    balls = Balls.around(x, predicted, slack, clip=clip)
    margins = (top.unsqueeze(1) - logits).scatter_(1, predicted.unsqueeze(1), torch.inf)
    margin = margins.amin(1)
    unsafe.masked_fill_(margin == 0, 0)
    unsafe = attack(network, balls, nearest_rival(network, balls, logits, switches), x, unsafe)
    return _prove(network, balls, margin, unsafe)


def _prove(network: Network, balls: Balls, margin: Tensor, unsafe: Tensor) -> Bracket:
    """Raise `safe` until the level above it has been refuted or has defeated CROWN."""
    found = Bracket(torch.zeros_like(unsafe), unsafe.clone())
    rows = torch.arange(len(unsafe), device=unsafe.device)
    classes = torch.arange(network.widths[-1], device=unsafe.device)
    rivals = classes != balls.predicted.unsqueeze(1)
    # A NaN bound marks a level that was ruled out by an attack, not by a failed proof.
    proved = _End(torch.zeros_like(unsafe), margin)
    failed = _End(unsafe, torch.full_like(margin, torch.nan))
    for attempt in count():
        unsettled = (failed.level - proved.level > 1).nonzero().squeeze(1)
        if len(unsettled) == 0:
            break
        if len(unsettled) < len(rows):
            balls = balls.take(unsettled)
            proved, failed = proved.take(unsettled), failed.take(unsettled)
            rows, rivals, unsafe = (
                part.index_select(0, unsettled) for part in (rows, rivals, unsafe)
            )
        level = _next_level(proved, failed, attempt)
        bounds, rival, corner = _bound_margins(network, balls, rivals, level)
        bound = bounds.amin(1)
        holds = bound > balls.slack
        proved, failed = proved.moved(holds, level, bound), failed.moved(~holds, level, bound)
        found.safe.index_copy_(0, rows, proved.level)
        lost = (~holds).nonzero().squeeze(1)
        if len(lost) == 0:
            continue
        # After a failure only smaller balls are tried, so a rival beaten in this one is out.
        rivals &= holds.unsqueeze(1) | (bounds <= balls.slack.unsqueeze(1))
        unsafe = level.where(changes_class(balls, network.forward(corner)[0]), unsafe)
        if attempt < _ROUNDS_WITH_ATTACK:
            retry = (part.index_select(0, lost) for part in (rival, corner, unsafe))
            unsafe = unsafe.index_copy(0, lost, attack(network, balls.take(lost), *retry))
            failed = failed.moved(unsafe < failed.level, unsafe, torch.full_like(bound, torch.nan))
        found.unsafe.index_copy_(0, rows, unsafe)
    return found


def _next_level(proved: _End, failed: _End, attempt: int) -> Tensor:
    """A level strictly between the two ends."""
    if attempt == 0:
        return failed.level - 1
    if attempt >= _ROUNDS_BEFORE_HALVING:
        return (proved.level + failed.level) // 2
    share = (proved.bound / (proved.bound - failed.bound)).nan_to_num_(1).clamp_(0, 1)
    step = share.mul_(failed.level - proved.level).ceil_().long().clamp_(min=1)
    return (proved.level + step).minimum(failed.level - 1)


def _bound_margins(
    network: Network, balls: Balls, rivals: Tensor, level: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each class's margin bound (infinite if not in `rivals`), the worst class, and its corner."""
    box = balls.box(level)
    owner, rival = rivals.nonzero(as_tuple=True)
    margins = network.margin_layer(balls.predicted.index_select(0, owner), rival)
    value, corner = lower_bound(network, box, relax(network, box), margins, owner)
    bounds = value.new_full(rivals.shape, torch.inf)
    # A bound that overflowed proves nothing.
    bounds.masked_scatter_(rivals, value.nan_to_num_(nan=-torch.inf, posinf=-torch.inf))
    if len(owner) == len(level):
        return bounds, rival, corner
    worst = bounds.argmin(1, keepdim=True)
    row = (rivals.flatten().cumsum(0) - 1).view_as(rivals).gather(1, worst)
    return bounds, worst.squeeze(1), corner.index_select(0, row.squeeze(1))
