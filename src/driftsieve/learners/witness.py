"""A model that follows a stream's natural regimes, so that what it cannot follow stands out."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import kernel
from driftsieve.learners.network import Classes, Floats, Network

_RATE = 0.02
_RECENT_ROWS = 32
_LABEL_SLOTS = 32


class Testimony(NamedTuple):
    """What the witness made of a mini-batch before it saw each label."""

    wrong: NDArray[np.bool_]
    contradictions: int
    """Its errors on the half of the rows that it was surest of."""


@dataclass
class Witness:
    """Learns from every row at once, and also sees the previous label and the recent features.

    On real streams the errors of a model that sees the features alone come in runs. This one
    absorbs the runs, but nothing can predict a label that was flipped at random.
    """

    network: Network
    recent: Floats
    previous_label: int = 0

    @classmethod
    def untrained(cls, inputs: int) -> Self:
        network = Network.random(_LABEL_SLOTS + 2 * inputs, seed=1)
        return cls(network, np.zeros(inputs, np.float32))

    def hear(self, points: Floats, labels: Classes, is_number: NDArray[np.bool_]) -> Testimony:
        """Predict a mini-batch and learn from it."""
        if points.shape[1] > len(self.recent):
            self.recent = np.pad(self.recent, (0, points.shape[1] - len(self.recent)))
        is_number = np.ascontiguousarray(is_number)
        context = _with_context(points, labels, is_number, self.recent, self.previous_label)
        self.previous_label = int(labels[-1])
        predicted, margins = self.network.learn(context, labels, _RATE)
        wrong = predicted != labels
        surer_half = margins.argsort(kind="stable")[len(labels) // 2 :]
        return Testimony(wrong, int(np.count_nonzero(wrong[surer_half])))


@kernel
def _with_context(
    points: Floats, labels: Classes, is_number: NDArray[np.bool_], recent: Floats, previous: int
) -> Floats:
    """The previous label, then each input beside its departure from its recent mean."""
    context = np.zeros((len(points), _LABEL_SLOTS + 2 * points.shape[1]), np.float32)
    for row in range(len(points)):
        context[row, previous % _LABEL_SLOTS] = 1
        previous = labels[row]
        for column in range(points.shape[1]):
            context[row, _LABEL_SLOTS + 2 * column] = points[row, column]
            if is_number[column]:
                departure = points[row, column] - recent[column]
                context[row, _LABEL_SLOTS + 2 * column + 1] = departure
                recent[column] += departure / np.float32(_RECENT_ROWS)
    return context
