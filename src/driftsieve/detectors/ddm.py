"""The Drift Detection Method."""

import math
from functools import partial

import numpy as np

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import Records, WarningDetector
from driftsieve.detectors.parameters import number, whole
from driftsieve.detectors.state import record
from driftsieve.detectors.stepping import Step

_STATE = record(
    count=np.int64,
    error_rate=np.float64,
    best_rate=np.float64,
    best_deviation=np.float64,
    warning=np.bool_,
    drift=np.bool_,
)


class DDM(WarningDetector):
    """Alarms when the error rate climbs well above the best that it has been.

    After `warm_start` values, the rate plus its standard error is compared with the lowest such
    point so far. `warning_threshold` standard errors above it is a warning, `drift_threshold` an
    alarm, after which the detector starts afresh. Values are clipped to [0, 1].

    Gama, Medas, Castillo and Rodrigues, "Learning with Drift Detection", 2004.

    >>> errors = [0, 0, 0, 1] * 100 + [1] * 50
    >>> DDM().update_many(errors).tolist()
    [423]
    """

    takes = "rates"

    def __init__(
        self, warm_start: int = 30, warning_threshold: float = 2.0, drift_threshold: float = 3.0
    ) -> None:
        self.warm_start = whole("warm_start", warm_start, 0)
        self.warning_threshold = number("warning_threshold", warning_threshold, 0)
        self.drift_threshold = number("drift_threshold", drift_threshold, 0)
        self._state = np.zeros(1, _STATE)

    def _kernel(self) -> Step:
        limits = self.warm_start, self.warning_threshold, self.drift_threshold
        return partial(_step, self._state, *limits)


@step_kernel
def _step(
    states: Records, warm_start: int, warning_threshold: float, drift_threshold: float, value: float
) -> None:
    state = states[0]
    if state.drift:
        state.count = 0
        state.error_rate = 0.0
        state.drift = False
    if not math.isfinite(value):
        return
    error = 0.0 if value < 0 else 1.0 if value > 1 else value
    state.count += 1
    state.error_rate += (1 / state.count) * (error - state.error_rate)
    if state.count - 1 <= warm_start:
        state.best_rate = state.best_deviation = math.inf
        if state.count <= warm_start:
            return
    deviation = math.sqrt(state.error_rate * (1 - state.error_rate) / state.count)
    level = state.error_rate + deviation
    if level <= state.best_rate + state.best_deviation:
        state.best_rate = state.error_rate
        state.best_deviation = deviation
    state.warning = level > state.best_rate + warning_threshold * state.best_deviation
    if level > state.best_rate + drift_threshold * state.best_deviation:
        state.drift = True
        state.warning = False
