"""Trains many small ReLU networks side by side, with the arithmetic of torch's optimisers.

The thesis's grid search is 30,000 trainings of networks with 14 or 134 weights, where torch would
spend hours on its own calls. Here each network is one lane of the last axis of every array, so
that the innermost loops are vector instructions.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from driftsieve.compiled import lean_kernel

OPTIMISERS = ("SGD", "RMSprop", "Adam")
MOMENTUM = 0.9

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Layers = list[tuple[Floats, Floats]]

_SGD, _RMSPROP, _ADAM = range(3)
# torch's defaults.
_RMSPROP_DECAY, _ADAM_DECAYS, _GUARD = 0.99, (0.9, 0.999), np.float32(1e-8)
# A dead unit's averages would decay into subnormal numbers, which are a hundred times slower.
_NEGLIGIBLE = np.float32(1e-15)


class _Arrays(NamedTuple):
    """A layer's parameters are its units in turn, each with its weights and then its bias."""

    parameters: Floats
    gradients: Floats
    mean: Floats
    square: Floats
    activations: Floats
    blame: Floats
    """The gradient of the loss at each unit."""


def random_start(widths: Sequence[int], rng: Generator) -> Floats:
    """Parameters drawn as `torch.nn.Linear` draws them."""
    layers = [rng.uniform(-1, 1, (a + 1) * b) / math.sqrt(a) for a, b in pairwise(widths)]
    return np.concatenate(layers).astype(np.float32)


class Cohort:
    """Networks of one shape, each with its own start, optimiser and learning rate."""

    def __init__(
        self,
        widths: Sequence[int],
        starts: Sequence[Floats],
        optimisers: Sequence[str],
        rates: Sequence[float],
        momentum: float = MOMENTUM,
    ) -> None:
        self._widths, self._steps, self._momentum = np.array(widths), 0, momentum
        self._optimisers = np.array([OPTIMISERS.index(name) for name in optimisers])
        self._rates = np.array(rates, np.float32)
        parameters = np.stack(starts, axis=1)
        per_parameter = [np.zeros_like(parameters) for _ in range(3)]
        per_unit = [np.zeros((sum(widths), len(starts)), np.float32) for _ in range(2)]
        self._arrays = _Arrays(parameters, *per_parameter, *per_unit)

    def run_epoch(self, points: Floats, labels: Integers, rows: Integers, batch_size: int) -> None:
        """Lower the cross-entropy on `rows`, which has a column of row numbers for each network."""
        optimisers = self._optimisers, self._rates, self._momentum
        self._steps = _epoch(
            self._arrays, self._widths, points, labels, rows, batch_size, self._steps, *optimisers
        )

    def layers(self, lane: int) -> Layers:
        layers, rest = [], self._arrays.parameters[:, lane]
        for inputs, outputs in pairwise(self._widths):
            units, rest = np.split(rest, [(inputs + 1) * outputs])
            units = units.reshape(outputs, -1)
            layers.append((units[:, :-1].copy(), units[:, -1].copy()))
        return layers


@lean_kernel
def _epoch(
    arrays: _Arrays,
    widths: Integers,
    points: Floats,
    labels: Integers,
    rows: Integers,
    batch_size: int,
    steps: int,
    optimisers: Integers,
    rates: Floats,
    momentum: float,
) -> int:
    for start in range(0, len(rows), batch_size):
        stop = min(start + batch_size, len(rows))
        for row in range(start, stop):
            for feature in range(widths[0]):
                for lane in range(rows.shape[1]):
                    arrays.activations[feature, lane] = points[rows[row, lane], feature]
            _forward(arrays, widths)
            _blame_logits(arrays, widths[-1], labels, rows[row])
            _backward(arrays, widths)
        steps += 1
        _step(arrays, stop - start, steps, optimisers, rates, momentum)
    return steps


