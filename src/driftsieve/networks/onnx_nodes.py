"""What each supported ONNX operator does to the rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper

from driftsieve.errors import InputError
from driftsieve.networks import steps
from driftsieve.networks.steps import Step

_FULL_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)
_LABEL_TYPES = (TensorProto.INT64, TensorProto.INT32, TensorProto.STRING, *_FULL_FLOATS)
_SOFTMAX_ON_LAST_AXIS = 13


@dataclass(frozen=True)
class Call:
    """A node with its inputs, of which at least one depends on the rows."""

    node: NodeProto
    inputs: list[Step | NDArray[Any] | None]
    opset: int
    place: str

    @property
    def rows(self) -> Step:
        """The first input, where all the others are constant."""
        first, *others = self.inputs
        if not isinstance(first, Step) or any(isinstance(other, Step) for other in others):
            raise self.refusal("is supported only with the rows first, and then constants")
        return first

    def constant(self, index: int, default: Any = None) -> Any:
        given = self.inputs[index] if index < len(self.inputs) else None
        return default if given is None else given

    def operand(self, index: int, default: Any = None) -> Any:
        """An input of arithmetic, which on whole numbers would round."""
        value = self.constant(index, default)
        if isinstance(value, np.ndarray) and value.dtype.kind in "iubcOSU":
            raise self.refusal(f"works on {value.dtype}, but only floats are supported")
        return value

    def setting(self, name: str, default: Any = None) -> Any:
        found = (item for item in self.node.attribute if item.name == name)
        return next(map(helper.get_attribute_value, found), default)

    def refusal(self, cause: str) -> InputError:
        return InputError(f"{self.place} {cause}")


def apply(call: Call) -> tuple[Step, ...]:
    """The node's outputs, as far as they are supported."""
    if call.node.op_type not in _OPERATORS:
        raise call.refusal("is not a supported layer")
    made = _OPERATORS[call.node.op_type](call)
    return made if isinstance(made, tuple) else (made,)


def _gemm(call: Call) -> Step:
    if call.setting("transA"):
        raise call.refusal("transposes the rows, which is not supported")
    step, weight = call.rows, call.operand(1)
    step = steps.affine(step, weight if call.setting("transB") else weight.T, None, call.place)
    shift = call.setting("beta", 1.0) * np.asarray(call.operand(2, 0.0), np.float64)
    return steps.scale(step, call.setting("alpha", 1.0), shift, call.place)


def _arithmetic(how: steps.Arithmetic, call: Call) -> Step:
    return steps.arithmetic(how, call.operand(0), call.operand(1), call.place)


def _batch_norm(call: Call) -> Step:
    if call.setting("training_mode") or any(call.node.output[1:]):
        raise call.refusal("is in training mode; export the network in eval mode")
    step, (gain, shift, mean, variance) = call.rows, map(call.operand, range(1, 5))
    variance = np.asarray(variance, np.float64) + call.setting("epsilon", 1e-5)
    return steps.batch_norm(step, gain, shift, mean, variance, call.place)


def _scaler(call: Call) -> Step:
    centred = steps.arithmetic("sub", call.rows, call.setting("offset", 0.0), call.place)
    return steps.arithmetic("mul", centred, call.setting("scale", 1.0), call.place)


def _dropout(call: Call) -> Step:
    step = call.rows
    if call.constant(2, False):
        raise call.refusal("is in training mode; export the network in eval mode")
    return step


def _cast(call: Call) -> Step:
    step, wanted = call.rows, call.setting("to")
    if wanted not in (_LABEL_TYPES if step.origin.kind == "class" else _FULL_FLOATS):
        raise call.refusal(f"rounds to {TensorProto.DataType.Name(wanted)}, which is not supported")
    return step


def _reshape(call: Call) -> Step:
    step, shape = call.rows, call.constant(1).tolist()
    if not call.setting("allowzero"):
        shape = [length or step.shape[axis] for axis, length in enumerate(shape)]
    return replace(steps.reshape(step, shape, call.place), labels=step.labels)


def _flatten(call: Call) -> Step:
    step = call.rows
    return steps.reshape(step, [prod(step.shape[: call.setting("axis", 1)]), -1], call.place)


def _axes(call: Call) -> Any:
    axes = call.constant(1, call.setting("axes"))
    return None if axes is None else np.ravel(axes).tolist()


