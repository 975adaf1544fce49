"""The checks on what a caller gives the verifier."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from driftsieve.errors import InputError
from driftsieve.networks.chain import with_two_logits
from driftsieve.networks.steps import Points
from driftsieve.verifier.network import Arrays

LARGEST_BUDGET = 1_000_000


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


def rows_of(points: Points, inputs: int) -> Points:
    if points.ndim != 2 or points.shape[1] != inputs:
        raise InputError(f"x must have shape (n, {inputs}), got {points.shape}")
    return points


def checked_budget(budget: object) -> int:
    if isinstance(budget, Integral) and not isinstance(budget, bool):
        whole = int(budget)
        if 0 <= whole <= LARGEST_BUDGET:
            return whole
    raise InputError(
        f"the budget must be a whole number from 0 to {LARGEST_BUDGET:,}, got {budget!r}"
    )


def checked_device(device: str | torch.device | None) -> torch.device:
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


def checked_layers(
    layers: Sequence[tuple[ArrayLike, ArrayLike]], single_logit: bool
) -> list[Arrays]:
    arrays: list[Arrays] = []
    for index, layer in enumerate(layers):
        if not isinstance(layer, Sequence) or len(layer) != 2:
            raise InputError(f"layer {index} must be a (weight, bias) pair")
        arrays.append(_checked_layer(*layer, f"layer {index}"))
        if index and (taken := arrays[-1][0].shape[1]) != (given := len(arrays[-2][0])):
            raise InputError(
                f"layer {index} takes {taken} inputs, but the layer before it gives {given}"
            )
    if not arrays:
        raise InputError("the network has no layers")
    if single_logit:
        arrays[-1] = with_two_logits(arrays[-1])
    return arrays


def _checked_layer(
    weight: ArrayLike | Tensor, bias: ArrayLike | Tensor | None, name: str
) -> Arrays:
    """One layer's arrays, finite and of matching shapes."""
    matrix = real_array(weight, f"the weight of {name}")
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"the weight of {name} must be outputs by inputs, got {matrix.shape}")
    offset = np.zeros(len(matrix)) if bias is None else real_array(bias, f"the bias of {name}")
    if offset.shape != (len(matrix),):
        raise InputError(f"the bias of {name} must have shape ({len(matrix)},), got {offset.shape}")
    return matrix.astype(np.float64), offset.astype(np.float64)
