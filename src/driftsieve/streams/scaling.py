"""Running z-scores that no single value can throw off."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import kernel, lean_kernel
from driftsieve.vectors import at_least, at_most, filled, lane, load, store, where

CLIP = 5.0
_LANES = 16
_MEMORY = 20_000
_PRIOR_ROWS = 100
_YOUNG_ROWS = 1000
_FLAT_VARIANCE = 0.01
_LARGEST = 1e150
_NORMAL_RANGE = 4.65
"""From the 1st to the 99th percentile of a normal distribution, in deviations."""

_SCALE = np.dtype(
    [
        ("centre", "f8"),
        ("spread", "f8"),
        ("rows", "f8"),
        ("lost_rows", "i8"),
        ("count", "f8"),
        ("total", "f8"),
        ("squares", "f8"),
        ("is_number", "?"),
    ]
)

_INDICATOR = (0, 1, 0, 0, 0, 0, 0, False)


@dataclass
class Scaler:
    """Standardises numeric inputs, leaves indicators as they are, and turns missing into 0.

    Scores are clipped before they update the statistics, so an outlier counts as five deviations.
    """

    scales: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, _SCALE))

    @property
    def is_number(self) -> NDArray[np.bool_]:
        return self.scales["is_number"]

    def add_inputs(self, values: NDArray[np.float64], is_number: list[bool]) -> None:
        """Start the columns of `values` that are new, from their percentiles."""
        if values.shape[1] == len(self.scales):
            return
        added = np.zeros(values.shape[1] - len(self.scales), _SCALE)
        for index, column in enumerate(range(len(self.scales), values.shape[1])):
            added[index] = _first_scale(values[:, column]) if is_number[column] else _INDICATOR
        self.scales = np.concatenate([self.scales, added])

    def lost_for(self, least_rows: int, most_rows: int) -> list[int]:
        """The inputs whose values have varied for about that long while their scores could not."""
        lost = self.scales["lost_rows"]
        return np.flatnonzero((least_rows <= lost) & (lost <= most_rows)).tolist()

    def restart(self, columns: list[int], values: NDArray[np.float64]) -> None:
        """Forget these inputs' past, and scale them by `values`."""
        for column in columns:
            if not np.isnan(values[:, column]).all():
                self.scales[column] = _first_scale(values[:, column])

    def disregard_last(self) -> None:
        """Do not learn from the last mini-batch, except for inputs that have barely begun."""
        self.scales["count"][self.scales["rows"] >= _YOUNG_ROWS] = 0

    def scale(self, values: NDArray[np.float64]) -> NDArray[np.float32]:
        """Score a mini-batch. It is learned from at the next call, unless it is disregarded."""
        scores = np.empty((len(values), len(self.scales)), np.float32)
        _scale(self.scales, np.ascontiguousarray(values), scores)
        return scores


def _first_scale(values: NDArray[np.float64]) -> tuple[float, ...]:
    numbers = values.clip(-_LARGEST, _LARGEST)
    low, middle, high = np.nanquantile(numbers, [0.01, 0.5, 0.99], method="nearest")
    return middle, (high - low) / _NORMAL_RANGE, _PRIOR_ROWS, 0, 0, 0, 0, True


@lean_kernel
def _learn_last(scale: Any) -> None:
    if scale["count"]:
        scale["rows"] = rows = min(scale["rows"] + scale["count"], _MEMORY)
        scale["centre"] += scale["spread"] * scale["total"] / rows
        scale["spread"] *= math.sqrt(1 + (scale["squares"] - scale["count"]) / rows)
        scale["count"] = 0
        if scale["spread"] < 1 / _LARGEST**2:
            scale["spread"] = 0.0


@lean_kernel
def _wake(scale: Any, values: NDArray[np.float64], column: int) -> None:
    """A column that was constant takes its scale from its first move."""
    for row in range(len(values)):
        value = values[row, column]
        if not math.isnan(value):
            distance = abs(min(max(value, -_LARGEST), _LARGEST) - scale["centre"])
            if distance > 1 / _LARGEST:
                scale["spread"], scale["rows"] = distance / CLIP, _PRIOR_ROWS
                return


@kernel
def _scale(
    scales: NDArray[np.void], values: NDArray[np.float64], scores: NDArray[np.float32]
) -> None:
    """Score `_LANES` columns at a time, in a table whose last two rows hold their scales."""
    rows, work = len(values), np.zeros((len(values) + 2, _LANES))
    centres, inverses = rows, rows + 1
    for first in range(0, len(scales), _LANES):
        columns = min(len(scales) - first, _LANES)
        for column in range(columns):
            scale = scales[first + column]
            _learn_last(scale)
            if not scale["spread"] > 0:
                _wake(scale, values, first + column)
            work[centres, column] = scale["centre"]
            work[inverses, column] = 1 / scale["spread"] if scale["spread"] > 0 else 0.0
        for row in range(rows):
            for column in range(columns):
                work[row, column] = values[row, np.uint64(first + column)]

        centre, inverse = load(work, centres, 0, _LANES), load(work, inverses, 0, _LANES)
        count = total = squares = filled(0.0, _LANES)
        low, high = filled(np.inf, _LANES), filled(-np.inf, _LANES)
        for row in range(rows):
            value = load(work, row, 0, _LANES)
            bounded = at_most(at_least(value, -_LARGEST), _LARGEST)
            is_known = where(value > _LARGEST, _LARGEST, value) < np.inf
            score = where(
                is_known, at_most(at_least((bounded - centre) * inverse, -CLIP), CLIP), 0.0
            )
            low, high = at_most(value, low), at_least(value, high)
            count += where(is_known, 1.0, 0.0)
            total += score
            squares += score * score
            store(work, row, 0, score)

        for row in range(rows):
            for column in range(columns):
                scores[row, np.uint64(first + column)] = work[row, column]
        for column in range(columns):
            sums = lane(count, column), lane(total, column), lane(squares, column)
            _note(scales[first + column], *sums, lane(high, column) > lane(low, column), rows)


@lean_kernel
def _note(scale: Any, count: float, total: float, squares: float, varies: bool, rows: int) -> None:
    if scale["is_number"] and count:
        mean_square = squares / count
        is_flat = mean_square - (total / count) ** 2 < _FLAT_VARIANCE
        is_lost = varies and (is_flat or mean_square > (0.9 * CLIP) ** 2)
        scale["lost_rows"] = scale["lost_rows"] + rows if is_lost else 0
        scale["count"], scale["total"], scale["squares"] = count, total, squares
