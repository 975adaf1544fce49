"""The recent reconstruction errors, in a window that sizes itself, and the tests on them."""

from typing import NamedTuple

import numpy as np

from driftsieve.detectors.adwin import AdaptiveWindow
from driftsieve.detectors.base import Indices, Values
from driftsieve.detectors.rrbm import granger
from driftsieve.detectors.state import Arrays

_LATEST, _ALARM = 0, 1


class TrendTest(NamedTuple):
    """One Granger test. Lengths are in mini-batches."""

    trend: float
    """The slope of the error over the window, for each mini-batch."""
    shift: float
    """How far the newest errors lie above their forecast."""
    f_statistic: float
    p_value: float
    """That of this one F test, before the correction for trying several spans."""
    window: int
    span: int
    """How many of the newest mini-batches shifted; 0 if no shift was large enough to test."""


class ErrorTrend:
    """Takes the error of each mini-batch, and says which of them break with the past."""

    waits: Indices
    """For each alarm of the latest call, how many mini-batches earlier its warning came."""
    _coefficients = granger.COEFFICIENTS
    _tests_at_once = len(granger.SPANS)

    def __init__(self, *, alpha: float, max_window: int, min_shift: float, settling: int) -> None:
        # Imported late, so that the scalar detectors load without scipy.
        from scipy.special import stdtrit

        # An F with one degree of freedom above is a squared t, so the test is two-sided.
        freedom = np.maximum(np.arange(max_window + 1) - self._coefficients, 1)
        critical = stdtrit(freedom, alpha / self._tests_at_once / 2) ** 2
        # Rounded, so that the last bits of a maths library decide no alarm.
        self._limits = np.round(critical, 4), min_shift, settling
        self._window = AdaptiveWindow(clock=4)
        self._state = np.zeros(1, granger.STATE)
        self._state["usable"] = -settling
        self._tests = np.zeros(2, granger.TEST)
        self._history = np.zeros(max_window + 1)

    def arrays(self) -> Arrays:
        window = {f"window_{name}": array for name, array in self._window._arrays().items()}
        return {"granger": self._state, "tests": self._tests, "errors": self._history} | window

    def is_consistent(self) -> bool:
        return self._window._is_consistent() and self._state["usable"][0] <= len(self._history)

    def update_many(self, errors: Values) -> Indices:
        widths = self._window.widths(errors)
        drifts = np.empty(len(errors), np.int64)
        self.waits = np.zeros(len(errors), np.int64)
        found = self._scan(errors, widths, drifts)
        self.waits = self.waits[:found]
        return drifts[:found]

    def _scan(self, errors: Values, widths: Indices, drifts: Indices) -> int:
        held = self._state, self._tests, self._history
        return granger.scan(*held, errors, widths, *self._limits, drifts)

    def clear_alarm(self) -> None:
        self._state["drift"] = False

    @property
    def drift_detected(self) -> bool:
        return bool(self._state["drift"][0])

    @property
    def warning_detected(self) -> bool:
        return False

    @property
    def latest_test(self) -> TrendTest | None:
        return self._read(_LATEST)

    @property
    def latest_alarm(self) -> TrendTest | None:
        return self._read(_ALARM)

    def _read(self, which: int) -> TrendTest | None:
        from scipy.special import fdtrc

        trend, shift, f_statistic, window, span = self._tests[which].item()
        if not window:
            return None
        p_value = float(fdtrc(1, window - self._coefficients, f_statistic))
        return TrendTest(trend, shift, f_statistic, p_value, window, span)
