"""A plane that turns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from driftsieve.streams.concepts.base import Concept, Labels, Points


@dataclass(frozen=True)
class Hyperplane(Concept):
    """The side of a plane through the centre of the unit cube (Hulten, Spencer and Domingos)."""

    weights: Points
    classes: int = 2

    @classmethod
    def random(cls, rng: Generator, features: int = 10) -> Self:
        return cls(rng.random(features))

    def draw(self, rng: Generator, rows: int) -> tuple[Points, Labels]:
        points = rng.random((len(self.weights), rows)).T
        return points, self.label(points)

    def label(self, points: Points) -> Labels:
        return np.asarray(points @ self.weights > self.weights.sum() / 2, np.int64)

    def successor(self, rng: Generator) -> Self:
        return self.random(rng, len(self.weights))

    def towards(self, other: Self, progress: float) -> Self:
        return replace(self, weights=self.weights + progress * (other.weights - self.weights))

    def rival(self, rng: Generator) -> Self:
        return replace(self, weights=rng.uniform(-1, 1, len(self.weights)))
