"""Clusters that move."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from driftsieve.streams.concepts.base import Concept, Labels, Points
from driftsieve.streams.drawing import choose, scatter


@dataclass(frozen=True)
class RandomRBF(Concept):
    """Clusters of one class each, which move to new centres in a drift (Bifet et al.)."""

    centres: Points
    spreads: Points
    shares: Points
    labels: Labels
    classes: int = 2

    @classmethod
    def random(
        cls, rng: Generator, features: int = 10, classes: int = 2, clusters: int = 50
    ) -> Self:
        weights = rng.random(clusters)
        return cls(
            centres=rng.random((clusters, features)),
            spreads=rng.random(clusters),
            shares=weights / weights.sum(),
            labels=np.arange(clusters) % classes,
            classes=classes,
        )

    def draw(self, rng: Generator, rows: int) -> tuple[Points, Labels]:
        cumulative = self.shares.cumsum()
        cluster = choose(cumulative / cumulative[-1], rng.random(rows))
        direction = rng.random((rows, self.centres.shape[1]))
        direction *= 2
        direction -= 1
        lengths = np.sqrt(np.square(direction).sum(axis=1))
        reach = rng.standard_normal(rows) * self.spreads[cluster] / lengths
        return scatter(self.centres, cluster, direction, reach).T, self.labels[cluster]

    def label(self, points: Points) -> Labels:
        closeness = 2 * points @ self.centres.T - (self.centres**2).sum(axis=1)
        return np.asarray(self.labels[closeness.argmax(axis=1)])

    def successor(self, rng: Generator) -> Self:
        return replace(self, centres=rng.random(self.centres.shape))

    def towards(self, other: Self, progress: float) -> Self:
        return replace(self, centres=self.centres + progress * (other.centres - self.centres))
