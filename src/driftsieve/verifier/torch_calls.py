"""What each supported torch layer, function and tensor method does to the rows."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from driftsieve.errors import InputError
from driftsieve.networks import steps
from driftsieve.networks.steps import Numbers, Step
from driftsieve.verifier.arguments import real_array

DROPOUTS = (nn.Dropout, nn.Dropout1d, nn.AlphaDropout)


def call(target: Any, args: Sequence[Any], keywords: Mapping[str, Any], place: str) -> Any:
    """The result of a function, or of a tensor method given by name, in a traced `forward`."""
    if target is getattr:
        target, *args = args[1], args[0]
    known = _ON_ROWS if any(map(_varies, [*args, *keywords.values()])) else _ON_WEIGHTS
    if target not in known:
        raise InputError(f"{place} is not a supported operation")
    try:
        if known is _ON_WEIGHTS:
            return _ON_WEIGHTS[target](*args, **keywords)
        return _ON_ROWS[target](place, *args, **keywords)
    except (AttributeError, LookupError, RuntimeError, TypeError) as error:
        raise InputError(f"{place} is not supported with these arguments") from error


def works_in_place(target: Any, keywords: Mapping[str, Any]) -> bool:
    overwrites = keywords.get("inplace") and target is not functional.dropout
    return bool(overwrites) or target in ("relu_", torch.relu_)


@dataclass(frozen=True)
class _Length:
    """The length of an axis. It is no number, as nothing may be computed from a batch's size."""

    value: int

    def __index__(self) -> int:
        return self.value


def _varies(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_varies, value))
    return isinstance(value, Step | _Length)


def _numbers(value: Any, place: str, role: str = "constant") -> Numbers:
    if not isinstance(value, Tensor | float | int):
        raise InputError(f"the {role} of {place} must be stored, not computed from the input")
    return real_array(value, f"the {role} of {place}").astype(np.float64)


def _linear(place: str, input: Step, weight: Tensor, bias: Tensor | None = None) -> Step:
    offset = None if bias is None else _numbers(bias, place, "bias")
    return steps.affine(input, _numbers(weight, place, "weight"), offset, place)


def _matmul(place: str, rows: Step, weight: Tensor) -> Step:
    return steps.times_matrix(rows, _numbers(weight, place, "weight"), place)


def _arithmetic(how: steps.Arithmetic, place: str, first: Any, second: Any) -> Step:
    left, right = (v if isinstance(v, Step) else _numbers(v, place) for v in (first, second))
    return steps.arithmetic(how, left, right, place)


def _batch_norm(module: nn.BatchNorm1d, step: Step, place: str) -> Step:
    if module.running_mean is None or module.running_var is None:
        raise InputError(f"{place} keeps no running statistics, so each row depends on its batch")
    gain = 1.0 if module.weight is None else _numbers(module.weight, place, "weight")
    shift = 0.0 if module.bias is None else _numbers(module.bias, place, "bias")
    mean, variance = _numbers(module.running_mean, place), _numbers(module.running_var, place)
    return steps.batch_norm(step, gain, shift, mean, variance + module.eps, place)


def _activation(kind: steps.Activation, place: str, input: Step, inplace: bool = False) -> Step:
    return steps.activation(input, kind, place)


def _leaky_relu(
    place: str, input: Step, negative_slope: float = 0.01, inplace: bool = False
) -> Step:
    return steps.activation(input, "leaky_relu", place, negative_slope)


def _softmax(log: bool, place: str, input: Step, dim: int | None = None, **options: Any) -> Step:
    _cast(place, input, options.get("dtype") or torch.float64)
    if dim is None:
        dim = 0 if len(input.shape) in (1, 3) else 1  # Torch's own rule.
    return steps.softmax(input, dim, place, log=log)


