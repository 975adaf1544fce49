"""The values in an ONNX graph that are the same for every row: weights and shapes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.networks.graph import check_size
from driftsieve.networks.steps import MAX_WIDTH, Step

_REARRANGING = ("Constant", "Identity", "Cast", "CastLike", "Transpose")
_RESHAPING = ("Reshape", "Squeeze", "Unsqueeze")
# These can give more numbers than they take, so they take few.
_ON_ROWS = ("Add", "Sub", "Mul", "Div", "Neg", "Abs", "Exp", "Sqrt", "Reciprocal", "Max", "Pow")
_ON_SHAPES = ("Shape", "Gather", "Slice", "Concat")
_LONGEST_SHAPE = 64


class Constants:
    """Holds the initializers, and works out what exporters leave to be computed from them."""

    def __init__(self, stored: dict[str, NDArray[Any]], opsets: dict[str, int]) -> None:
        self.values, self._opsets = stored, opsets
        self._computed = 0
        self._sizes: set[str] = set()
        """Values that come from the shape of a batch, and so are constant only for one batch."""

    def operand(self, name: str, node: onnx.NodeProto, place: str) -> NDArray[Any] | None:
        """A constant that `node` applies to the rows, or None for an input that is left out."""
        if name in self._sizes and node.op_type != "Reshape":
            raise InputError(f"{place} computes with the shape of a batch, which is not supported")
        return self._value(name) if name else None

    def compute(self, node: onnx.NodeProto, results: Mapping[str, Step], place: str) -> None:
        # Slow to import, and most files have no such node.
        from onnx.reference import ReferenceEvaluator

        inputs = {
            name: np.broadcast_to(0.0, results[name].shape)
            if name in results
            else self._value(name)
            for name in filter(None, node.input)
        }
        if not _is_small(node, [inputs[name] for name in filter(None, node.input)]):
            raise InputError(f"{place} computes weights in a way that is not supported")
        try:
            with np.errstate(all="ignore"):
                outputs = ReferenceEvaluator(node, opsets=self._opsets).run(None, inputs)
        except RuntimeError as error:
            raise ValueError(error) from None
        value = self.values[node.output[0]] = np.asarray(next(iter(outputs)))
        self._computed += value.size
        check_size(self._computed)
        if node.op_type == "Shape" or self._sizes.intersection(node.input):
            self._sizes.add(node.output[0])

    def _value(self, name: str) -> NDArray[Any]:
        if name not in self.values:
            raise ValueError(f"it takes {name!r}, which no supported node before it gives")
        return self.values[name]


def _is_small(node: onnx.NodeProto, inputs: list[NDArray[Any]]) -> bool:
    if node.op_type in _ON_ROWS:
        return np.broadcast(*inputs).size <= MAX_WIDTH
    if node.op_type in _ON_SHAPES:
        return node.op_type == "Shape" or sum(value.size for value in inputs) <= _LONGEST_SHAPE
    is_sparse = any(item.name == "sparse_value" for item in node.attribute)
    return node.op_type in _REARRANGING + _RESHAPING and not is_sparse
