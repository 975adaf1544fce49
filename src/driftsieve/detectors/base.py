"""What every detector of a stream of single numbers has in common."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftsieve.detectors.state import Arrays, Restorable, Snapshot
from driftsieve.detectors.stepping import (
    ALARM,
    CROSSING,
    STRIDE,
    Loop,
    Single,
    Step,
    looped,
    single,
)
from driftsieve.errors import InputError

Values = NDArray[np.float64]
Indices = NDArray[np.int64]
Records = NDArray[Any]

# Squares of anything larger could overflow, and a detector's sums would never recover.
LARGEST_VALUE = 1e100
LARGEST_WINDOW = 1_000_000

# No stream is long enough to overflow a count from here, which would make it a negative index.
_LARGEST_COUNT = 2**63 - 2**59
_MARKS_A_CALL = 512
_NO_MARKS = np.empty(0, np.int64)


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

    # Slots are the quickest to read, and keep what points into the arrays out of copies.
    __slots__ = ("_loop", "_marks", "_single", "drift_detected")

    takes: ClassVar[Literal["errors", "rates", "reals"]] = "reals"
    """With `errors` only a 1 is an error, and `rates` are clipped to [0, 1]."""

    drift_detected: bool
    """Whether the latest value raised an alarm."""

    _zeros_only_count: ClassVar[bool] = False
    _state: Records
    _single: Single | None
    _loop: Loop | None
    _marks: Indices

    @abstractmethod
    def _kernel(self) -> Step:
        """The kernel that takes in one value, with `_state` and its other arguments."""

    def _arrays(self) -> Arrays:
        return {"state": self._state}

    @property
    def warning_detected(self) -> bool:
        """Whether the stream is in the warning zone. Never, for a detector that has none."""
        return False

    def update(self, x: float) -> None:
        """Take in one value."""
        step = self._single or self._bind_single()
        try:
            if step(x) is not self.drift_detected:
                self._read_drift()
        except (TypeError, ValueError, OverflowError):
            # None is a gap, and anything else gets its message.
            self.update_many((x,))

    def update_many(self, values: ArrayLike) -> Indices:
        """Take in values in order, and return the indices of those that raised an alarm."""
        marks = self._all_marks(values, False)
        return marks if marks is _NO_MARKS else marks // STRIDE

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
        numbers, loop = self._numbers(values), self._loop or self._bind_loop()
        found = loop(numbers, self._marks[:1], warnings)
        self._read_drift()
        return int(self._marks[0]) // STRIDE + 1 if found else len(numbers)

    def _all_marks(self, values: ArrayLike, zones: bool) -> Indices:
        numbers, loop = self._numbers(values), self._loop or self._bind_loop()
        marks = self._marks
        found = loop(numbers, marks, zones)
        if not (found or self.drift_detected):
            return _NO_MARKS
        parts = [marks[:found].copy()]
        while found == len(marks):
            taken = parts[-1][-1] // STRIDE + 1
            found = loop(numbers[taken:], marks, zones)
            parts.append(marks[:found] + taken * STRIDE)
        self._read_drift()
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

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

    def _bind_single(self) -> Single:
        object.__setattr__(self, "_single", step := single(self._kernel()))
        return step

    def _bind_loop(self) -> Loop:
        object.__setattr__(self, "_marks", np.empty(_MARKS_A_CALL, np.int64))
        object.__setattr__(self, "_loop", loop := looped(self._kernel(), self._zeros_only_count))
        return loop

    def _read_drift(self) -> None:
        object.__setattr__(self, "drift_detected", self._state["drift"].item())

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        detector = super().restore(snapshot)
        state = detector._state
        for name in state.dtype.names or ():
            # Some counts are -1 before their first use.
            if state[name].dtype == np.int64 and not -1 <= state[name][0] <= _LARGEST_COUNT:
                raise InputError(
                    f"cannot restore {cls.__name__} from snapshot: its {name} is {state[name][0]}"
                )
        detector._read_drift()
        return detector

    def __setattr__(self, name: str, value: object) -> None:
        """A changed parameter counts from the next value on, since the kernel is bound again."""
        super().__setattr__(name, value)
        super().__setattr__("_single", None)
        super().__setattr__("_loop", None)
        if name == "_state":
            self._read_drift()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            setattr(self, name, value)


class WarningDetector(ScalarDetector):
    """A detector with a warning zone below its alarm. Its state also has a `warning` field."""

    __slots__ = ("_warning",)
    _warning: "memoryview[bool]"

    @property
    def warning_detected(self) -> bool:
        """Whether the stream is in the warning zone after the latest value."""
        return self._warning[0]

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name == "_state":
            # Reading through numpy would take as long as an update.
            object.__setattr__(self, "_warning", self._state["warning"].data)
