"""Running z-scores, for callers that bring raw features."""

import math

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import kernel
from driftsieve.detectors.base import Records, Values
from driftsieve.detectors.state import record

# `scatter` is the sum of squared deviations from the mean.
MOMENTS = record(count=np.int64, mean=np.float64, scatter=np.float64)

_LARGEST_VALUE = 1e100
_SETTLED_ROWS = 30
_FARTHEST_DEVIATIONS = 30.0


@kernel
def z_scores(moments: Records, rows: Values, scores: NDArray[np.float32]) -> None:
    """Score each cell against its column up to that row. Missing and constant cells score 0."""
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            seen = moments[column]
            scores[row, column] = 0
            if not abs(rows[row, column]) < _LARGEST_VALUE:
                continue
            offset = rows[row, column] - seen.mean
            # One absurd value would otherwise flatten the column for the rest of the stream.
            farthest = _FARTHEST_DEVIATIONS**2 * seen.scatter
            if offset * offset * seen.count > farthest > 0 and seen.count >= _SETTLED_ROWS:
                offset = math.copysign(math.sqrt(farthest / seen.count), offset)
            seen.count += 1
            step = offset / seen.count
            seen.mean += step
            seen.scatter += offset * (offset - step)
            if seen.scatter > 0:
                scores[row, column] = (offset - step) * math.sqrt(seen.count / seen.scatter)
