"""The verifier's entry points: check the arguments, then search the points a chunk at a time."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from driftsieve.errors import InputError
from driftsieve.verifier.extraction import layers_of
from driftsieve.verifier.network import Arrays, check_fit, checked_layer, real_array
from driftsieve.verifier.solver import EpsilonStar, solve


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
    return solve(arrays, points, place, clip=clip)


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
