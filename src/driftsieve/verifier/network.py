"""A ReLU network in float64 on one device: its logits, its slopes and its rounding error."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from driftsieve.errors import InputError

Arrays = tuple[NDArray[np.float64], NDArray[np.float64]]

TINY = 1e-300
"""Stands in for a divisor of zero."""


class Layer(NamedTuple):
    """An affine map. `weight` is outputs by inputs."""

    weight: Tensor
    bias: Tensor


class Network:
    """Affine layers with a ReLU between each two, and one logit a class.

    Rows meet the weights only in `sums`, `times`, `own` and `margin_layer`, so that `Versions` can
    give each row a network of its own.
    """

    def __init__(self, layers: Sequence[Arrays], device: torch.device) -> None:
        self.layers = [
            Layer(torch.tensor(weight, device=device), torch.tensor(bias, device=device))
            for weight, bias in layers
        ]
        self.hidden = self.layers[:-1]
        self.unsigned = [layer.weight.abs() for layer in self.hidden]
        self.inputs: int = layers[0][0].shape[-1]
        self.widths = [bias.shape[-1] for _, bias in layers[:-1]]
        self.classes: int = layers[-1][1].shape[-1]
        self.units = self.inputs + sum(self.widths)
        self._growth = [
            (float(np.abs(weight).sum(-1).max()), float(np.abs(bias).max()))
            for weight, bias in layers
        ]
        # A sum of n terms, in any order, is off by at most n roundings of the sum of their sizes.
        # A bound takes four sums and a few single operations for each layer.
        self.rounding = 4 * (self.units + 8) * float(np.finfo(np.float64).eps)

    def take(self, rows: Tensor) -> "Network":
        """The network for these of its rows."""
        return self

    def sums(self, layer: Layer, inputs: Tensor) -> Tensor:
        return torch.nn.functional.linear(inputs, *layer)

    def times(self, rows: Tensor, weight: Tensor) -> Tensor:
        return rows @ weight

    def own(self, parameter: Tensor) -> Tensor:
        """A weight or a bias, in a shape that broadcasts over the rows."""
        return parameter

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The logits, and the outputs of each hidden layer."""
        outputs = []
        for layer in self.hidden:
            x = self.sums(layer, x).relu_()
            outputs.append(x)
        return self.sums(self.layers[-1], x), outputs

    def to_inputs(self, slope: Tensor, outputs: Sequence[Tensor]) -> Tensor:
        """Carry a slope on the last layer's inputs back to the network's, by the chain rule."""
        for layer, output in zip(self.hidden[::-1], outputs[::-1], strict=True):
            slope = self.times(slope * output.sign(), layer.weight)
        return slope

    def margin_layer(self, predicted: Tensor, rival: Tensor) -> Layer:
        """The last layer for the margins `logit[predicted] - logit[rival]`, one a row."""
        weight, bias = self.layers[-1].weight.flatten(0, -2), self.layers[-1].bias.flatten()
        return Layer(
            weight.index_select(0, predicted).sub_(weight.index_select(0, rival)),
            bias.index_select(0, predicted).sub_(bias.index_select(0, rival)),
        )

    def grain(self, depth: int, largest_input: Tensor) -> Tensor:
        """More than the rounding error of a bound, for each unit of slope on this layer's sums."""
        gain, offset = self._growth[depth]
        return largest_input.mul(gain * self.rounding).add_(offset * self.rounding)

    def check_scale(self, largest_input: float) -> None:
        """Refuse sums whose squares might not fit in a float, since those round in other ways."""
        size = largest_input + 1
        for gain, offset in self._growth:
            size = size * gain + offset
            if not size < 1e150:
                raise InputError("the inputs and weights are so large that a sum could overflow")
            if 0 < gain < 1e-100 or 0 < size < 1e-150:
                raise InputError("a layer's weights are so small that its sums could underflow")
