"""Bound domains with few switching ReLUs by a linear program. With none, that decides them.

The variables are the inputs and the outputs of the switching ReLUs, each counted from 0 to 1
across its interval. The solver's multipliers become an alpha and a beta like any other, so the
usual bound is the proof.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from driftsieve.verifier.bounds import upper_line
from driftsieve.verifier.domains import Domains
from driftsieve.verifier.intervals import relax
from driftsieve.verifier.multipliers import bound_with
from driftsieve.verifier.network import TINY, Network
from driftsieve.verifier.simplex import minimise

MOST_SWITCHING = 24

_INPUTS_PER_DOMAIN = 8
_LARGEST_TABLE = 2**22
_CPU_TABLE_SIZE = 2**19
_GPU_TABLE_SIZE = 2**26


class Solved(NamedTuple):
    is_proved: Tensor
    worst: Tensor
    """The input at which the relaxed margin is least."""
    alpha: Tensor
    beta: Tensor


def price_in_domains(network: Network) -> int | None:
    """About how many domains take the work of one program. None if it needs too much memory."""
    return network.inputs // _INPUTS_PER_DOMAIN if _table_size(network) <= _LARGEST_TABLE else None


def solve_exactly(network: Network, domains: Domains) -> Solved:
    size = _GPU_TABLE_SIZE if domains.low.is_cuda else _CPU_TABLE_SIZE
    block = max(size // _table_size(network), 1)
    rows = torch.arange(domains.size, device=domains.low.device).split(block)
    blocks = [_solve_block(network.take(part), domains.take(part)) for part in rows]
    return Solved(*[torch.cat(parts) for parts in zip(*blocks, strict=True)])


def _table_size(network: Network) -> int:
    return (sum(network.widths) + MOST_SWITCHING) * (network.inputs + MOST_SWITCHING)


def _solve_block(network: Network, domains: Domains) -> Solved:
    low, high = domains.sum_edges(network)
    chord, lift = upper_line(low, high)
    is_on, is_switching = (low >= 0).double(), lift.sign()
    # For each domain, which of its extra variables belongs to which ReLU.
    ranks = is_switching.cumsum(1)
    slots = torch.arange(1, int(ranks.max()) + 1, device=low.device).unsqueeze(1)
    owns = (ranks.unsqueeze(1) == slots) * is_switching.unsqueeze(1)
    sums, outputs = _affine_forms(network, domains, is_on, owns * high.unsqueeze(1))

    last = outputs[:, :, -network.widths[-1] :]
    margin = (last * domains.margin_weight.unsqueeze(1)).sum(2)
    # An output is at least its sum; where the two are one, it is at least 0.
    from_below = outputs - sums * (1 - is_on).unsqueeze(1)
    from_above = sums * chord.unsqueeze(1) - outputs
    from_above[:, -1] += lift
    constraints = torch.cat([from_below, from_above @ owns.mT], 2)
    point, prices = minimise(
        margin[:, :-1],
        margin[:, -1] + domains.margin_bias,
        constraints[:, :-1].mT,
        constraints[:, -1],
    )

    below, above = prices.tensor_split([low.shape[1]], 1)
    wanted = below - chord * (above.unsqueeze(2) * owns).sum(1)
    alpha, beta = _parameters(network, domains, wanted, is_on, chord, is_switching)
    relaxation = relax(network, domains.low, domains.high, thorough=False)
    is_proved = bound_with(network, domains, relaxation, alpha, beta).value > 0
    least, most = domains.input_edges(network)
    worst = least.lerp(most, point[:, : network.inputs]).clamp_(least, most)
    return Solved(is_proved | domains.is_empty, worst, alpha, beta)


def _affine_forms(
    network: Network, domains: Domains, is_on: Tensor, free: Tensor
) -> tuple[Tensor, Tensor]:
    """Every ReLU's sum and output, as a row for each variable and a last row for the constant."""
    low, high = domains.input_edges(network)
    first = network.hidden[0]
    unused = low.new_zeros(domains.size, free.shape[1], network.widths[0])
    slopes = (high - low).unsqueeze(2) * network.own(first.weight).mT
    total = torch.cat([slopes, unused, network.sums(first, low).unsqueeze(1)], 1)
    sums: list[Tensor] = []
    outputs: list[Tensor] = []
    for layer, switch, own in zip(
        network.hidden, is_on.split(network.widths, 1), free.split(network.widths, 2), strict=True
    ):
        if outputs:
            total = outputs[-1] @ layer.weight.T
            total[:, -1] += layer.bias
        output = total * switch.unsqueeze(1)
        output[:, network.inputs : -1] += own
        sums.append(total)
        outputs.append(output)
    return torch.cat(sums, 2), torch.cat(outputs, 2)


def _parameters(
    network: Network,
    domains: Domains,
    price: Tensor,
    is_on: Tensor,
    chord: Tensor,
    is_switching: Tensor,
) -> tuple[Tensor, Tensor]:
    """The alpha and beta under which each ReLU's sum has the `price` that the solver gave it."""
    beta = price * (1 - is_switching) * (1 - 2 * is_on)
    pull = domains.margin_weight
    alphas: list[Tensor] = []
    parts = [each.split(network.widths, 1) for each in (price, beta, chord, is_switching)]
    for layer, wanted, multiplier, upper, switching in reversed(
        list(zip(network.hidden, *parts, strict=True))
    ):
        alpha = (wanted / pull.clamp(min=TINY)).clamp_(0, 1).where(switching > 0, upper)
        pull = network.times(pull * upper.where(pull < 0, alpha) + multiplier, layer.weight)
        alphas.insert(0, alpha)
    return torch.cat(alphas, 1), beta
