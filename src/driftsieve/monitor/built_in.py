"""The built-in model: it learns from trusted rows only, and predicts with frozen versions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftsieve.compiled import lean_kernel
from driftsieve.learners.averaged import AveragedNetwork
from driftsieve.learners.network import HIDDEN, Classes, Floats, Network
from driftsieve.monitor.output import ModelVersion

_AVERAGING_SHARE = 0.1
_LONGER_PER_NOISE = 12


@dataclass
class InputRange:
    """The least and greatest value of each input. It defines the [0, 1] scale of epsilon*."""

    low: Floats
    high: Floats

    def including(self, points: Floats) -> "InputRange":
        low, high = points[0].copy(), points[0].copy()
        shared = min(len(low), len(self.low))
        low[:shared], high[:shared] = self.low[:shared], self.high[:shared]
        _widen(low, high, np.ascontiguousarray(points))
        return InputRange(low, high)

    @property
    def span(self) -> Floats:
        return np.where(self.high > self.low, self.high - self.low, np.float32(1))


@lean_kernel
def _widen(low: Floats, high: Floats, points: Floats) -> None:
    """Many times as fast as numpy, which is slow to reduce along the rows of a narrow table."""
    for row in range(len(points)):
        for column in range(len(low)):
            value = points[row, column]
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]


@dataclass
class Version:
    """A frozen network, with the range of the inputs up to the time of its freezing."""

    number: int
    network: Network
    input_range: InputRange

    def to_unit_scale(self, points: Floats) -> Floats:
        return (points[:, : self.network.inputs] - self.input_range.low) / self.input_range.span

    def on_unit_scale(self) -> ModelVersion:
        """The same function, of inputs that went through `to_unit_scale`."""
        bias, weights = self.network.first[0], self.network.first[1:]
        shift = (weights * self.input_range.low[:, None]).sum(axis=0, dtype=np.float64)
        hidden = (weights.T * self.input_range.span, (bias + shift).astype(np.float32))
        second = self.network.second
        return ModelVersion(self.number, (hidden, (second[:, :HIDDEN], second[:, HIDDEN])))


@dataclass
class BuiltInModel:
    learner: AveragedNetwork
    published: Version
    learned_until: int = 0

    @classmethod
    def untrained(cls, inputs: int) -> Self:
        network = Network.random(inputs)
        no_range = InputRange(np.zeros(0, np.float32), np.zeros(0, np.float32))
        return cls(AveragedNetwork.starting_from(network), Version(0, network, no_range))

    def learn(self, points: Floats, labels: Classes, noise: float = 0.0) -> None:
        self.learner.learn(
            points, labels, _AVERAGING_SHARE / (1 + _LONGER_PER_NOISE * noise), noise
        )

    def adopt(self, learner: AveragedNetwork, position: int) -> None:
        """Carry on from a challenger that has learned the rows before `position`."""
        self.learner, self.learned_until = learner, position

    def publish(self, recent_points: Floats) -> None:
        """Freeze the next version, and widen the input range to hold `recent_points`."""
        network = self.learner.average.copy()
        input_range = self.published.input_range.including(recent_points[:, : network.inputs])
        self.published = Version(self.published.number + 1, network, input_range)