@lean_kernel
def _forward(arrays: _Arrays, widths: Integers) -> None:
    parameters, activations = arrays.parameters, arrays.activations
    lanes = parameters.shape[1]
    index = first_input = 0
    for layer in range(1, len(widths)):
        first = first_input + widths[layer - 1]
        for unit in range(first, first + widths[layer]):
            total, bias = activations[unit], parameters[index + widths[layer - 1]]
            for lane in range(lanes):
                total[lane] = bias[lane]
            for source in range(first_input, first):
                weight, signal = parameters[index], activations[source]
                for lane in range(lanes):
                    total[lane] += weight[lane] * signal[lane]
                index += 1
            index += 1
            if layer < len(widths) - 1:
                for lane in range(lanes):
                    total[lane] = total[lane] if total[lane] > 0 else np.float32(0)
        first_input = first


@lean_kernel
def _blame_logits(arrays: _Arrays, classes: int, labels: Integers, rows: Integers) -> None:
    logits, blame = arrays.activations[-classes:], arrays.blame[-classes:]
    for lane in range(len(rows)):
        top, total = logits[0, lane], np.float32(0)
        for unit in range(1, classes):
            top = max(top, logits[unit, lane])
        for unit in range(classes):
            odds = math.exp(logits[unit, lane] - top)
            blame[unit, lane] = odds if odds > _NEGLIGIBLE else 0
            total += blame[unit, lane]
        for unit in range(classes):
            blame[unit, lane] /= total
        blame[labels[rows[lane]], lane] -= 1


@lean_kernel
def _backward(arrays: _Arrays, widths: Integers) -> None:
    """Add one row's gradient, and leave the hidden units' blame at 0 for the next row."""
    index, lanes = arrays.parameters.shape
    stop = len(arrays.blame)
    for layer in range(len(widths) - 1, 0, -1):
        first = stop - widths[layer]
        for unit in range(stop - 1, first - 1, -1):
            blame, output = arrays.blame[unit], arrays.activations[unit]
            if layer < len(widths) - 1:
                for lane in range(lanes):
                    blame[lane] = blame[lane] if output[lane] > 0 else np.float32(0)
            index -= 1
            gradient = arrays.gradients[index]
            for lane in range(lanes):
                gradient[lane] += blame[lane]
            for source in range(first - 1, first - widths[layer - 1] - 1, -1):
                index -= 1
                gradient, signal = arrays.gradients[index], arrays.activations[source]
                for lane in range(lanes):
                    gradient[lane] += blame[lane] * signal[lane]
                if layer > 1:
                    passed, weight = arrays.blame[source], arrays.parameters[index]
                    for lane in range(lanes):
                        passed[lane] += blame[lane] * weight[lane]
            for lane in range(lanes):
                blame[lane] = 0
        stop = first


@lean_kernel
def _step(
    arrays: _Arrays, rows: int, steps: int, optimisers: Integers, rates: Floats, momentum: float
) -> None:
    """All three optimisers step along a running mean, scaled by a running square."""
    mean_scale, square_scale = (
        1 / (1 - _ADAM_DECAYS[0] ** steps),
        1 / (1 - _ADAM_DECAYS[1] ** steps),
    )
    for index in range(len(arrays.parameters)):
        parameter, gradients = arrays.parameters[index], arrays.gradients[index]
        means, squares = arrays.mean[index], arrays.square[index]
        for lane in range(len(rates)):
            gradient, optimiser = gradients[lane] / rows, optimisers[lane]
            if optimiser == _SGD:
                move = mean = momentum * means[lane] + gradient
                square = 0.0
            elif optimiser == _RMSPROP:
                mean = 0.0
                square = _RMSPROP_DECAY * squares[lane] + (1 - _RMSPROP_DECAY) * gradient**2
                move = gradient / (math.sqrt(square) + _GUARD)
            else:
                mean = _ADAM_DECAYS[0] * means[lane] + (1 - _ADAM_DECAYS[0]) * gradient
                square = _ADAM_DECAYS[1] * squares[lane] + (1 - _ADAM_DECAYS[1]) * gradient**2
                move = mean * mean_scale / (math.sqrt(square * square_scale) + _GUARD)
            parameter[lane] -= rates[lane] * move
            gradients[lane] = 0
            means[lane] = mean if abs(mean) > _NEGLIGIBLE else 0
            squares[lane] = square if square > _NEGLIGIBLE**2 else 0
