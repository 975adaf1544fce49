"""The Fast Hoeffding Drift Detection Method."""

import math
from functools import partial

import numpy as np

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import (
    LARGEST_WINDOW,
    Records,
    ScalarDetector,
    Values,
)
from driftsieve.detectors.parameters import probability, whole
from driftsieve.detectors.state import Arrays, record
from driftsieve.detectors.stepping import Step

# Sums of the errors in the long and the short window, and the least that each has been.
_STATE = record(
    count=np.int64,
    slot=np.int64,
    errors=np.float64,
    fewest=np.float64,
    short_errors=np.float64,
    short_fewest=np.float64,
    drift=np.bool_,
)


class FHDDM(ScalarDetector):
    """Alarms when the error rate in a sliding window exceeds its lowest by a Hoeffding bound.

    `confidence_level` is the chance that the bound allows. With `short_window_size`, the newest
    part of the window is tested too, which catches sudden drifts sooner. After an alarm the
    detector starts afresh. Values are clipped to [0, 1], and 1 is an error.

    Pesaranghader and Viktor, "Fast Hoeffding Drift Detection Method for Evolving Data Streams",
    2016.

    >>> FHDDM().update_many([0, 0, 0, 1] * 100 + [1] * 50).tolist()
    [434]
    """

    takes = "rates"

    def __init__(
        self,
        sliding_window_size: int = 100,
        confidence_level: float = 0.000001,
        short_window_size: int | None = None,
    ) -> None:
        size = whole("sliding_window_size", sliding_window_size, 1, LARGEST_WINDOW)
        self.sliding_window_size = size
        self.confidence_level = probability("confidence_level", confidence_level)
        self.short_window_size = (
            None
            if short_window_size is None
            else whole("short_window_size", short_window_size, 1, size)
        )
        self._state = np.zeros(1, _STATE)
        self._window = np.zeros(size)

    def _arrays(self) -> Arrays:
        return {"state": self._state, "window": self._window}

    def _is_consistent(self) -> bool:
        return bool(0 <= self._state["slot"][0] < len(self._window))

    def _kernel(self) -> Step:
        size = len(self._window)
        short = min(self.short_window_size or 0, size)
        bounds = (math.sqrt(-math.log(self.confidence_level) * n / 2) for n in (size, short))
        return partial(_step, self._state, self._window, short, *bounds)


@step_kernel
def _step(
    states: Records, window: Values, short: int, bound: float, short_bound: float, value: float
) -> None:
    state = states[0]
    if state.drift or state.count == 0:
        state.count = state.slot = 0
        state.errors = state.short_errors = 0.0
        state.fewest = state.short_fewest = math.inf
        state.drift = False
    if not math.isfinite(value):
        return
    error = min(max(value, 0.0), 1.0)
    count, slot = state.count + 1, state.slot
    errors = state.errors + (error - (window[slot] if count > len(window) else 0.0))
    if short:
        # A negative index wraps around, as the ring does.
        state.short_errors += error - (window[slot - short] if count > short else 0.0)
    window[slot] = error
    state.count, state.errors = count, errors
    state.slot = slot + 1 if slot + 1 < len(window) else 0
    if count < len(window):
        return
    state.fewest = min(state.fewest, errors)
    state.drift = errors - state.fewest > bound
    if short:
        state.short_fewest = min(state.short_fewest, state.short_errors)
        state.drift |= state.short_errors - state.short_fewest > short_bound
