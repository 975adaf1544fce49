"""CROWN: lower bounds on a network's margins over a box.

Each ReLU that can be both on and off is held between two lines. Walking back from a margin, and
taking at each ReLU whichever line lowers it, leaves a linear function of the input that is never
above the margin. Its minimum is at a corner of the box. The method is from Zhang et al.,
"Efficient Neural Network Robustness Certification with General Activation Functions" (2018).

The unit of work is a row: one quantity to bound, and the box that it belongs to. So rivals that
are already beaten and ReLUs that cannot switch cost nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from driftsieve.verifier.balls import Box
from driftsieve.verifier.network import Layer, Network

# A CPU is fastest on blocks of rows that stay in its cache; a GPU wants them all at once.
_CACHED_NUMBERS = 2**15


class Relaxation(NamedTuple):
    """For each box and ReLU, `floor * z <= relu(z) <= (floor + tilt) * z + lift`."""

    floor: Tensor
    tilt: Tensor
    lift: Tensor


class Bound(NamedTuple):
    """For each row a lower bound, and the corner at which the linear function reaches it."""

    value: Tensor
    corner: Tensor


def relax(network: Network, box: Box) -> list[Relaxation]:
    """The lines around every ReLU, layer by layer."""
    relaxations: list[Relaxation] = []
    middle, half_width = box
    for layer, unsigned in zip(network.layers[:-1], network.unsigned, strict=False):
        middle, half_width = layer(middle), half_width @ unsigned.weight.T
        low, high = middle - half_width, middle + half_width
        if relaxations:
            # Intervals are exact for the first layer only.
            _tighten(network, box, relaxations, low, high)
        relaxations.append(_lines(low, high))
        if len(relaxations) < len(network.layers) - 1:
            half_width = (high.relu_() - low.relu_()).mul_(0.5)
            middle = low.add_(half_width)
    return relaxations


def lower_bound(
    network: Network, box: Box, relaxations: Sequence[Relaxation], rows: Layer, owner: Tensor
) -> Bound:
    """Bound `rows`, affine in the outputs of the last relaxed layer. `owner` gives their boxes."""
    slope, value = rows
    for depth in reversed(range(len(relaxations))):
        floor, tilt, lift = (part.index_select(0, owner) for part in relaxations[depth])
        negative = slope.clamp(max=0)
        slope = floor.mul_(slope).addcmul_(negative, tilt)
        weight, bias = network.layers[depth]
        value = lift.mul_(negative).sum(1).add_(value).addmv_(slope, bias)
        slope = slope @ weight
    middle, half_width = (part.index_select(0, owner) for part in box)
    corner = middle.addcmul_(slope.sign(), half_width, value=-1)
    return Bound((slope * corner).sum(1).add_(value), corner)


def _lines(low: Tensor, high: Tensor) -> Relaxation:
    below, above = low.clamp(max=0), high.clamp(min=0)
    chord = above / (above - below).clamp_(min=torch.finfo(torch.float64).tiny)
    # Of the slopes 0 and 1, the one that leaves the smaller gap under the ReLU.
    floor = chord.round()
    return Relaxation(floor, chord - floor, below.mul_(chord).neg_())


def _tighten(
    network: Network, box: Box, relaxations: Sequence[Relaxation], low: Tensor, high: Tensor
) -> None:
    """Narrow, in place, the intervals of the next layer's ReLUs that seem able to switch."""
    switching = ((low < 0) & (high > 0)).nonzero()
    block = len(switching) if low.is_cuda else _CACHED_NUMBERS // max(network.widths)
    for pairs in switching.split(max(block, 1)):
        owner, unit = pairs.T
        weight, bias = (part.index_select(0, unit) for part in network.layers[len(relaxations)])
        # An upper bound is minus the lower bound of the negated row.
        both = Layer(torch.cat([weight, -weight]), torch.cat([bias, -bias]))
        least = lower_bound(network, box, relaxations, both, torch.cat([owner, owner])).value
        place = owner * low.shape[1] + unit
        low.view(-1).scatter_reduce_(0, place, least[: len(unit)], "amax")
        high.view(-1).scatter_reduce_(0, place, -least[len(unit) :], "amin")
