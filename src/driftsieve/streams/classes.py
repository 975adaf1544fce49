"""Class indices."""

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import lean_kernel


@lean_kernel
def count_classes(labels: NDArray[np.int64]) -> int:
    """How many classes these indices need, and at least one; -1 if an index is negative."""
    least = most = 0
    for label in labels:
        least, most = min(least, label), max(most, label)
    return most + 1 if least == 0 else -1
