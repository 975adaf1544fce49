"""A network as affine layers with a ReLU between each two."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.networks.graph import Graph, check_size
from driftsieve.networks.ranges import Ranges
from driftsieve.networks.steps import Numbers, Points, Step

Layer = tuple[Numbers, Numbers]
"""A weight, outputs by inputs, and a bias."""


@dataclass(frozen=True, eq=False)
class Chain:
    """Float64 layers that end in one logit a class. A single logit `z` has become `(0, z)`."""

    layers: tuple[Layer, ...]
    labels: tuple[str, ...] | None = None
    """The classes as the file names them, in the order of the logits."""

    def __post_init__(self) -> None:
        if not all(np.isfinite(array).all() for layer in self.layers for array in layer):
            raise InputError("the network's weights overflow when its steps are merged")

    @property
    def inputs(self) -> int:
        return int(self.layers[0][0].shape[1])

    @property
    def classes(self) -> int:
        return len(self.layers[-1][1])

    def logits(self, points: Points) -> Numbers:
        for weight, bias in self.layers[:-1]:
            points = np.maximum(points @ weight.T + bias, 0)
        weight, bias = self.layers[-1]
        return points @ weight.T + bias

    def predict(self, points: Points) -> NDArray[np.intp]:
        """The number of each row's class."""
        return np.asarray(self.logits(points).argmax(axis=1))

    @np.errstate(all="ignore")
    def on_unit_box(self, ranges: Ranges) -> "Chain":
        """The same network for the inputs that `ranges.to_unit` gives."""
        ranges.check_count(self.inputs)
        first = _after((ranges.span, ranges.low), *self.layers[0])
        return replace(self, layers=(first, *self.layers[1:]))


@np.errstate(all="ignore")
def chain_of(graph: Graph) -> Chain:
    """Merge all that lies between two ReLUs into one layer. Any other graph is refused."""
    _check_is_chain(graph.steps)
    layers: list[Layer] = []
    # Until a matrix joins it, the open layer's weight is only a diagonal.
    layer = np.ones(graph.inputs), np.zeros(graph.inputs)
    weights = 0
    for step in graph.steps[1:]:
        if step.kind != "relu":
            check_size(weights + step.width * layer[0].shape[-1] * (step.kind == "affine"))
            layer = _after(layer, step.weight, step.bias)
        elif step.sources[0].kind != "relu":
            layers.append(_dense(layer, weights))
            weights += layers[-1][0].size
            layer = np.ones(step.width), np.zeros(step.width)
    return Chain((*layers, with_two_logits(_dense(layer, weights))), graph.labels)


def with_two_logits(last: Layer) -> Layer:
    """A last layer with one logit a class, where it had a single one whose sign is the class."""
    weight, bias = last
    if len(bias) > 1:
        return last
    return np.vstack([np.zeros_like(weight), weight]), np.append(0.0, bias)


def _check_is_chain(steps: tuple[Step, ...]) -> None:
    for step in steps[1:]:
        if step.kind not in ("affine", "scale", "relu"):
            raise InputError(
                f"{step.place} does not fit a chain of linear layers and ReLUs; "
                "only the auto_lirpa engine takes it"
            )


def _after(inner: Layer, weight: Numbers, bias: Numbers) -> Layer:
    """One affine map after another. A weight with one axis is a diagonal."""
    inner_weight, inner_bias = inner
    if weight.ndim == 1:
        return (inner_weight.T * weight).T, weight * inner_bias + bias
    merged = weight * inner_weight if inner_weight.ndim == 1 else weight @ inner_weight
    return merged, weight @ inner_bias + bias


def _dense(layer: Layer, earlier_weights: int) -> Layer:
    weight, bias = layer
    check_size(earlier_weights + len(bias) * weight.shape[-1])
    return np.diag(weight) if weight.ndim == 1 else np.ascontiguousarray(weight), bias
