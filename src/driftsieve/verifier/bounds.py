"""CROWN: lower bounds on linear functions of a layer's outputs, over a box of inputs.

Each ReLU that can be both on and off is held between two lines. Walking back from a margin, and
taking at each ReLU whichever line lowers it, leaves a linear function of the input that is never
above the margin. Its minimum is at a corner of the box. The method is from Zhang et al.,
"Efficient Neural Network Robustness Certification with General Activation Functions" (2018).

Every bound is lowered by more than the rounding error made in computing it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from driftsieve.verifier.network import TINY, Layer, Network


class Box(NamedTuple):
    """An interval for each coordinate of each row."""

    middle: Tensor
    half_width: Tensor

    @classmethod
    def between(cls, low: Tensor, high: Tensor) -> "Box":
        half_width = (high - low).mul_(0.5)
        return cls(low + half_width, half_width)

    def corner(self, slope: Tensor) -> Tensor:
        """Where a linear function is least."""
        return self.middle.addcmul(slope.sign(), self.half_width, value=-1)


class Lines(NamedTuple):
    """For each box and ReLU of one layer, `floor * z <= relu(z) <= chord * z + lift`."""

    floor: Tensor
    chord: Tensor
    lift: Tensor
    grain: Tensor
    """A column: see `Network.grain`."""

    @classmethod
    def around(cls, low: Tensor, high: Tensor, grain: Tensor) -> "Lines":
        chord, lift = upper_line(low, high)
        # Of the slopes 0 and 1, the one that leaves the smaller gap under the ReLU.
        return cls(chord.round(), chord, lift, grain)


def upper_line(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    """The slope and the lift of the lowest line over a ReLU. A stable one has no lift."""
    below, above = low.neg().relu_(), high.relu()
    chord = above / (above + below).clamp_(min=TINY)
    return chord, below.mul_(chord)


class Relaxation(NamedTuple):
    """A box of inputs for each row, and the lines around the first layers' ReLUs within it."""

    box: Box
    layers: list[Lines]

    def take(self, rows: Tensor) -> "Relaxation":
        return Relaxation(
            Box(*[part.index_select(0, rows) for part in self.box]),
            [Lines(*[part.index_select(0, rows) for part in lines]) for lines in self.layers],
        )


class Bound(NamedTuple):
    """For each row a lower bound, and the linear function that it is the least value of."""

    value: Tensor
    slope: Tensor
    pulls: list[Tensor]
    """The slope on the outputs of each relaxed layer."""


def lower_bound(
    network: Network, relaxation: Relaxation, rows: Layer, multipliers: Sequence[Tensor] = ()
) -> Bound:
    """Bound `rows`, which are affine in the outputs of the last relaxed layer.

    `multipliers` add that much of each ReLU's sum, so their products must never be positive.
    """
    slope, value = rows
    pulls: list[Tensor] = []
    for depth in reversed(range(len(relaxation.layers))):
        floor, chord, lift, grain = relaxation.layers[depth]
        pulls.insert(0, slope)
        positive = slope.relu()
        negative = slope - positive
        size = positive - negative
        slope = positive.mul_(floor).addcmul_(negative, chord)
        if multipliers:
            slope += multipliers[depth]
            size += multipliers[depth].abs()
        weight, bias = network.hidden[depth]
        terms = (
            negative.mul_(lift).addcmul_(slope, network.own(bias)).addcmul_(size, grain, value=-1)
        )
        value = terms.sum(-1).add_(value)
        slope = network.times(slope, weight)
    middle, half_width = relaxation.box
    if not pulls:  # No layer's grain covers the last sum.
        half_width = half_width + network.rounding * (middle.abs() + half_width)
    terms = (slope * middle).addcmul_(slope.abs(), half_width, value=-1)
    # A bound that overflowed proves nothing.
    value = terms.sum(-1).add_(value).nan_to_num_(-torch.inf, -torch.inf, -torch.inf)
    return Bound(value, slope, pulls)
