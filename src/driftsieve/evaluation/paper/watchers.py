"""Detectors as the protocol needs them: when to swap, and for the classifier of which row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftsieve.detectors import RRBMDD, ScalarDetector
from driftsieve.evaluation.paper.streams import Shown

_ROWS_AT_ONCE = 4096


class Swap(NamedTuple):
    alarm: int
    birth: int
    """The first row that the new classifier learns: that of the warning, or else of the alarm."""


class Watcher:
    """A detector of errors: one of driftsieve's, or anything with River's interface."""

    def __init__(self, detector: Any) -> None:
        self._detector = detector
        self._advance = detector.advance if isinstance(detector, ScalarDetector) else self._step
        self._warned_at: int | None = None

    def watch(self, wrong: NDArray[np.bool_], start: int) -> Swap | None:
        """Take in the errors of the rows from `start`, up to and including the first alarm."""
        detector, errors, taken = self._detector, wrong.astype(np.float64), 0
        while taken < len(errors):
            taken += self._advance(errors[taken:])
            row, warned_at = start + taken - 1, self._warned_at
            birth = row if warned_at is None else warned_at
            if detector.drift_detected:
                self._warned_at = None
                return Swap(row, birth)
            self._warned_at = birth if getattr(detector, "warning_detected", False) else None
        return None

    def _step(self, errors: NDArray[np.float64]) -> int:
        self._detector.update(int(errors[0]))
        return 1


def machine_swaps(detector: RRBMDD, shown: Shown, stop: int) -> Iterator[Swap]:
    """RRBM-DD watches the rows themselves."""
    for start in range(0, stop, _ROWS_AT_ONCE):
        rows = slice(start, min(start + _ROWS_AT_ONCE, stop))
        alarms = detector.update_many(shown.as_numbers(shown.points[rows]), shown.labels[rows])
        yield from map(
            Swap, (start + alarms).tolist(), (start + alarms - detector.warning_rows).tolist()
        )


def visible_units(shown: Shown) -> int:
    return int(shown.as_numbers(shown.points[:0]).shape[1])
