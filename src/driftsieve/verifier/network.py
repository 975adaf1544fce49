"""A ReLU network in float64 on one device: its logits, its slopes and its rounding error."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from driftsieve.errors import InputError
from driftsieve.verifier.balls import GRID

Arrays = tuple[NDArray[np.float64], NDArray[np.float64]]


class Layer(NamedTuple):
    """An affine map. `weight` is outputs by inputs."""

    weight: Tensor
    bias: Tensor

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.weight.T)


class Network:
    """Affine layers with a ReLU between each two, and one logit a class."""

    def __init__(self, layers: Sequence[Arrays], device: torch.device) -> None:
        self.layers = [
            Layer(torch.tensor(weight, device=device), torch.tensor(bias, device=device))
            for weight, bias in layers
        ]
        self.unsigned = [Layer(layer.weight.abs(), layer.bias.abs()) for layer in self.layers]
        self.widths: list[int] = [layers[0][0].shape[1], *(len(bias) for _, bias in layers)]

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The logits, and for each hidden layer 1 where a ReLU is on and 0 where it is off."""
        switches = []
        for layer in self.layers[:-1]:
            x = layer(x).relu_()
            switches.append(x.sign())
        return self.layers[-1](x), switches

    def to_inputs(self, slope: Tensor, switches: Sequence[Tensor]) -> Tensor:
        """Carry a slope on the last layer's inputs back to the network's, by the chain rule."""
        for layer, switch in zip(self.layers[-2::-1], switches[::-1], strict=True):
            slope = (slope * switch) @ layer.weight
        return slope

    def margin_layer(self, predicted: Tensor, rival: Tensor) -> Layer:
        """The last layer for the margins `logit[predicted] - logit[rival]`, one a row."""
        weight, bias = self.layers[-1]
        return Layer(
            weight.index_select(0, predicted).sub_(weight.index_select(0, rival)),
            bias.index_select(0, predicted).sub_(bias.index_select(0, rival)),
        )

    def rounding_slack(self, x: Tensor) -> Tensor:
        """For each point, more than rounding can add to a margin or a bound in its largest ball.

        A sum of n terms, in any order, is off by at most n roundings of the sum of their sizes.
        The network with its signs removed bounds those sizes. Each layer's bounds reuse those of
        all earlier layers, hence the squared depth.
        """
        size = x.abs().add_(float(GRID[-1]))
        for layer in self.unsigned:
            size = layer(size)
        roundings = 8 * len(self.layers) ** 2 * sum(self.widths)
        return size.amax(1).mul_(roundings * torch.finfo(torch.float64).eps)


def real_array(values: ArrayLike | Tensor, name: str) -> NDArray[np.floating]:
    """`values` as finite float32 or float64 numbers. The result may share their memory."""
    try:
        if isinstance(values, Tensor):
            values = values.detach().cpu()
            values = (values.float() if values.dtype == torch.bfloat16 else values).numpy()
        if np.iscomplexobj(values):
            raise TypeError("got complex ones")
        # Float32 is widened later, on the device, which halves the transfer.
        is_single = isinstance(values, np.ndarray) and values.dtype == np.float32
        array: NDArray[np.floating] = np.asarray(values, "f4" if is_single else "f8", order="C")
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from error
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name} must be finite, but has {array[tuple(place)]} at {place}")
    return array


def checked_layer(weight: ArrayLike | Tensor, bias: ArrayLike | Tensor | None, name: str) -> Arrays:
    """One layer's arrays, finite and of matching shapes."""
    matrix = real_array(weight, f"the weight of {name}")
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"the weight of {name} must be outputs by inputs, got {matrix.shape}")
    offset = np.zeros(len(matrix)) if bias is None else real_array(bias, f"the bias of {name}")
    if offset.shape != (len(matrix),):
        raise InputError(f"the bias of {name} must have shape ({len(matrix)},), got {offset.shape}")
    return matrix.astype(np.float64), offset.astype(np.float64)


def check_fit(before: Arrays, after: Arrays, name: str) -> None:
    """Refuse the layer `after`, called `name`, unless it takes what `before` gives."""
    given, taken = before[0].shape[0], after[0].shape[1]
    if given != taken:
        raise InputError(f"{name} takes {taken} inputs, but the layer before it gives {given}")
