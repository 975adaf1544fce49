"""What a network does to its rows, step by step. The torch and ONNX readers both build these.

Every step holds a batch that, flattened, is one row after another of `width` numbers. Reshaping
cannot break that, and each other operation checks that it works along one row. So a network that
mixes the rows of a batch is refused, and the size of the batch does not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftsieve.errors import InputError

MAX_WIDTH = 16_384
MAX_WEIGHTS = 2**26
SOME_ROWS = 13
"""Stands for the size of a batch wherever the network leaves it open."""

Numbers = NDArray[np.float64]
Points = NDArray[np.floating]
Activation = Literal["relu", "leaky_relu", "tanh", "sigmoid"]
Arithmetic = Literal["add", "sub", "mul", "div"]
Kind = Literal["input", "same", "affine", "scale", "sum", "concat", "softmax", "log_softmax"]

_NOTHING = np.zeros(0)


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One operation and its result. `place` names it as its user knows it."""

    kind: Kind | Activation | Literal["class"]
    place: str
    shape: tuple[int, ...]
    width: int
    sources: tuple["Step", ...] = ()
    weight: Numbers = field(default_factory=lambda: _NOTHING)
    """Outputs by inputs for `affine`, a factor an input for `scale`, the slope of `leaky_relu`."""
    bias: Numbers = field(default_factory=lambda: _NOTHING)
    labels: tuple[str, ...] | None = None

    @property
    def origin(self) -> "Step":
        """The step that computed these numbers, whatever shapes they have had since."""
        return self.sources[0] if self.kind == "same" else self


def start(shape: Sequence[int]) -> Step:
    """A network's input: one row, or else rows along the first axis."""
    width = prod(shape[1:] if len(shape) > 1 else shape)
    return Step("input", "the input", tuple(shape), _checked_width(width, "the input"))


def affine(step: Step, weight: ArrayLike, bias: ArrayLike | None, place: str) -> Step:
    """`step @ weight.T + bias`."""
    matrix = _finite(weight, f"the weight of {place}")
    if matrix.ndim != 2:
        raise InputError(f"the weight of {place} must be a matrix, got shape {matrix.shape}")
    outputs, inputs = matrix.shape
    if inputs != step.shape[-1]:
        raise InputError(f"{place} takes {inputs} inputs, but {step.place} gives {step.shape[-1]}")
    _check_axis(step, -1, place)
    shape = (*step.shape[:-1], _checked_width(outputs, place))
    result = Step("affine", place, shape, outputs, (step.origin,), matrix)
    return replace(result, bias=_row(result, 0.0 if bias is None else bias, f"the bias of {place}"))


def times_matrix(step: Step, matrix: Numbers, place: str) -> Step:
    """`step @ matrix`, where a vector gives one number a row."""
    result = affine(step, np.atleast_2d(matrix.T), None, place)
    return squeeze(result, [-1], place) if matrix.ndim == 1 else result


def scale(step: Step, factor: ArrayLike, shift: ArrayLike, place: str) -> Step:
    """`step * factor + shift`, each being one number or one for each input."""
    name = f"the constant of {place}"
    weight, bias = _row(step, factor, name), _row(step, shift, name)
    shape = np.broadcast_shapes(step.shape, np.shape(factor), np.shape(shift))
    return Step("scale", place, shape, step.width, (step.origin,), weight, bias)


@np.errstate(all="ignore")
def arithmetic(
    how: Arithmetic, left: Step | ArrayLike, right: Step | ArrayLike, place: str
) -> Step:
    """A result and a constant in either order, or the sum or difference of two results."""
    if isinstance(left, Step) and not isinstance(right, Step):
        value = np.asarray(right, np.float64)
        factor = value if how == "mul" else 1 / value if how == "div" else 1.0
        return scale(left, factor, {"add": value, "sub": -value}.get(how, 0.0), place)
    if isinstance(right, Step) and how != "div":
        if how == "sub":
            how, right = "add", scale(right, -1.0, 0.0, place)
        if not isinstance(left, Step):
            return arithmetic(how, right, left, place)
        if how == "add" and left.shape == right.shape:
            return Step("sum", place, left.shape, left.width, (left.origin, right.origin))
    raise InputError(f"{place} is supported only with a constant, or to add results of one shape")


