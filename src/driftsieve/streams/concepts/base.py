"""What every concept can do."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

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