def _dropout(
    place: str, input: Step, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Step:
    if training and p:
        raise InputError(f"{place} drops inputs in eval mode too; pass training=self.training")
    return input


def _cast(place: str, step: Step, dtype: torch.dtype = torch.float64) -> Step:
    if dtype not in (torch.float32, torch.float64):
        raise InputError(f"{place} is supported only to float32 and float64")
    return step


def _flatten(place: str, input: Step, start_dim: int = 0, end_dim: int = -1) -> Step:
    shape = torch.empty(input.shape, device="meta").flatten(start_dim, end_dim).shape
    return steps.reshape(input, shape, place)


def _reshape(place: str, step: Step, *shape: Any) -> Step:
    lengths = shape[0] if isinstance(shape[0], list | tuple) else shape
    return steps.reshape(step, [operator.index(length) for length in lengths], place)


def _squeeze(place: str, input: Step, dim: int | None = None) -> Step:
    return steps.squeeze(input, None if dim is None else [dim], place)


def _size(place: str, step: Step, dim: int | None = None) -> _Length | tuple[_Length, ...]:
    return tuple(map(_Length, step.shape)) if dim is None else _Length(step.shape[dim])


def _item(place: str, shape: object, index: int) -> object:
    if not isinstance(shape, tuple):
        raise InputError(f"{place} picks from a tensor, which is not supported")
    return shape[index]


def _by_spelling(table: dict[tuple[Any, ...], Callable[..., Any]]) -> dict[Any, Callable[..., Any]]:
    return {spelling: reader for spellings, reader in table.items() for spelling in spellings}


_ON_ROWS = _by_spelling(
    {
        (functional.linear,): _linear,
        (operator.matmul, torch.matmul, torch.mm, "matmul", "mm"): _matmul,
        (operator.add, torch.add, "add"): partial(_arithmetic, "add"),
        (operator.sub, torch.sub, "sub"): partial(_arithmetic, "sub"),
        (operator.mul, torch.mul, "mul"): partial(_arithmetic, "mul"),
        (operator.truediv, torch.div, "div"): partial(_arithmetic, "div"),
        (operator.neg,): lambda place, step: steps.scale(step, -1.0, 0.0, place),
        (functional.relu, torch.relu, torch.relu_, "relu", "relu_"): partial(_activation, "relu"),
        (torch.tanh, "tanh"): partial(_activation, "tanh"),
        (torch.sigmoid, "sigmoid"): partial(_activation, "sigmoid"),
        (functional.leaky_relu,): _leaky_relu,
        (functional.softmax, torch.softmax, "softmax"): partial(_softmax, False),
        (functional.log_softmax, torch.log_softmax, "log_softmax"): partial(_softmax, True),
        (torch.log, "log"): lambda place, step: steps.logarithm(step, place),
        (torch.argmax, "argmax"): lambda place, step, dim: steps.argmax(step, dim, place),
        (torch.cat,): lambda place, tensors, dim=0: steps.concat(tensors, dim, place),
        (functional.dropout,): _dropout,
        ("to", "float", "double", "contiguous"): _cast,
        (torch.flatten, "flatten"): _flatten,
        (torch.reshape, "reshape", "view"): _reshape,
        (torch.squeeze, "squeeze"): _squeeze,
        (torch.unsqueeze, "unsqueeze"): lambda place, step, dim: steps.unsqueeze(
            step, [dim], place
        ),
        ("size", "shape"): _size,
        (operator.getitem,): _item,
    }
)
_ON_WEIGHTS = _by_spelling(
    {
        (torch.t, "t", "T"): torch.t,
        (torch.sqrt, "sqrt"): torch.sqrt,
        (torch.exp, "exp"): torch.exp,
        **{(how,): how for how in (operator.add, operator.sub, operator.mul, operator.truediv)},
    }
)

LAYERS: dict[type[nn.Module], Callable[[Any, Step, str], Step]] = {
    nn.Linear: lambda module, step, place: _linear(place, step, module.weight, module.bias),
    nn.BatchNorm1d: _batch_norm,
    nn.ReLU: lambda _, step, place: _activation("relu", place, step),
    nn.Tanh: lambda _, step, place: _activation("tanh", place, step),
    nn.Sigmoid: lambda _, step, place: _activation("sigmoid", place, step),
    nn.LeakyReLU: lambda module, step, place: _leaky_relu(place, step, module.negative_slope),
    nn.Softmax: lambda module, step, place: _softmax(False, place, step, module.dim),
    nn.LogSoftmax: lambda module, step, place: _softmax(True, place, step, module.dim),
    nn.Flatten: lambda module, step, place: _flatten(place, step, module.start_dim, module.end_dim),
    **dict.fromkeys((nn.Identity, *DROPOUTS), lambda _, step, place: step),
}
