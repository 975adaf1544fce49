"""Look for a nearby input of another class, which caps epsilon* from above.

A ReLU network is linear around any input. The attack works out the radius at which that linear
piece lets a rival class draw level, tries the best corner of the ball at the next grid radius,
and repeats from there. This is the step of DeepFool (Moosavi-Dezfooli et al., 2016) with the
ball kept centred on the original point. A level counts only once the network itself has
changed class there.
"""

import torch
from torch import Tensor

from driftsieve.verifier.balls import Balls, level_reaching, radius_at
from driftsieve.verifier.network import Network

_STEPS = 4
_NEWTON_STEPS = 2
# Rivals are ranked by how fast they gain within this ball, so that the box's walls count.
_RANKING_LEVEL = 10


def nearest_rival(network: Network, balls: Balls, logits: Tensor, switches: list[Tensor]) -> Tensor:
    """The class that the linear piece at each point puts nearest: often not the runner-up."""
    if logits.shape[1] == 2:
        return 1 - balls.predicted
    weight, own = network.layers[-1].weight, balls.predicted.unsqueeze(1)
    slope = network.to_inputs(weight - weight[own], [switch.unsqueeze(1) for switch in switches])
    middle, half_width = balls.box(torch.full_like(balls.predicted, _RANKING_LEVEL))
    gain = (middle - balls.x).unsqueeze(1) @ slope.mT
    gain += half_width.unsqueeze(1) @ slope.abs_().mT
    pace = gain.squeeze(1).div_(logits.gather(1, own) - logits).nan_to_num_(0)
    return pace.scatter_(1, own, -torch.inf).argmax(1)


def attack(network: Network, balls: Balls, rival: Tensor, start: Tensor, unsafe: Tensor) -> Tensor:
    """Lower `unsafe`, the least level known to hold another class, walking from `start`."""
    best = unsafe.clone()
    rows = torch.arange(len(best), device=best.device)
    margin_slope = network.margin_layer(balls.predicted, rival).weight
    logits, switches = network.forward(start)
    for _ in range(_STEPS):
        own = balls.predicted.unsqueeze(1)
        margin = logits.gather(1, own) - logits.gather(1, rival.unsqueeze(1))
        slope = network.to_inputs(margin_slope, switches)
        margin += (balls.x - start).mul_(slope).sum(1, keepdim=True)
        room = torch.where(slope > 0, balls.room_below, balls.room_above)
        level = _crossing_level(margin, slope.abs(), room)
        # A point is done when its linear piece promises nothing nearer than what it has.
        hopeful = (level < unsafe).nonzero().squeeze(1)
        if len(hopeful) == 0:
            break
        if len(hopeful) < len(rows):
            balls = balls.take(hopeful)
            rows, rival, margin_slope, slope, room, level, unsafe = (
                part.index_select(0, hopeful)
                for part in (rows, rival, margin_slope, slope, room, level, unsafe)
            )
        start = balls.x.addcmul(slope.sign(), room.minimum(radius_at(level)), value=-1)
        logits, switches = network.forward(start)
        unsafe = torch.where(changes_class(balls, logits), level, unsafe)
        best.index_copy_(0, rows, unsafe)
    return best


def changes_class(balls: Balls, logits: Tensor) -> Tensor:
    """Whether some class beats the predicted one by more than rounding could explain."""
    return logits.amax(1) - logits.gather(1, balls.predicted.unsqueeze(1)).squeeze(1) > balls.slack


def _crossing_level(margin: Tensor, pull: Tensor, room: Tensor) -> Tensor:
    """The level at which `sum(pull * min(radius, room))` uses up `margin`, by Newton's method."""
    radius = margin / pull.sum(1, keepdim=True)
    for _ in range(_NEWTON_STEPS):
        left = margin - room.minimum(radius).mul_(pull).sum(1, keepdim=True)
        radius += left / (pull * (room > radius)).sum(1, keepdim=True)
    return level_reaching(radius.squeeze(1))
