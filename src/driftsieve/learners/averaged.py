"""A network that learns with long steps and answers with the average of its recent weights."""

from dataclasses import dataclass
from typing import Self

from driftsieve.learners.network import Classes, Floats, Network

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
        self.stepping.learn(points, labels, _RATE / (1 + _SLOWER_PER_NOISE * noise), noise)
        self.average.follow(self.stepping, share)
