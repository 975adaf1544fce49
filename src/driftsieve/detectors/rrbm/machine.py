"""The three-layer machine: its weights, and how they grow with the stream."""

import hashlib
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftsieve.detectors.base import Indices, Values
from driftsieve.detectors.rrbm.balance import weigh_rows
from driftsieve.detectors.rrbm.tables import Floats
from driftsieve.detectors.rrbm.training import score_and_train
from driftsieve.detectors.state import Arrays, record

# `classes` counts those that a whole mini-batch has held. The arrays may have room for more.
_STATE = record(random=np.uint64, batches=np.int64, classes=np.int64, feature_power=np.float64)
_NOISE = record(mean=np.float64, variance=np.float64)

DELTA = 0.005
"""That of Eq. 40."""
_INITIAL_WEIGHT = 0.3


class Machine:
    """A restricted Boltzmann machine over features and a class, trained a mini-batch at a time."""

    _train = staticmethod(score_and_train)

    def __init__(
        self,
        *,
        batch_size: int,
        hidden_units: int,
        learning_rate: float,
        gibbs_steps: int,
        robust_gradient: bool,
        robust_energy: bool,
        seed: int,
        delta: float = DELTA,
        balance_classes: bool = False,
    ) -> None:
        self._batch_size, self._seed, self._is_balanced = batch_size, seed, balance_classes
        reach = math.sqrt(batch_size / math.log(2 / delta)) if robust_gradient else 0.0
        self._settings = learning_rate, gibbs_steps, reach, robust_energy
        self.state = np.zeros(1, _STATE)
        self.state["random"] = seed
        self.weights = np.zeros((0, hidden_units), np.float32)
        self.visible_bias = np.zeros(0, np.float32)
        self.hidden_bias = np.zeros(hidden_units, np.float32)
        self.class_weights = np.zeros((0, hidden_units), np.float32)
        self.class_bias = np.zeros(0, np.float32)
        self.noise = np.zeros(0, _NOISE)
        self.class_counts = np.zeros(0)

    def arrays(self) -> Arrays:
        return {
            "machine": self.state,
            "weights": self.weights,
            "visible_bias": self.visible_bias,
            "hidden_bias": self.hidden_bias,
            "class_weights": self.class_weights,
            "class_bias": self.class_bias,
            "noise": self.noise,
        } | ({"class_counts": self.class_counts} if self._is_balanced else {})

    def grow_features(self, width: int) -> None:
        """Add visible units. Later ones start at 0, as if their columns had always been 0."""
        first = not len(self.weights)
        self.weights = extended(self.weights, width)
        self.visible_bias = extended(self.visible_bias, width)
        self.noise = extended(self.noise, width)
        if first:
            self.weights[:] = self._random("features", self.weights.shape)

    def grow_classes(self, classes: int) -> None:
        """Make room for classes. Each joins in at the first mini-batch that needs it."""
        known = len(self.class_bias)
        self.class_weights = extended(self.class_weights, classes)
        self.class_bias = extended(self.class_bias, classes)
        self.class_counts = extended(self.class_counts, classes)
        for index in range(known, classes):
            self.class_weights[index] = self._random(f"class {index}", self.hidden_bias.shape)

    def learn(self, features: Floats, labels: Indices) -> Values:
        """Train on whole mini-batches, and return the error that each had beforehand."""
        errors = np.empty(len(labels) // self._batch_size)
        row_weights = np.empty(len(labels), np.float32)
        row_weights.fill(1)  # A fifth of the cost of `np.ones`.
        if self._is_balanced:
            weigh_rows(self.class_counts, labels, self._batch_size, row_weights)
        self._train(
            self.state,
            self.weights,
            self.visible_bias,
            self.hidden_bias,
            self.class_weights,
            self.class_bias,
            self.noise,
            features,
            labels,
            row_weights,
            errors,
            *self._settings,
        )
        return errors

    def _random(self, purpose: str, shape: tuple[int, ...]) -> Values:
        # A hash, because numpy does not promise the same draws from one release to the next.
        digest = hashlib.shake_128(f"{self._seed} {purpose}".encode()).digest(2 * math.prod(shape))
        draws = np.frombuffer(digest, "<i2").reshape(shape).astype(np.float64)
        return draws * (_INITIAL_WEIGHT / 2**15)


def extended(array: NDArray[Any], length: int) -> NDArray[Any]:
    """`array` with zeros appended along its first axis, up to `length`."""
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
