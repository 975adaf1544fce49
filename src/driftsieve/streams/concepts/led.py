"""A noisy display of digits."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.random import Generator

from driftsieve.streams.concepts.base import Concept, Labels, Points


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
