"""What every detector of a stream of single numbers has in common."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftsieve.detectors.state import Arrays, Restorable
from driftsieve.detectors.stepping import ALARM, CROSSING, STRIDE, Loop, Step, looped, single
from driftsieve.errors import InputError

Values = NDArray[np.float64]
Indices = NDArray[np.int64]
Records = NDArray[Any]

# Squares of anything larger could overflow, and a detector's sums would never recover.
LARGEST_VALUE = 1e100
LARGEST_WINDOW = 1_000_000

_MARKS_A_CALL = 512
# These point into one detector's arrays and hold its parameters, so they are never copied.
_BOUND = frozenset({"_single", "_loop", "_marks", "_drift", "_warning"})


class Signals(NamedTuple):
    """Indices into the values of one call. A warning may begin in one call and end in another."""

    drifts: Indices
    warning_starts: Indices
    """The first value inside the warning zone."""
    warning_ends: Indices
    """The first value outside it again."""


class ScalarDetector(Restorable):
    """A detector fed one number for each record. Where the numbers are errors, 1 is an error.

    NaN and infinite values are skipped: they keep their index, and never raise an alarm.

    A subclass keeps each constructor argument in an attribute of the same name, and its state in
    the one record of `_state`, which has a `drift` field. `_kernel` gives its step.
    """

    takes: ClassVar[Literal["errors", "rates", "reals"]] = "reals"
    """With `errors` only a 1 is an error, and `rates` are clipped to [0, 1]."""

    _state: Records

    @abstractmethod
    def _kernel(self) -> Step:
        """The kernel that takes in one value, with `_state` and its other arguments."""

    def _arrays(self) -> Arrays:
        return {"state": self._state}

    @property
    def drift_detected(self) -> bool:
        """Whether the latest value raised an alarm."""
        return self._drift[0]

    @property
    def warning_detected(self) -> bool:
        """Whether the stream is in the warning zone. Never, for a detector that has none."""
        return False

    def update(self, x: float) -> None:
        """Take in one value."""
        try:
            self._single(x)
        except (TypeError, ValueError, OverflowError):
            # None is a gap, and anything else gets its message.
            self.update_many((x,))

    def update_many(self, values: ArrayLike) -> Indices:
        """Take in values in order, and return the indices of those that raised an alarm."""
        marks = self._all_marks(values, False)
        return marks // STRIDE if len(marks) else marks

    def signals(self, values: ArrayLike) -> Signals:
        """`update_many`, which also tells where warnings began and ended."""
        inside = int(self.warning_detected)
        marks = self._all_marks(values, True)
        crossings = marks[marks & CROSSING > 0] // STRIDE
        drifts = marks[marks & ALARM > 0] // STRIDE
        return Signals(drifts, crossings[inside::2], crossings[1 - inside :: 2])

    def advance(self, values: ArrayLike, *, warnings: bool = True) -> int:
        """Take in values up to and including the next change of state, and return how many.

        A change is an alarm or, with `warnings`, an entry into the warning zone or an exit.
        `drift_detected` and `warning_detected` then tell which. A contiguous float64 array is not
        copied, so the values left over cost nothing.
        """
        numbers = self._numbers(values)
        if self._loop(numbers, self._marks[:1], warnings):
            return int(self._marks[0]) // STRIDE + 1
        return len(numbers)

    def _all_marks(self, values: ArrayLike, zones: bool) -> Indices:
        numbers, marks = self._numbers(values), self._marks
        found = self._loop(numbers, marks, zones)
        if found < len(marks):
            return marks[:found].copy()
        parts = [marks.copy()]
        while found == len(marks):
            taken = parts[-1][-1] // STRIDE + 1
            found = self._loop(numbers[taken:], marks, zones)
            parts.append(marks[:found] + taken * STRIDE)
        return np.concatenate(parts)

    def _numbers(self, values: ArrayLike) -> Values:
        try:
            numbers = np.asarray(values, np.float64, "C")
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{type(self).__name__} takes numbers: {error}") from error
        if numbers.ndim != 1:
            raise InputError(
                f"{type(self).__name__} takes a flat sequence, got the shape {numbers.shape}"
            )
        return numbers

    @cached_property
    def _single(self) -> Callable[[float], None]:
        return single(self._kernel())

    @cached_property
    def _loop(self) -> Loop:
        return looped(self._kernel())

    @cached_property
    def _marks(self) -> Indices:
        return np.empty(_MARKS_A_CALL, np.int64)

    @cached_property
    def _drift(self) -> "memoryview[bool]":
        return cast("memoryview[bool]", self._state["drift"].data)

    def __setattr__(self, name: str, value: object) -> None:
        """A changed parameter counts from the next value on."""
        super().__setattr__(name, value)
        for bound in _BOUND:
            self.__dict__.pop(bound, None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _BOUND}


class WarningDetector(ScalarDetector):
    """A detector with a warning zone below its alarm. Its state also has a `warning` field."""

    @property
    def warning_detected(self) -> bool:
        """Whether the stream is in the warning zone after the latest value."""
        return self._warning[0]

    @cached_property
    def _warning(self) -> "memoryview[bool]":
        return cast("memoryview[bool]", self._state["warning"].data)
