"""The verifier's entry points: check the arguments, then search the points a chunk at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from driftsieve.errors import InputError
from driftsieve.verifier.balls import RADII
from driftsieve.verifier.extraction import layers_of
from driftsieve.verifier.network import Arrays, Network, check_fit, checked_layer, real_array
from driftsieve.verifier.search import search

# The most numbers in one working array, of which about ten are alive at a time.
_CPU_ARRAY_SIZE = 2**22
_GPU_ARRAY_SIZE = 2**28
_GPU_BYTES_PER_NUMBER = 8 * 16


@dataclass(frozen=True, eq=False)
class EpsilonStar:
    """One entry a point. The distance to the decision boundary is in `[lower, upper]`."""

    epsilon: NDArray[np.float64]
    """The largest grid radius proved safe, or 0. Never above the true grid value."""
    lower: NDArray[np.float64]
    """No class ties or beats the predicted one nearer than this."""
    upper: NDArray[np.float64]
    """A class was seen to do so within this radius. Infinite if none was."""
    exact: NDArray[np.bool_]
    """`epsilon` is the true grid value: the next radius is unsafe, or there is none."""

    @property
    def usable(self) -> NDArray[np.bool_]:
        """False where 0 only means "unknown". The thesis discards those points (section 4.3.1)."""
        return self.exact | (self.epsilon > 0)


def epsilon_star(
    model: nn.Module,
    x: ArrayLike | Tensor,
    *,
    device: str | torch.device | None = None,
    clip: bool = True,
) -> EpsilonStar:
    """For each row of `x`, the largest radius in `GRID` within which `model` keeps its class.

    This is the epsilon*-drift value of the thesis, under the L-infinity norm. An attack bounds it
    from above and CROWN from below; where the two do not meet, the lower value is given and
    `exact` is false. `model` is a chain of `Linear` and `ReLU` that ends in one logit a class, or
    in a single logit whose sign is the class. It is neither changed nor moved.

    `clip` keeps each ball in [0, 1], widened to hold its point; the thesis does not clip.
    `device` defaults to CUDA when there is one.

    >>> model = nn.Linear(2, 1, bias=False)
    >>> model.weight.data = torch.tensor([[1.0, -1.0]])  # the boundary is the diagonal
    >>> result = epsilon_star(model, [[0.6, 0.4], [1.0, 0.0]])
    >>> result.epsilon.round(3), result.upper.round(3), result.exact
    (array([0.099, 0.399]), array([0.101,   inf]), array([ True,  True]))
    """
    return epsilon_star_of_layers(layers_of(model), x, device=device, clip=clip, single_logit=True)


def epsilon_star_of_layers(
    layers: Sequence[tuple[ArrayLike, ArrayLike]],
    x: ArrayLike | Tensor,
    *,
    device: str | torch.device | None = None,
    clip: bool = True,
    single_logit: bool = False,
) -> EpsilonStar:
    """`epsilon_star` for `(weight, bias)` pairs, outputs by inputs, with a ReLU between each two.

    A last layer with one output is a network that knows one class, so every value is the top of
    the grid. Pass `single_logit=True` if the sign of that output chooses between two classes.

    >>> layers = [(np.eye(2), np.zeros(2)), (np.eye(2), np.zeros(2))]
    >>> epsilon_star_of_layers(layers, [[0.75, 0.25]]).epsilon.round(3)
    array([0.249])
    """
    arrays = _checked_layers(layers, single_logit)
    place = _device(device)
    points = real_array(x, "x")
    inputs = arrays[0][0].shape[1]
    if points.ndim != 2 or points.shape[1] != inputs:
        raise InputError(f"x must have shape (n, {inputs}), got {points.shape}")
    epsilon, upper = np.empty(len(points)), np.empty(len(points))
    exact = np.empty(len(points), dtype=np.bool_)
    with torch.inference_mode():
        network, radii = Network(arrays, place), torch.tensor(RADII, device=place)
        size = _chunk_size(network, place)
        for start in range(0, len(points), size):
            chunk = slice(start, start + size)
            rows = torch.tensor(points[chunk], device=place).double()
            safe, unsafe = search(network, rows, clip=clip)
            torch.from_numpy(epsilon[chunk]).copy_(radii[safe])
            torch.from_numpy(upper[chunk]).copy_(radii[unsafe])
            torch.from_numpy(exact[chunk]).copy_(unsafe - safe <= 1)
    return EpsilonStar(epsilon, epsilon.copy(), upper, exact)


def _checked_layers(
    layers: Sequence[tuple[ArrayLike, ArrayLike]], single_logit: bool
) -> list[Arrays]:
    arrays: list[Arrays] = []
    for index, layer in enumerate(layers):
        if not isinstance(layer, Sequence) or len(layer) != 2:
            raise InputError(f"layer {index} must be a (weight, bias) pair")
        arrays.append(checked_layer(*layer, f"layer {index}"))
        if index:
            check_fit(arrays[-2], arrays[-1], f"layer {index}")
    if not arrays:
        raise InputError("the network has no layers")
    weight, bias = arrays[-1]
    if single_logit and len(bias) == 1:
        arrays[-1] = np.vstack([np.zeros_like(weight), weight]), np.append(0.0, bias)
    return arrays


def _device(device: str | torch.device | None) -> torch.device:
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        place = torch.device(device)
    except RuntimeError as error:
        raise InputError(f"the device must be cpu or cuda, got {device!r}") from error
    if place.type not in ("cpu", "cuda"):
        raise InputError(f"the device must be cpu or cuda, got {device!r}")
    if place.type == "cuda" and (place.index or 0) >= torch.cuda.device_count():
        raise InputError(f"no device {place}: torch sees {torch.cuda.device_count()} CUDA devices")
    return place


def _chunk_size(network: Network, device: torch.device) -> int:
    """How many points keep every working array within its limit, even if no ReLU is stable."""
    limit = _CPU_ARRAY_SIZE
    if device.type == "cuda":
        free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
        limit = min(_GPU_ARRAY_SIZE, free // _GPU_BYTES_PER_NUMBER)
    rows = max([network.widths[-1], *(2 * width for width in network.widths[2:-1])])
    return max(1, limit // (rows * max(network.widths[:-1])))
