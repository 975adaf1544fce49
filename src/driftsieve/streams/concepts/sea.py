"""The SEA concepts."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.random import Generator

from driftsieve.streams.concepts.base import Concept, Labels, Points


@dataclass(frozen=True)
class SEA(Concept):
    """Whether the first two of three features in [0, 10] exceed a threshold (Street and Kim).

    With more than two classes, they are bands of that sum, `BAND` wide, around the threshold.
    """

    THRESHOLDS: ClassVar = (8.0, 9.0, 7.0, 9.5)
    BAND: ClassVar = 4.0
    threshold: float
    classes: int = 2

    @classmethod
    def random(cls, rng: Generator) -> Self:
        return cls(rng.choice(cls.THRESHOLDS))

    def draw(self, rng: Generator, rows: int) -> tuple[Points, Labels]:
        points = rng.random((3, rows)).T * 10
        return points, self.label(points)

    def label(self, points: Points) -> Labels:
        edges = self.threshold + self.BAND * (np.arange(1, self.classes) - self.classes / 2)
        beyond = points[:, 0] + points[:, 1] > edges[:, None]
        return np.asarray(beyond.sum(axis=0, dtype=np.int64))

    def successor(self, rng: Generator) -> Self:
        known = self.threshold in self.THRESHOLDS
        following = (
            (self.THRESHOLDS.index(self.threshold) + 1) % len(self.THRESHOLDS) if known else 0
        )
        return replace(self, threshold=self.THRESHOLDS[following])

    def towards(self, other: Self, progress: float) -> Self:
        shift = progress * (other.threshold - self.threshold)
        return replace(self, threshold=self.threshold + shift)

    def rival(self, rng: Generator) -> Self:
        return replace(self, threshold=rng.uniform(2, 18))
