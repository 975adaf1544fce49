"""A random decision tree."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.streams.concepts.base import Concept, Labels, Points
from driftsieve.streams.drawing import descend


@dataclass(frozen=True)
class RandomTree(Concept):
    """A random binary decision tree over five numeric and five nominal features.

    A numeric node tests a threshold; a nominal node tests membership of a set of categories.
    Nodes are stored level by level, so the children of node `n` are `2n + 1` and `2n + 2`.
    """

    NUMERIC: ClassVar = 5
    CATEGORIES: ClassVar = 5
    DEPTH: ClassVar = 5
    features: Labels
    thresholds: Points
    members: NDArray[np.bool_]
    leaves: Labels
    classes: int = 2
    nominal_features: int = 5
    invader: "RandomTree | None" = None
    """In an incremental drift, the tree that labels the points whose first feature is low."""
    frontier: float = 0.0

    @classmethod
    def random(cls, rng: Generator, classes: int = 2) -> Self:
        nodes = 2**cls.DEPTH - 1
        return cls(
            features=rng.integers(cls.NUMERIC + cls.nominal_features, size=nodes),
            thresholds=rng.uniform(0.2, 0.8, nodes),
            members=rng.permuted(np.tile(np.arange(cls.CATEGORIES) < 2, (nodes, 1)), axis=1),
            leaves=rng.permutation(nodes + 1) % classes,
            classes=classes,
        )

    def draw(self, rng: Generator, rows: int) -> tuple[Points, Labels]:
        points = rng.random((self.NUMERIC + self.nominal_features, rows)).T
        nominal = points[:, self.NUMERIC :]
        nominal *= self.CATEGORIES
        np.floor(nominal, out=nominal)
        return points, self.label(points)

    def label(self, points: Points) -> Labels:
        if points.shape[1] <= self.features.max():
            raise InputError(f"the tree tests more than the {points.shape[1]} features given")
        tests = self.features, self.thresholds, self.members
        node = descend(np.ascontiguousarray(points.T), *tests, self.NUMERIC, self.DEPTH)
        labels: Labels = self.leaves[node - len(self.features)]
        if self.invader is None:
            return labels
        return np.where(points[:, 0] < self.frontier, self.invader.label(points), labels)

    def successor(self, rng: Generator) -> Self:
        return self.random(rng, self.classes)

    def towards(self, other: Self, progress: float) -> Self:
        return replace(self, invader=other, frontier=progress)
