"""Class weights that follow a changing imbalance."""

from driftsieve.compiled import kernel
from driftsieve.detectors.base import Indices, Values
from driftsieve.detectors.rrbm.tables import Floats

# Short, so that the weights have followed a new imbalance before the machine has learned it.
_KEPT = 0.75
_LEAST_COUNT = 1 / (1 - _KEPT)
"""That of a class with one row in each mini-batch. Rarer ones weigh no more."""


@kernel
def weigh_rows(counts: Values, labels: Indices, batch_size: int, weights: Floats) -> None:
    """Weigh each row against the fading count of its class, to a mean of 1 in each mini-batch."""
    for first in range(0, len(labels), batch_size):
        for k in range(len(counts)):
            counts[k] = counts[k] * _KEPT if counts[k] > 1e-9 else 0.0
        for row in range(first, first + batch_size):
            counts[labels[row]] += 1
        total = 0.0
        for row in range(first, first + batch_size):
            weights[row] = 1 / max(counts[labels[row]], _LEAST_COUNT)
            total += weights[row]
        for row in range(first, first + batch_size):
            weights[row] *= batch_size / total