@np.errstate(all="ignore")
def batch_norm(
    step: Step, gain: ArrayLike, shift: ArrayLike, mean: ArrayLike, variance: ArrayLike, place: str
) -> Step:
    """Batch norm as it predicts. `variance` includes the layer's epsilon."""
    _check_axis(step, 1, place)
    factor = np.asarray(gain, np.float64) / np.sqrt(np.asarray(variance, np.float64))
    return scale(step, factor, np.asarray(shift, np.float64) - factor * np.asarray(mean), place)


def activation(step: Step, kind: Activation, place: str, slope: float = 0.0) -> Step:
    weight = _finite(slope, f"the slope of {place}")
    return Step(kind, place, step.shape, step.width, (step.origin,), weight)


def softmax(step: Step, axis: int, place: str, *, log: bool = False) -> Step:
    _check_scores(step, axis, place)
    return Step("log_softmax" if log else "softmax", place, step.shape, step.width, (step.origin,))


def logarithm(step: Step, place: str) -> Step:
    if step.origin.kind != "softmax":
        raise InputError(f"{place} is supported only straight after a softmax")
    return replace(step.origin, kind="log_softmax", shape=step.shape)


def argmax(step: Step, axis: int, place: str) -> Step:
    """The number of the class. Nothing is computed from it, so its exact shape does not matter."""
    _check_scores(step, axis, place)
    return Step("class", place, (prod(step.shape) // step.width,), 1, (step.origin,))


def concat(steps: Sequence[Step], axis: int, place: str) -> Step:
    for step in steps:
        _check_axis(step, axis, place)
    width, shape = sum(step.width for step in steps), list(steps[0].shape)
    shape[axis] = _checked_width(width, place)
    if len(steps) == 1:
        return steps[0]
    return Step("concat", place, tuple(shape), width, tuple(step.origin for step in steps))


def reshape(step: Step, shape: Sequence[int], place: str) -> Step:
    """`shape` may hold one -1."""
    try:
        new = np.broadcast_to(False, step.shape).reshape(shape).shape
    except (TypeError, ValueError):
        raise InputError(f"{place} cannot give {step.width} inputs a row this shape") from None
    return Step("same", step.place, new, step.width, (step.origin,))


def squeeze(step: Step, axes: Sequence[int] | None, place: str) -> Step:
    """Drop those of `axes`, or else of all axes, whose length is 1."""
    rank = len(step.shape)
    dropped = range(rank) if axes is None else [axis % rank for axis in axes]
    return reshape(
        step, [n for at, n in enumerate(step.shape) if n > 1 or at not in dropped], place
    )


def unsqueeze(step: Step, axes: Sequence[int], place: str) -> Step:
    return reshape(step, np.expand_dims(np.broadcast_to(False, step.shape), axes).shape, place)


def _check_axis(step: Step, axis: int, place: str) -> None:
    rest = step.shape[axis:] if -len(step.shape) <= axis < len(step.shape) else ()
    if not rest or rest[0] != step.width or prod(rest) != step.width:
        raise InputError(f"{place} does not work along the {step.width} values of one row")


def _check_scores(step: Step, axis: int, place: str) -> None:
    _check_axis(step, axis, place)
    if step.width == 1:
        raise InputError(f"{place} is taken over a single output, so its result never changes")


def _checked_width(width: int, place: str) -> int:
    if not 1 <= width <= MAX_WIDTH:
        raise InputError(f"{place} is {width:,} wide, but must be from 1 to {MAX_WIDTH:,}")
    return width


def _row(step: Step, values: ArrayLike, name: str) -> Numbers:
    """A constant as it meets each row of `step`."""
    array = _finite(values, name)
    if array.size == 1:
        return np.full(step.width, array.item())
    if not array.size == array.shape[-1] == step.shape[-1] == step.width:
        raise InputError(f"{name} has shape {array.shape}, but a row has {step.width} values")
    return array.reshape(-1)


def _finite(values: ArrayLike, name: str) -> Numbers:
    array = np.asarray(values, np.float64)
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but has NaN, infinity or a division by zero")
    return array
