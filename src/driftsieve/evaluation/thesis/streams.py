"""The thesis's streams, row for row, and three with more classes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from river.datasets import synth

from driftsieve.streams.concepts import LED, Concept, Labels, Points, RandomRBF

TRAINING_ROWS = 2000
DRIFT_ROW = 5000
DELAY_ALLOWED = 1000

_SEA_VARIANTS = {8: 0, 9: 1, 7: 2, 9.5: 3}
_SECOND_SEED = 5
"""What the thesis adds to a seed for SEA's second context, and for both of Hyperplane's."""


class Rows(NamedTuple):
    points: Points
    labels: Labels


class Signals(NamedTuple):
    """What the detectors are given for each row."""

    points: Points
    wrong: NDArray[np.bool_]
    epsilon: NDArray[np.float64]
    """0 for a correct row, and NaN for an error that is discarded."""
    time_outs: int
    """Values that the verifier's budget left inexact."""


@dataclass(frozen=True)
class Stream:
    context: Callable[[int, bool, int], Rows]
    """From a seed, whether it is the context after the drift, and a number of rows."""
    widths: tuple[int, ...]
    """Of the network that learns it."""
    first_context: str
    """Streams with the same first context share their training rows, and so their networks."""
    is_scaled: bool = False

    def rows(
        self, seed: int, before: int = DRIFT_ROW, after: int = DELAY_ALLOWED, noise: float = 0.0
    ) -> Rows:
        """`noise` is the share of labels, from the first row on, that become another class."""
        first, second = self.context(seed, False, before), self.context(seed, True, max(after, 1))
        points = np.concatenate([first.points, second.points[:after]])
        labels = np.concatenate([first.labels, second.labels[:after]])
        classes = self.widths[-1]
        flip, other = np.random.default_rng([seed, 1]).random((len(labels), 2)).T
        shift = (flip < noise) * (1 + (other * (classes - 1)).astype(np.int64))
        return Rows(scaled_so_far(points) if self.is_scaled else points, (labels + shift) % classes)


def scaled_so_far(points: Points) -> Points:
    """River's `MinMaxScaler`: each row within the range of the rows up to and including it."""
    low, high = np.minimum.accumulate(points), np.maximum.accumulate(points)
    return (points - low) / np.where(high > low, high - low, 1)


def _take(generator: Any, rows: int) -> Rows:
    features, labels = zip(*generator.take(rows), strict=True)
    return Rows(np.array([list(row.values()) for row in features]), np.array(labels, np.int64))


def _sea(thresholds: tuple[float, float], seed: int, drifted: bool, rows: int) -> Rows:
    variant = _SEA_VARIANTS[thresholds[drifted]]
    return _take(synth.SEA(variant, seed=seed + _SECOND_SEED * drifted), rows)


def _hyperplane(seed: int, drifted: bool, rows: int) -> Rows:
    # One seed serves both contexts, so the second replays the first's points as the plane turns.
    settings = {"mag_change": 0.001 * drifted, "sigma": 0, "noise_percentage": 0}
    return _take(synth.Hyperplane(seed + _SECOND_SEED, **settings), rows)  # type: ignore[arg-type]


def _banded_sea(seed: int, drifted: bool, rows: int) -> Rows:
    """Four classes, of which the middle border moves as in SEA 8 to 9."""
    points, _ = _sea((8, 9), seed, drifted, rows)
    return Rows(points, np.digitize(points[:, 0] + points[:, 1], [5, 8 + drifted, 12]))


def _part_way(
    make: Callable[..., Concept], way: float, seed: int, drifted: bool, rows: int
) -> Rows:
    rng = np.random.default_rng([seed, 2])
    concept = make(rng)
    concept = concept.towards(concept.successor(rng), way * drifted)
    return Rows(*concept.draw(np.random.default_rng([seed, 3, drifted]), rows))


def _two_halves(seed: int, drifted: bool, rows: int) -> Rows:
    points = np.random.default_rng([seed, 3, drifted]).random((rows, 2))
    return Rows(points, (points[:, 1] > (0.53 if drifted else 0.5)).astype(np.int64))


BINARY = {
    f"SEA {old} to {new}": Stream(partial(_sea, (old, new)), (3, 2, 2), f"SEA {old}", True)
    for old, new in ((8, 9), (8, 7), (8, 9.5), (9, 7), (9, 9.5), (7, 9.5))
} | {"Hyperplane": Stream(_hyperplane, (10, 8, 4, 2), "Hyperplane")}

_clusters = partial(RandomRBF.random, classes=5, clusters=10)
MULTI_CLASS = {
    "SEA, 4 classes": Stream(_banded_sea, (3, 4, 4), "SEA, 4 classes", True),
    "RBF, 5 classes": Stream(partial(_part_way, _clusters, 0.4), (10, 12, 5), "RBF, 5 classes"),
    "LED, 10 classes": Stream(
        partial(_part_way, LED.random, 1 / 7), (24, 8, 10), "LED, 10 classes"
    ),
}
STREAMS = BINARY | MULTI_CLASS

TWO_HALVES = Stream(_two_halves, (2, 2, 2), "Two halves")
"""The example of the thesis's section 4.1: a level border that moves from 0.5 to 0.53."""
