"""What every detector of a stream of single numbers has in common."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftsieve.detectors.state import Arrays, Restorable
from driftsieve.errors import InputError

Values = NDArray[np.float64]
Indices = NDArray[np.int64]
Records = NDArray[Any]


class ScalarDetector(Restorable):
    """A detector fed one number for each record. Where the numbers are errors, 1 is an error.

    NaN and infinite values are skipped: they keep their index, and never raise an alarm.

    A subclass keeps each constructor argument in an attribute of the same name, its state in the
    one record of `_state`, which has a `drift` field, and runs its kernel in `_scan`.
    """

    _state: Records

    @abstractmethod
    def _scan(self, values: Values, drifts: Indices) -> int:
        """Take in `values`, write the indices of drifts into `drifts` and return their count."""

    def _arrays(self) -> Arrays:
        return {"state": self._state}

    @property
    def drift_detected(self) -> bool:
        """Whether the latest value raised an alarm."""
        return bool(self._state["drift"][0])

    def update(self, x: float) -> None:
        """Take in one value."""
        self.update_many((x,))

    def update_many(self, values: ArrayLike) -> Indices:
        """Take in values in order, and return the indices of those that raised an alarm."""
        try:
            # Always a copy: a read-only or strided array would compile a second kernel.
            numbers = np.array(values, np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{type(self).__name__} takes numbers: {error}") from error
        if numbers.ndim != 1:
            raise InputError(
                f"{type(self).__name__} takes a flat sequence, got the shape {numbers.shape}"
            )
        drifts = np.empty(len(numbers), np.int64)
        return drifts[: self._scan(numbers, drifts)].copy()


class WarningDetector(ScalarDetector):
    """A detector with a warning zone below its alarm. Its state also has a `warning` field."""

    @property
    def warning_detected(self) -> bool:
        """Whether the stream is in the warning zone after the latest value."""
        return bool(self._state["warning"][0])
