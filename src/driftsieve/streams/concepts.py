"""The classic synthetic concepts, each a seeded and vectorised source of labelled rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.streams.drawing import choose, descend, scatter

Points = NDArray[np.float64]
Labels = NDArray[np.int64]


class Concept(ABC):
    """One fixed relation between features and labels."""

    classes: int
    nominal_features: int = 0
    """How many of the last features are category numbers, 0 to 9, rather than measurements."""

    @classmethod
    @abstractmethod
    def random(cls, rng: Generator) -> Self:
        """A concept of this family, in its usual size."""

    @abstractmethod
    def draw(self, rng: Generator, rows: int) -> tuple[Points, Labels]:
        """Independent labelled rows."""

    @abstractmethod
    def label(self, points: Points) -> Labels:
        """The likeliest class of each point; among clusters, that of the nearest centre."""

    @abstractmethod
    def successor(self, rng: Generator) -> Self:
        """Another concept of the same size, which the world drifts to."""

    @abstractmethod
    def towards(self, other: Self, progress: float) -> Self:
        """The concept that lies `progress` (0 to 1) of the way to a successor."""

    def rival(self, rng: Generator) -> Self:
        """A concept of the same size that an attacker might make up."""
        return self.successor(rng)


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


@dataclass(frozen=True)
class LED(Concept):
    """The digit on a noisy seven-segment display, among 17 idle lamps (Breiman et al.).

    Concepts differ in which features show the segments.
    """

    LAMPS: ClassVar = 24
    FAULT_RATE: ClassVar = 0.1
    DIGITS: ClassVar = np.array(
        [
            [segment in lit for segment in "abcdefg"]
            for lit in "abcdef bc abdeg abcdg bcfg acdfg acdefg abc abcdefg abcdfg".split()  # noqa: SIM905
        ]
    )
    wiring: Labels
    """The feature that shows each lamp; the first seven lamps are the segments."""
    classes: int = 10

    @classmethod
    def random(cls, rng: Generator) -> Self:
        return cls(rng.permutation(cls.LAMPS))

    def draw(self, rng: Generator, rows: int) -> tuple[Points, Labels]:
        digits = rng.integers(self.classes, size=rows)
        lamps = rng.integers(2, size=(self.LAMPS, rows), dtype=np.bool_)
        lamps[self.wiring[:7]] = self.DIGITS.T.take(digits, axis=1) ^ (
            rng.random((7, rows)) < self.FAULT_RATE
        )
        return lamps.astype(np.float64).T, digits

    def label(self, points: Points) -> Labels:
        agreement = (2 * points[:, self.wiring[:7]] - 1) @ (2.0 * self.DIGITS.T - 1)
        return np.asarray(agreement.argmax(axis=1))

    def successor(self, rng: Generator) -> Self:
        return self.random(rng)

    def towards(self, other: Self, progress: float) -> Self:
        wiring = self.wiring.copy()
        for segment in range(round(7 * progress)):
            wiring[wiring == other.wiring[segment]] = wiring[segment]
            wiring[segment] = other.wiring[segment]
        return replace(self, wiring=wiring)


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


FAMILIES: dict[str, type[Concept]] = {
    "sea": SEA,
    "hyperplane": Hyperplane,
    "led": LED,
    "rbf": RandomRBF,
    "tree": RandomTree,
}
