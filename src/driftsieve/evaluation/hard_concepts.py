"""Concepts that test what the classic generators do not: rarity, scale, and real data."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from driftsieve.learners.network import Network
from driftsieve.streams.concepts import Concept, Hyperplane, Labels, Points

_FEATURES = 10
_NORMAL_99TH_PERCENTILE = 2.3


class _SuddenOnly(Concept):
    def towards(self, other: Self, progress: float) -> Self:
        return other if progress >= 0.5 else self


@dataclass(frozen=True)
class RareClass(Hyperplane):
    """A plane far from the centre, so that one class has about 1% of the rows."""

    depth: float = _NORMAL_99TH_PERCENTILE

    def label(self, points: Points) -> Labels:
        deviation = np.linalg.norm(self.weights) / np.sqrt(12)
        return np.asarray((points - 0.5) @ self.weights > self.depth * deviation, np.int64)

    def successor(self, rng: Generator) -> Self:
        return replace(self, weights=rng.uniform(-1, 1, len(self.weights)))

    def rival(self, rng: Generator) -> Self:
        return replace(self.successor(rng), depth=0.0)


@dataclass(frozen=True)
class Rescaled(_SuddenOnly):
    """A hyperplane in units up to 10^12 apart. `jumps` features change theirs at a drift."""

    plane: Hyperplane
    scales: Points
    offsets: Points
    jumps: int = 0
    classes: int = 2

    @classmethod
    def random(cls, rng: Generator, jumps: int = 0) -> Self:
        scales = 10 ** rng.uniform(-6, 6, _FEATURES)
        return cls(Hyperplane.random(rng), scales, scales * rng.normal(0, 1000, _FEATURES), jumps)

    def draw(self, rng: Generator, rows: int) -> tuple[Points, Labels]:
        points, labels = self.plane.draw(rng, rows)
        return points * self.scales + self.offsets, labels

    def label(self, points: Points) -> Labels:
        return self.plane.label((points - self.offsets) / self.scales)

    def successor(self, rng: Generator) -> Self:
        if not self.jumps:
            return replace(self, plane=self.plane.successor(rng))
        # The rule stays, but its weightiest features change their units a hundredfold or more.
        factors, chosen = np.ones(_FEATURES), np.argsort(self.plane.weights)[-self.jumps :]
        factors[chosen] = 10 ** (rng.choice([-1, 1], self.jumps) * rng.uniform(2, 3, self.jumps))
        return replace(self, scales=self.scales * factors, offsets=self.offsets * factors)

    def rival(self, rng: Generator) -> Self:
        return replace(self, plane=self.plane.rival(rng))


@dataclass(frozen=True)
class MovedInputs(_SuddenOnly):
    """One rule throughout. Only the part of the cube that the rows come from changes."""

    plane: Hyperplane
    skews: Points
    classes: int = 2

    @classmethod
    def random(cls, rng: Generator) -> Self:
        return cls(Hyperplane.random(rng), np.ones(_FEATURES))

    def draw(self, rng: Generator, rows: int) -> tuple[Points, Labels]:
        points = rng.random((rows, _FEATURES)) ** self.skews
        return points, self.label(points)

    def label(self, points: Points) -> Labels:
        return self.plane.label(points)

    def successor(self, rng: Generator) -> Self:
        return replace(self, skews=2 ** rng.uniform(-1.5, 1.5, _FEATURES))

    def rival(self, rng: Generator) -> Self:
        return replace(self, plane=self.plane.rival(rng))


@dataclass(frozen=True)
class Shuffled(_SuddenOnly):
    """Rows drawn at random from a real data set. A drift permutes its classes or its features."""

    points: Points
    labels: Labels
    oracle: Network
    """Stands in for the unknown true rule, to tell which altered rows became wrong."""
    order: Labels
    rotation: int
    permutes_features: bool
    classes: int = 2

    @classmethod
    def random(cls, rng: Generator) -> Self:
        raise NotImplementedError("a shuffled concept comes from data: use `of`")

    @classmethod
    def of(cls, points: Points, labels: Labels, permutes_features: bool) -> Self:
        points = (points - points.mean(axis=0)) / points.std(axis=0)
        rows, oracle = (
            np.random.default_rng(0).permutation(len(points)),
            Network.random(points.shape[1]),
        )
        for rate in (0.03, 0.01, 0.003):
            oracle.learn(points[rows].astype(np.float32), labels[rows], rate)
        order, classes = np.arange(points.shape[1]), int(labels.max()) + 1
        return cls(points, labels, oracle, order, 0, permutes_features, classes)

    def draw(self, rng: Generator, rows: int) -> tuple[Points, Labels]:
        chosen = rng.integers(len(self.points), size=rows)
        return self.points[chosen][:, self.order], (
            self.labels[chosen] + self.rotation
        ) % self.classes

    def label(self, points: Points) -> Labels:
        original = np.ascontiguousarray(points[:, np.argsort(self.order)], np.float32)
        return (self.oracle.predict(original) + self.rotation) % self.classes

    def successor(self, rng: Generator) -> Self:
        if self.permutes_features:
            return replace(self, order=np.roll(self.order, rng.integers(1, len(self.order))))
        return self.rival(rng)

    def rival(self, rng: Generator) -> Self:
        return replace(self, rotation=self.rotation + int(rng.integers(1, self.classes)))
