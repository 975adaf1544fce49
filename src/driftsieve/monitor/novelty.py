"""Whether records come in order, and the short visits of another kind that such streams have."""

from dataclasses import dataclass

import numpy as np

from driftsieve.compiled import kernel, lean_kernel
from driftsieve.learners.network import Classes, Floats
from driftsieve.monitor.blocks import Flags, Stretch
from driftsieve.monitor.signals import guessing_error

_IN_ORDER = 0.75
_UNFAMILIAR = 2.5
_UNUSUAL = 0.9
_ONE_CLASS = 0.9


@dataclass
class Streak:
    """The most records in a row that have had one label."""

    longest: int = 0
    label: int = -1
    current: int = 0

    def learn(self, labels: Classes) -> None:
        self.longest, self.label, self.current = _streak(
            labels, self.longest, self.label, self.current
        )


@lean_kernel
def _streak(labels: Classes, longest: int, latest: int, current: int) -> tuple[int, int, int]:
    for label in labels:
        current = current + 1 if label == latest else 1
        longest, latest = max(longest, current), label
    return longest, latest, current


def comes_in_order(points: Floats, labels: Classes) -> bool:
    """Whether a record resembles the one before it, in its features or in its label."""
    changes = np.count_nonzero(labels[1:] != labels[:-1])
    by_chance = len(labels) * guessing_error(labels)
    # The margin keeps a few rows of a rare class from deciding.
    return _features_in_order(points) or bool(changes + 10 < _IN_ORDER * by_chance)


def is_natural_visit(held: Stretch, inside: Flags, spoilt: Flags) -> bool:
    """Whether a run brought unfamiliar records to a stream whose records come in runs anyway.

    Network traffic does this all day. There, only wrong labels on familiar records show malice.
    """
    if held.blocks[-1].testimony is None:
        return False
    points = held.points.astype(np.float64)
    shift = np.abs(points[spoilt].mean(axis=0) - points[~inside].mean(axis=0)).max(initial=0)
    if is_one_class(held.labels[spoilt]):
        return bool(shift > _UNUSUAL)
    return bool(shift > _UNFAMILIAR) and comes_in_order(held.points[inside], held.labels[inside])


def is_one_class(labels: Classes) -> bool:
    return bool(np.bincount(labels).max() >= _ONE_CLASS * len(labels))


@kernel
def _features_in_order(points: Floats) -> bool:
    """Von Neumann's ratio is 1 for independent records, and less where neighbours are alike."""
    rows, width = points.shape
    steps, totals, squares = np.zeros(width), np.zeros(width), np.zeros(width)
    for row in range(1, rows):
        for column in range(width):
            value = np.float64(points[row, column])
            # From the first row, so that a constant column has no variance at all.
            offset = value - points[0, column]
            steps[column] += (value - points[row - 1, column]) ** 2
            totals[column] += offset
            squares[column] += offset**2
    step_variance = variance = 0.0
    for column in range(width):
        step_variance += steps[column] / (rows - 1) / 2
        variance += squares[column] / rows - (totals[column] / rows) ** 2
    return step_variance <= _IN_ORDER * variance
