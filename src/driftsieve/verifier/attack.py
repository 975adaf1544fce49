"""Look for a nearby input of another class, which caps epsilon* from above.

A ReLU network is linear around any input. The attack works out the radius at which that linear
piece lets a rival class draw level, tries the best corner of the ball at the next grid radius,
and repeats from there. This is the step of DeepFool (Moosavi-Dezfooli et al., 2016) with the
ball kept centred on the original point. A level counts only once the network itself has
changed class there.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from driftsieve.verifier.balls import (
    Balls,
    Bracket,
    level_reaching,
    margins,
    radius_at,
    where_true,
)
from driftsieve.verifier.network import Network

_STEPS = 3
_NEWTON_STEPS = 2
# Two samplings of fifteen levels single out one of the two hundred.
_SAMPLES = 15
_SAMPLINGS = 2
# Rivals are ranked by how fast they gain within this ball, so that the box's walls count.
_RANKING_LEVEL = 10


class Probe(NamedTuple):
    """Inputs, and what the network makes of them."""

    inputs: Tensor
    margins: Tensor
    outputs: list[Tensor]
    """Of the hidden layers."""

    @classmethod
    def at(cls, network: Network, inputs: Tensor, predicted: Tensor) -> "Probe":
        logits, outputs = network.forward(inputs)
        return cls(inputs, margins(logits, predicted), outputs)

    @property
    def changed(self) -> Tensor:
        """Whether another class ties or beats the predicted one."""
        return self.margins.amin(1) <= 0


def attack(network: Network, bracket: Bracket, balls: Balls, centre: Probe) -> None:
    """Lower the unsafe level of every point."""
    rows = torch.arange(bracket.unsafe.numel(), device=bracket.unsafe.device)
    unsafe = bracket.refute(rows, torch.zeros_like(rows), balls.x, centre.changed)
    rival, probe = _nearest_rival(network, balls, centre), centre
    gain = network.margin_layer(rival, balls.predicted).weight
    for _ in range(_STEPS):
        slope = network.to_inputs(gain, probe.outputs)
        margin = (probe.inputs - balls.x).mul_(slope).sum(1, keepdim=True)
        margin += probe.margins.gather(1, rival.unsqueeze(1))
        room = torch.where(slope > 0, balls.highest, balls.lowest).sub_(balls.x).abs_()
        level = _crossing_level(margin, slope.abs(), room)
        # A point is done when its linear piece promises nothing nearer than what it has.
        hopeful = where_true(level < unsafe)
        if hopeful.numel() == 0:
            return
        if hopeful.numel() < rows.numel():
            network, balls = network.take(hopeful), balls.take(hopeful)
            rows, rival, gain, slope, level = [
                part.index_select(0, hopeful) for part in (rows, rival, gain, slope, level)
            ]
        corner = balls.x.addcmul(slope.sign_(), radius_at(level))
        probe = Probe.at(network, corner.clamp_(balls.lowest, balls.highest), balls.predicted)
        unsafe = bracket.refute(rows, level, corner, probe.changed)


def pull_in(
    network: Network, bracket: Bracket, rows: Tensor, balls: Balls, witness: Tensor, level: Tensor
) -> None:
    """Draw each witness from its `level` into the least ball in which it still is one."""
    shares = torch.arange(1, _SAMPLES + 1, device=level.device).unsqueeze(1)
    inside, predicted = torch.zeros_like(level), balls.predicted.repeat(_SAMPLES)
    network = network.take(rows.repeat(_SAMPLES))
    for _ in range(_SAMPLINGS):
        levels = inside + ((level - inside) * shares + _SAMPLES - 1) // _SAMPLES
        inputs = witness.clamp(*balls.edges(levels))
        changed = Probe.at(network, inputs.flatten(0, 1), predicted).changed.view_as(levels)
        level = levels.where(changed, level).amin(0)
        inside = levels.where(levels < level, inside).amax(0)
        if (level - inside).max() <= 1:
            break
    bracket.refute(rows, level, witness.clamp(*balls.edges(level)), torch.ones_like(rows).bool())


def _nearest_rival(network: Network, balls: Balls, centre: Probe) -> Tensor:
    """The class that the linear piece at each point puts nearest: often not the runner-up."""
    if network.classes == 2:
        return 1 - balls.predicted
    own = balls.predicted.unsqueeze(1)
    weight = network.own(network.layers[-1].weight).expand(own.numel(), -1, -1)
    lead = weight - weight.gather(1, own.unsqueeze(2).expand(-1, 1, weight.shape[2]))
    slope = network.to_inputs(lead, [each.unsqueeze(1) for each in centre.outputs])
    low, high = balls.edges(torch.full_like(balls.predicted, _RANKING_LEVEL))
    gain = (low - balls.x).unsqueeze(1) @ slope.mT
    gain += (high - low).unsqueeze(1) @ slope.relu_().mT
    pace = gain.squeeze(1).div_(centre.margins).nan_to_num_(0)
    return pace.scatter_(1, own, -torch.inf).argmax(1)


def _crossing_level(margin: Tensor, pull: Tensor, room: Tensor) -> Tensor:
    """The level at which `sum(pull * min(radius, room))` uses up `margin`, by Newton's method."""
    radius = margin / pull.sum(1, keepdim=True)
    for _ in range(_NEWTON_STEPS):
        left = margin - room.minimum(radius).mul_(pull).sum(1, keepdim=True)
        radius.addcdiv_(left, (pull * (room > radius)).sum(1, keepdim=True))
    return level_reaching(radius.squeeze(1))
