"""A ReLU network with one hidden layer, trained row by row in a fixed order of arithmetic."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import kernel, step_kernel
from driftsieve.streams.classes import count_classes
from driftsieve.vectors import Vector, at_least, filled, lane, load, part, store, where

HIDDEN = 64
"""A constant, so that a row's whole hidden layer is one vector."""

Floats = NDArray[np.float32]
Classes = NDArray[np.int64]

_LEAST_WEIGHT = 0.2
"""Without it, a network that is confidently wrong would take the truth for noise for ever."""
_RANKED_ROWS = 100
_NEGLIGIBLE = np.float32(1e-3)
_UNSEEN_CLASS_BIAS = -2.0
_TYPICAL_SQUARED_NORM = 16.0


@dataclass
class Opinion:
    """What a network made of some labelled rows before it learned from them.

    A row's doubt is 0 if the label is the prediction. Otherwise it is the share of decoys, wrong
    labels made up for the rows around it, that the network finds more plausible. Labels flipped
    at random are like the decoys, so their doubts are uniform on (0, 1]. Honest errors lie near the
    decision boundary, and their doubts near 0.
    """

    classes: Classes
    doubts: Floats
    errors: int
    contradictions: int
    """Doubts above one half."""
    outrages: int
    """Doubts above three quarters."""

    @property
    def wrong(self) -> NDArray[np.bool_]:
        return self.doubts > 0


@dataclass
class Network:
    """Inputs, `HIDDEN` ReLUs, logits. Columns beyond its inputs are ignored, and absent ones are 0.

    >>> points = np.random.default_rng(0).normal(size=(3000, 2)).astype(np.float32)
    >>> labels = (points[:, 0] * points[:, 1] > 0).astype(np.int64)
    >>> network = Network.random(inputs=2)
    >>> _ = network.learn(points[:2000], labels[:2000], rate=0.02)
    >>> bool(np.mean(network.predict(points[2000:]) == labels[2000:]) > 0.9)
    True
    """

    first: Floats
    """The hidden biases, then a row of weights for each input."""
    second: Floats
    """For each class its weights, then its bias."""

    @classmethod
    def random(cls, inputs: int, seed: int = 0) -> Self:
        """An untrained network. It gains its classes as it meets them."""
        uniform = np.random.default_rng(seed).random((1 + inputs, HIDDEN))
        first = (2 * uniform - 1) * math.sqrt(3 / (1 + inputs))
        return cls(first.astype(np.float32), np.zeros((1, HIDDEN + 1), np.float32))

    @property
    def inputs(self) -> int:
        return len(self.first) - 1

    def copy(self) -> Self:
        return type(self)(self.first.copy(), self.second.copy())

    def predict(self, points: Floats) -> Classes:
        return self.assess(points, np.zeros(len(points), np.int64)).classes

    def assess(self, points: Floats, labels: Classes) -> Opinion:
        return self._run(points, labels, 0.0, 0.0)

    def learn(self, points: Floats, labels: Classes, rate: float, noise: float = 0.0) -> Opinion:
        """Assess each row, then take a gradient step on it. New inputs and classes are added.

        With `noise`, that share of the labels is taken to be random, and doubtful rows count less.
        """
        self._grow(points.shape[1], count_classes(labels))
        return self._run(points, labels, rate, noise)

    def follow(self, other: "Network", share: float) -> None:
        """Move `share` of the way to another network's weights."""
        self._grow(other.inputs, len(other.second))
        blend(self.first, other.first, share)
        blend(self.second, other.second, share)

    def _run(self, points: Floats, labels: Classes, rate: float, noise: float) -> Opinion:
        rows = len(points)
        classes, doubts = np.empty(rows, np.int64), np.empty(rows, np.float32)
        counts = _opine(self.first, self.second, points, labels, rate, noise, classes, doubts)
        return Opinion(classes, doubts, *counts)

    def _grow(self, inputs: int, classes: int) -> None:
        if inputs > self.inputs:
            self.first = np.pad(self.first, ((0, inputs - self.inputs), (0, 0)))
        if classes > (known := len(self.second)):
            self.second = np.pad(self.second, ((0, classes - known), (0, 0)))
            self.second[known:, HIDDEN] = _UNSEEN_CLASS_BIAS


@kernel
def _rank(
    doubts: Floats, decoys: Floats, classes: Classes, labels: Classes
) -> tuple[int, int, int]:
    """Turn each label's shortfall in logits into its rank among the decoys', and count."""
    errors = contradictions = outrages = 0
    for row in range(len(doubts)):
        shortfall, doubts[row] = doubts[row], 0
        if classes[row] != labels[row]:
            around = decoys[row - row % _RANKED_ROWS :][:_RANKED_ROWS]
            below = 0
            for decoy in around:
                below += decoy <= shortfall
            doubts[row] = max(below, 1) / len(around)
            errors += 1
            contradictions += doubts[row] > 0.5
            outrages += doubts[row] > 0.75
    return errors, contradictions, outrages


