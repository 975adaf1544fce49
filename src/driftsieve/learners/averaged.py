"""A network that learns with long steps and answers with the average of its recent weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftsieve.compiled import kernel
from driftsieve.learners.network import Classes, Floats, Network, blend, descend
from driftsieve.streams.classes import count_classes

_RATE = 0.03
_SLOWER_PER_NOISE = 3


@dataclass
class AveragedNetwork:
    """Averaging takes out the jitter of row-by-row descent, which label noise makes worse."""

    stepping: Network
    average: Network

    @classmethod
    def starting_from(cls, network: Network) -> Self:
        return cls(network.copy(), network.copy())

    def learn(self, points: Floats, labels: Classes, share: float, noise: float) -> None:
        """Train on a mini-batch, and move the average `share` of the way to the result.

        `noise` is the share of labels that are taken to be random.
        """
        stepping, average, rate = (
            self.stepping,
            self.average,
            _RATE / (1 + _SLOWER_PER_NOISE * noise),
        )
        weights = stepping.first, stepping.second, average.first, average.second
        if not _learn_if_room(*weights, points, labels, rate, noise, share):
            stepping.learn(points, labels, rate, noise)
            average.follow(stepping, share)


@kernel
def _learn_if_room(
    first: Floats,
    second: Floats,
    average_first: Floats,
    average_second: Floats,
    points: Floats,
    labels: Classes,
    rate: float,
    noise: float,
    share: float,
) -> bool:
    """One call for the usual case, in which neither network has to grow."""
    are_alike = first.shape == average_first.shape and second.shape == average_second.shape
    if not are_alike or points.shape[1] >= len(first) or count_classes(labels) > len(second):
        return False
    classes, shortfalls = np.empty(len(points), np.int64), np.empty(len(points), np.float32)
    descend(first, second, points, labels, rate, noise, classes, shortfalls)
    blend(average_first, first, share)
    blend(average_second, second, share)
    return True
