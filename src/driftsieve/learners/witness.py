"""A model that follows a stream's natural regimes, so that what it cannot follow stands out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import lean_kernel
from driftsieve.learners.network import Classes, Floats, Network, Opinion
from driftsieve.learners.renewal import renew_idle_units

_RATE = 0.02
_LAG_ROWS = 2000
_RECENT_ROWS = 32
_LABEL_SLOTS = 32


@dataclass
class Testimony:
    live: Opinion
    lagging: Opinion
    """That of its own weights of about 2,000 rows ago, which no short run can sway."""


@dataclass
class Witness:
    """Learns from every row at once, and also sees the previous label and the recent features.

    Where records come in order, the errors of a model that sees the features alone come in runs.
    This one absorbs the runs, but nothing can predict a label that was flipped at random.
    """

    live: Network
    lagging: Network
    recent: Floats
    previous_label: int = 0

    @classmethod
    def untrained(cls, inputs: int) -> Self:
        network = Network.random(_LABEL_SLOTS + 2 * inputs, seed=1)
        return cls(network, network.copy(), np.zeros(inputs, np.float32))

    def hear(self, points: Floats, labels: Classes, is_number: NDArray[np.bool_]) -> Testimony:
        """Assess a mini-batch and learn from it."""
        if points.shape[1] > len(self.recent):
            self.recent = np.pad(self.recent, (0, points.shape[1] - len(self.recent)))
        context = self._context(points, labels, is_number, self.recent)
        self.previous_label = int(labels[-1])
        lagging = self.lagging.assess(context, labels)
        live = self.live.learn(context, labels, _RATE)
        self.lagging.follow(self.live, len(labels) / _LAG_ROWS)
        return Testimony(live, lagging)

    def catch_up(self) -> None:
        """Accept the present as the past, once it has been trained."""
        self.lagging = self.live.copy()

    def renew(
        self, points: Floats, labels: Classes, is_number: NDArray[np.bool_], seed: int
    ) -> None:
        """Replace the units that these rows, which it has heard already, leave idle."""
        context = self._context(points, labels, is_number, self.recent.copy())
        renew_idle_units(self.live, self.lagging, context, labels, seed)

    def _context(
        self, points: Floats, labels: Classes, is_number: NDArray[np.bool_], recent: Floats
    ) -> Floats:
        is_number = np.ascontiguousarray(is_number)
        context = np.zeros((len(points), _LABEL_SLOTS + 2 * points.shape[1]), np.float32)
        _fill_context(points, labels, is_number, recent, self.previous_label, context)
        return context


@lean_kernel
def _fill_context(
    points: Floats,
    labels: Classes,
    is_number: NDArray[np.bool_],
    recent: Floats,
    previous: int,
    context: Floats,
) -> None:
    """The previous label, then each input beside its departure from its recent mean."""
    for row in range(len(points)):
        context[row, previous % _LABEL_SLOTS] = 1
        previous = labels[row]
        for column in range(points.shape[1]):
            context[row, _LABEL_SLOTS + 2 * column] = points[row, column]
            if is_number[column]:
                departure = points[row, column] - recent[column]
                context[row, _LABEL_SLOTS + 2 * column + 1] = departure
                recent[column] += departure / np.float32(_RECENT_ROWS)