@kernel
def blend(weights: Floats, target: Floats, share: float) -> None:
    for row in range(target.shape[0]):
        for column in range(target.shape[1]):
            weights[row, column] += np.float32(share) * (target[row, column] - weights[row, column])


@step_kernel
def _total(terms: Vector, start: np.float32) -> np.float32:
    """The sum of `HIDDEN` terms, in a fixed order that adds many at a time."""
    sums = part(terms, 0, 16, 1) + part(terms, 16, 16, 1)
    sums = sums + part(terms, 32, 16, 1) + part(terms, 48, 16, 1)
    pairs = part(sums, 0, 8, 2) + part(sums, 1, 8, 2)
    fours = part(pairs, 0, 4, 2) + part(pairs, 1, 4, 2)
    for index in range(4):
        start += lane(fours, index)
    return start


@kernel
def _opine(
    first: Floats,
    second: Floats,
    points: Floats,
    labels: Classes,
    rate: float,
    noise: float,
    classes: Classes,
    doubts: Floats,
) -> tuple[int, int, int]:
    decoys = descend(first, second, points, labels, rate, noise, classes, doubts)
    return _rank(doubts, decoys, classes, labels)


@kernel
def descend(
    first: Floats,
    second: Floats,
    points: Floats,
    labels: Classes,
    rate: float,
    noise: float,
    classes: Classes,
    shortfalls: Floats,
) -> Floats:
    """Classify every row and, unless `rate` is 0, descend the cross-entropy after each.

    Fills in how far each label's logit falls short of the highest, and returns that of its decoy.
    """
    parked = np.empty((1, HIDDEN), np.float32)
    decoys, width = np.empty(len(points), np.float32), min(len(first) - 1, points.shape[1])
    logits = np.empty(len(second), np.float32)
    zero, others, turn = np.float32(0), max(len(second) - 1, 1), 0
    for row in range(len(points)):
        squared_norm, hidden = zero, load(first, 0, 0, HIDDEN)
        for column in range(width):
            value = points[row, column]
            if value != 0:
                squared_norm += value * value
                hidden += value * load(first, column + 1, 0, HIDDEN)
        hidden = at_least(hidden, zero)

        best, highest = 0, np.float32(-np.inf)
        for label in range(len(second)):
            logit = _total(hidden * load(second, label, 0, HIDDEN), second[label, HIDDEN])
            logits[label] = logit
            best, highest = (label, logit) if logit > highest else (best, highest)
        classes[row] = best
        shortfalls[row] = highest - logits[labels[row]] if labels[row] < len(second) else np.inf
        # The other classes take turns as the decoy. A negative index wraps round to them.
        decoys[row] = highest - logits[best + 1 + turn - len(second)]
        turn = turn + 1 if turn + 1 < others else 0
        if rate == 0:
            continue

        # Left in registers across the calls of `exp`, it would be on the stack in every loop.
        store(parked, 0, 0, hidden)
        odds = zero
        for label in range(len(second)):
            # In double precision, so that maths libraries agree once the result is rounded.
            logits[label] = math.exp(np.float64(logits[label] - highest)) if label != best else 1
            odds += logits[label]
        if 1 - logits[labels[row]] / odds < _NEGLIGIBLE:
            continue
        # Long rows take shorter steps, which keeps wide or outlying inputs from diverging.
        step = np.float32(rate / (0.5 + 0.5 * squared_norm / _TYPICAL_SQUARED_NORM))
        if noise > 0:
            # A label counts by how likely it is to be honest, and a certain one counts in full.
            belief, chance = logits[labels[row]] / odds, noise / others
            step *= np.float32(max(belief * (1 + chance) / (belief + chance), _LEAST_WEIGHT))
        pull, hidden = filled(zero, HIDDEN), load(parked, 0, 0, HIDDEN)
        for label in range(len(second)):
            residual = np.float32(label == labels[row]) - logits[label] / odds
            if abs(residual) < _NEGLIGIBLE / len(second):
                continue
            push, weights = step * residual, load(second, label, 0, HIDDEN)
            pull += push * weights
            store(second, label, 0, weights + push * hidden)
            second[label, HIDDEN] += push
        pull = where(hidden > zero, pull, zero)
        store(first, 0, 0, load(first, 0, 0, HIDDEN) + pull)
        for column in range(width):
            value = points[row, column]
            if value != 0:
                store(first, column + 1, 0, load(first, column + 1, 0, HIDDEN) + value * pull)
    return decoys
