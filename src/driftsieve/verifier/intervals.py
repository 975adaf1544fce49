"""The interval of every ReLU's sum, layer by layer, and from them the relaxed network."""

import torch
from torch import Tensor

from driftsieve.verifier.bounds import Box, Lines, Relaxation, lower_bound
from driftsieve.verifier.network import Layer, Network

# A CPU is fastest on blocks of rows that stay in its cache.
_CPU_BLOCK_SIZE = 2**14
_GPU_BLOCK_SIZE = 2**25


def relax(network: Network, low: Tensor, high: Tensor, *, thorough: bool) -> Relaxation:
    """Narrow `low` and `high` in place. Their columns are the inputs, then every ReLU's sum.

    Interval arithmetic is exact for the first layer only. If `thorough`, CROWN narrows the rest.
    """
    sizes = [network.inputs, *network.widths]
    (least, *lows), (most, *highs) = low.split_with_sizes(sizes, 1), high.split_with_sizes(sizes, 1)
    box = Box.between(least, most)
    relaxation = Relaxation(box, [])
    largest = box.middle.abs().add_(box.half_width)
    for depth, (least, most) in enumerate(zip(lows, highs, strict=True)):
        if depth:
            largest = highs[depth - 1].relu()
            box = Box.between(lows[depth - 1].relu(), largest)
        grain = network.grain(depth, largest.amax(1, keepdim=True))
        middle = network.sums(network.hidden[depth], box.middle)
        spread = network.times(box.half_width, network.unsigned[depth].mT).add_(grain)
        least.clamp_(min=middle - spread)
        most.clamp_(max=middle.add_(spread))
        if depth and thorough:
            _narrow(network, relaxation, least, most, grain)
        relaxation.layers.append(Lines.around(least, most, grain))
    return relaxation


def _narrow(
    network: Network, relaxation: Relaxation, low: Tensor, high: Tensor, grain: Tensor
) -> None:
    """Bound those sums of the next layer that seem able to switch their ReLUs."""
    switching = (low * high < 0).nonzero()
    if switching.numel() == 0:
        return
    size = _GPU_BLOCK_SIZE if low.is_cuda else _CPU_BLOCK_SIZE
    layer = network.hidden[len(relaxation.layers)]
    # An upper bound is minus the lower bound of the negated row.
    weight, bias = [torch.stack([part, -part]) for part in layer]
    found = []
    for pairs in switching.split(max(size // max(network.inputs, *network.widths), 64)):
        owner, unit = pairs.unbind(1)
        rows = Layer(weight.index_select(1, unit), bias.index_select(1, unit))
        found.append(lower_bound(network, relaxation.take(owner), rows).value)
    owner, unit = switching.unbind(1)
    least, negated_most = torch.cat(found, 1).sub_(grain.view(-1).index_select(0, owner))
    low[owner, unit] = least.maximum(low[owner, unit])
    high[owner, unit] = negated_most.neg_().minimum(high[owner, unit])
