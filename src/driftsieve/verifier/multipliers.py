"""Raise a domain's bound by tuning its lower slopes (alpha) and its split multipliers (beta).

The parameters are those of Xu et al., "Fast and Complete" (2021), and of Wang et al.,
"Beta-CROWN" (2021). Any values within their limits give a sound bound. Only a bound above zero
is of use, so the length of each step follows from the distance to zero (Polyak's rule). From a
parent's values, two such steps are nearly as good as the optimum.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from driftsieve.verifier.bounds import Bound, Relaxation, lower_bound
from driftsieve.verifier.domains import Domains
from driftsieve.verifier.network import TINY, Network

_STEPS = 2
# Twice the step that would reach zero if the bound were linear, since it must pass zero.
_OVERSHOOT = 2.0
_LEAST_STEEPNESS = 1e-3
_UNLIMITED = 1e300


class Tuned(NamedTuple):
    """The best bound that was seen for each domain, and what gave it."""

    value: Tensor
    slope: Tensor
    pull: Tensor
    alpha: Tensor
    beta: Tensor

    def or_better(self, other: "Tuned") -> "Tuned":
        better = other.value > self.value
        column = better.unsqueeze(1)
        rest = [new.where(column, old) for new, old in zip(other[1:], self[1:], strict=True)]
        return Tuned(other.value.where(better, self.value), *rest)


def bound_with(
    network: Network, domains: Domains, relaxation: Relaxation, alpha: Tensor, beta: Tensor
) -> Bound:
    """The bound on each domain's margin, for parameters that are within their limits."""
    floors = alpha.split_with_sizes(network.widths, 1)
    layers = [
        lines._replace(floor=floor) for lines, floor in zip(relaxation.layers, floors, strict=True)
    ]
    multipliers = beta.split_with_sizes(network.widths, 1)
    return lower_bound(network, Relaxation(relaxation.box, layers), domains.margin, multipliers)


def tune(network: Network, domains: Domains, relaxation: Relaxation) -> Tuned:
    """Take a few projected subgradient steps from the parameters that the domains hold."""
    low, high = domains.sum_edges(network)
    chord = torch.cat([lines.chord for lines in relaxation.layers], 1)
    least_alpha, most_alpha = chord.floor(), chord.ceil()
    least_beta = low.sign().add_(1).sign_().mul_(-_UNLIMITED)
    most_beta = high.sign().sub_(1).sign_().mul_(-_UNLIMITED)
    alpha = domains.alpha.clamp(least_alpha, most_alpha)
    beta = domains.beta.clamp(least_beta, most_beta)
    width = (high - low).clamp_(min=TINY)
    best = None
    for steps_left in range(_STEPS, -1, -1):
        bound = bound_with(network, domains, relaxation, alpha, beta)
        latest = Tuned(bound.value, bound.slope, torch.cat(bound.pulls, 1), alpha, beta)
        best = latest if best is None else best.or_better(latest)
        if not steps_left or best.value.min() > 0:
            break
        # The gradient is each ReLU's sum at the worst corner, where its parameter has room.
        sums = _relaxed_sums(network, relaxation, bound, alpha)
        pull = latest.pull.relu()
        room_up = (most_beta - beta).addcmul_(most_alpha - alpha, pull).mul_(_UNLIMITED)
        room_down = (least_beta - beta).addcmul_(least_alpha - alpha, pull).mul_(_UNLIMITED)
        gradient = sums.clamp_(room_down, room_up).div_(width)
        steepness = gradient.square().sum(1).add_(_LEAST_STEEPNESS)
        length = best.value.clamp(max=0).div_(steepness).mul_(-_OVERSHOOT)
        step = gradient.div_(width).mul_(length.unsqueeze(1)).nan_to_num_()
        alpha = alpha.addcdiv(step, pull.clamp_(min=TINY)).clamp_(least_alpha, most_alpha)
        beta = step.add_(beta).clamp_(least_beta, most_beta)
    assert best is not None
    return best


def _relaxed_sums(network: Network, relaxation: Relaxation, bound: Bound, alpha: Tensor) -> Tensor:
    """Every ReLU's sum at the bound's corner, with each ReLU replaced by the line that it took."""
    floors = alpha.split_with_sizes(network.widths, 1)
    sums = [network.sums(network.hidden[0], relaxation.box.corner(bound.slope))]
    for layer, lines, floor, pull in zip(
        network.hidden[1:], relaxation.layers, floors, bound.pulls, strict=False
    ):
        upper = lines.lift.addcmul(lines.chord, sums[-1])
        sums.append(network.sums(layer, upper.where(pull < 0, floor * sums[-1])))
    return torch.cat(sums, 1)
