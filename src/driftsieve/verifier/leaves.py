"""Decide the domains in which no ReLU can switch. There the network is linear."""

import torch
from torch import Tensor

from driftsieve.verifier.domains import Domains
from driftsieve.verifier.intervals import relax
from driftsieve.verifier.multipliers import bound_with
from driftsieve.verifier.network import Network
from driftsieve.verifier.simplex import minimise

_CPU_TABLE_SIZE = 2**20
_GPU_TABLE_SIZE = 2**26


def decide(network: Network, leaves: Domains) -> tuple[Tensor, Tensor]:
    """For each leaf, whether it is proved safe, and the input at which its margin is least."""
    size = _GPU_TABLE_SIZE if leaves.low.is_cuda else _CPU_TABLE_SIZE
    block = max(size // ((network.units + network.inputs) * network.inputs), 1)
    rows = torch.arange(leaves.size, device=leaves.low.device).split(block)
    proved, worst = zip(*[_decide_block(network, leaves.take(part)) for part in rows], strict=True)
    return torch.cat(proved), torch.cat(worst)


def _decide_block(network: Network, leaves: Domains) -> tuple[Tensor, Tensor]:
    low, high = leaves.input_edges(network)
    is_on = (leaves.sum_edges(network)[0] >= 0).double()
    # Every sum as an affine function of the place in the box, counted from 0 to 1.
    slope, value = torch.diag_embed(high - low), low
    slopes, values = [], []
    for layer, switch in zip(network.hidden, is_on.split(network.widths, 1), strict=True):
        slopes.append(slope @ layer.weight.T)
        values.append(layer(value))
        slope, value = slopes[-1] * switch.unsqueeze(1), values[-1] * switch
    cost = (slope * leaves.margin_weight.unsqueeze(1)).sum(2)
    sign = 2 * is_on - 1
    point, multipliers = minimise(
        cost, torch.cat(slopes, 2).mT * sign.unsqueeze(2), torch.cat(values, 1) * sign
    )
    # The solver's multipliers are a beta like any other, so the usual bound is the proof.
    relaxation = relax(network, leaves.low, leaves.high, thorough=False)
    bound = bound_with(network, leaves, relaxation, is_on, -sign * multipliers)
    return (bound.value > 0) | leaves.is_empty, low.lerp(high, point)