def _concat(call: Call) -> Step:
    parts = [part for part in call.inputs if isinstance(part, Step)]
    if len(parts) < len(call.inputs):
        raise call.refusal("joins a constant to the rows, which is not supported")
    return steps.concat(parts, call.setting("axis"), call.place)


def _activation(kind: steps.Activation, call: Call) -> Step:
    return steps.activation(call.rows, kind, call.place, call.setting("alpha", 0.01))


def _softmax(call: Call) -> Step:
    axis = call.setting("axis", -1 if call.opset >= _SOFTMAX_ON_LAST_AXIS else 1)
    return steps.softmax(call.rows, axis, call.place, log=call.node.op_type == "LogSoftmax")


def _normalizer(call: Call) -> Step:
    """Dividing chances by their norm keeps their order, which is all that counts of a softmax."""
    if call.rows.origin.kind not in ("softmax", "sigmoid"):
        raise call.refusal("is supported only after a softmax or a sigmoid")
    return steps.softmax(call.rows, -1, call.place)


def _label_lookup(call: Call) -> Step:
    table, index = call.inputs
    if not (
        isinstance(index, Step)
        and index.origin.kind == "class"
        and index.labels is None
        and isinstance(table, np.ndarray)
        and table.ndim == 1
        and table.dtype.kind != "f"
    ):
        raise call.refusal("is supported only to look up the label of the predicted class")
    return replace(index, labels=_spelt(table.tolist()))


def _zip_map(call: Call) -> Step:
    step = call.rows
    labels = _spelt(call.setting("classlabels_strings") or call.setting("classlabels_int64s", ()))
    return replace(steps.reshape(step, step.shape, call.place), labels=labels)


def _linear_classifier(call: Call) -> tuple[Step, Step]:
    labels = _spelt(call.setting("classlabels_strings") or call.setting("classlabels_ints", ()))
    weight = np.reshape(call.setting("coefficients"), (-1, call.rows.width))
    scores = logits = steps.affine(call.rows, weight, call.setting("intercepts"), call.place)
    transform = call.setting("post_transform", b"NONE")
    if transform == b"LOGISTIC":
        scores = steps.activation(logits, "sigmoid", call.place)
    elif transform == b"SOFTMAX":
        scores = steps.softmax(logits, -1, call.place)
    elif transform != b"NONE":
        raise call.refusal(f"ends in {transform.decode()}, which is not supported")
    return replace(steps.argmax(logits, -1, call.place), labels=labels or None), scores


def _spelt(labels: Iterable[object]) -> tuple[str, ...]:
    return tuple(label.decode() if isinstance(label, bytes) else str(label) for label in labels)


_OPERATORS: dict[str, Callable[[Call], Step | tuple[Step, ...]]] = {
    "Gemm": _gemm,
    "MatMul": lambda call: steps.times_matrix(call.rows, call.operand(1), call.place),
    "Add": partial(_arithmetic, "add"),
    "Sub": partial(_arithmetic, "sub"),
    "Mul": partial(_arithmetic, "mul"),
    "Div": partial(_arithmetic, "div"),
    "Neg": lambda call: steps.scale(call.rows, -1.0, 0.0, call.place),
    "BatchNormalization": _batch_norm,
    "Scaler": _scaler,
    "Identity": lambda call: call.rows,
    "Dropout": _dropout,
    "Cast": _cast,
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": lambda call: steps.squeeze(call.rows, _axes(call), call.place),
    "Unsqueeze": lambda call: steps.unsqueeze(call.rows, _axes(call), call.place),
    "Concat": _concat,
    "Relu": partial(_activation, "relu"),
    "LeakyRelu": partial(_activation, "leaky_relu"),
    "Tanh": partial(_activation, "tanh"),
    "Sigmoid": partial(_activation, "sigmoid"),
    "Softmax": _softmax,
    "LogSoftmax": _softmax,
    "Log": lambda call: steps.logarithm(call.rows, call.place),
    "Normalizer": _normalizer,
    "ArgMax": lambda call: steps.argmax(call.rows, call.setting("axis", 0), call.place),
    "ArrayFeatureExtractor": _label_lookup,
    "Gather": _label_lookup,
    "ZipMap": _zip_map,
    "LinearClassifier": _linear_classifier,
}
