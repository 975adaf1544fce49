"""The pieces that branch and bound cuts a ball into, and how one is trimmed and cut."""

from typing import NamedTuple

import torch
from torch import Tensor

from driftsieve.verifier.bounds import upper_line
from driftsieve.verifier.network import TINY, Layer, Network

# A ReLU whose lower line is in use loses little by being relaxed, but must be split in the end.
_LOWER_LINE_SHARE = 0.01


class Domains(NamedTuple):
    """Each row holds every input of one piece of a ball at which one rival might draw level."""

    owner: Tensor
    """The point at the centre of the ball."""
    margin_weight: Tensor
    margin_bias: Tensor
    """With its weight, the last layer for the lead over the rival."""
    low: Tensor
    """Of the inputs, then of every ReLU's sum. A ReLU that was split has 0 at one end."""
    high: Tensor
    alpha: Tensor
    """The slope of each ReLU's lower line."""
    beta: Tensor
    """The multiplier on the sum of each ReLU whose sign is known."""

    @property
    def size(self) -> int:
        return self.owner.numel()

    @property
    def is_empty(self) -> Tensor:
        return (self.low - self.high).amax(1) > 0

    @property
    def margin(self) -> Layer:
        return Layer(self.margin_weight, self.margin_bias)

    def take(self, rows: Tensor) -> "Domains":
        return Domains(*[field.index_select(0, rows) for field in self])

    def input_edges(self, network: Network) -> tuple[Tensor, Tensor]:
        return self.low[:, : network.inputs], self.high[:, : network.inputs]

    def sum_edges(self, network: Network) -> tuple[Tensor, Tensor]:
        return self.low[:, network.inputs :], self.high[:, network.inputs :]


def trim(network: Network, domains: Domains, value: Tensor, slope: Tensor) -> None:
    """Cut off the parts of each box in which a linear bound on the margin is already positive.

    Near the boundary this leaves a small box at one corner, in which few ReLUs can switch.
    """
    low, high = domains.input_edges(network)
    gap = value.neg().clamp_(min=TINY).unsqueeze(1)
    reach = gap / slope.abs()
    low_after, high_after = (high - reach).maximum(low), reach.add_(low).minimum(high)
    torch.where(slope < 0, low_after, low, out=low)
    torch.where(slope > 0, high_after, high, out=high)


def losses(network: Network, domains: Domains, pull: Tensor) -> Tensor:
    """How much of the bound each ReLU's relaxation can cost. 0 for those that cannot switch."""
    lift = upper_line(*domains.sum_edges(network))[1]
    weight = pull.neg().relu_().add_(pull.abs(), alpha=_LOWER_LINE_SHARE)
    return weight.mul_(lift).add_(lift.sign_(), alpha=TINY)


def split(network: Network, domains: Domains, loss: Tensor, whole: Tensor | None) -> Domains:
    """Cut each domain in two, at the ReLU or the input whose cut promises most.

    Halving an input narrows all the first layer's ReLUs at once, which wins where inputs are few.
    The domains marked `whole` are passed on as they are.
    """
    low, high = domains.input_edges(network)
    width, unsigned = high - low, network.unsigned[0]
    blame = loss[:, : network.widths[0]] / network.times(width, unsigned.mT).clamp_(min=TINY)
    column = torch.cat([network.times(blame, unsigned).mul_(width), loss], 1).argmax(
        1, keepdim=True
    )
    middle = domains.low.gather(1, column).add_(domains.high.gather(1, column)).mul_(0.5)
    cut = middle.masked_fill_(column >= network.inputs, 0)
    everything = torch.arange(domains.size, device=column.device)
    rows, kept = everything, everything[:0]
    if whole is not None:
        rows, kept = everything[~whole], everything[whole]
        column, cut = column[rows], cut[rows]
    children, half = domains.take(torch.cat([rows, rows, kept])), rows.numel()
    children.low[:half].scatter_(1, column, cut)
    children.high[half : 2 * half].scatter_(1, column, cut)
    return children
