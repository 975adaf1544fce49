"""The Early Drift Detection Method."""

import math
from functools import partial

import numpy as np

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import Records, WarningDetector
from driftsieve.detectors.parameters import number, whole
from driftsieve.detectors.state import record
from driftsieve.detectors.stepping import Step
from driftsieve.errors import InputError

_STATE = record(
    count=np.int64,
    errors=np.int64,
    last_error=np.int64,
    gap_mean=np.float64,
    gap_variance=np.float64,
    best_reach=np.float64,
    warning=np.bool_,
    drift=np.bool_,
)


class EDDM(WarningDetector):
    """Alarms when errors come closer together than they used to.

    The reach of the gaps between errors is their mean plus two standard deviations. After
    `warm_start` errors, a reach below `alpha` times the largest so far is a warning, and below
    `beta` times an alarm, after which the detector starts afresh. Only a value of 1 is an error.

    Baena-Garcia and others, "Early Drift Detection Method", 2006.

    >>> errors = ([0] * 9 + [1]) * 50 + [1] * 200
    >>> EDDM().update_many(errors).tolist()
    [560]
    """

    takes = "errors"
    _zeros_only_count = True

    def __init__(self, warm_start: int = 30, alpha: float = 0.95, beta: float = 0.9) -> None:
        self.warm_start = whole("warm_start", warm_start, 0)
        self.alpha = number("alpha", alpha, 0, 1)
        self.beta = number("beta", beta, 0, 1)
        if self.alpha < self.beta:
            raise InputError(f"alpha must be at least beta, got {alpha} and {beta}")
        self._state = np.zeros(1, _STATE)

    def _kernel(self) -> Step:
        return partial(_step, self._state, self.warm_start, self.alpha, self.beta)


@step_kernel
def _step(states: Records, warm_start: int, alpha: float, beta: float, value: float) -> None:
    state = states[0]
    if state.drift:
        state.count = state.errors = state.last_error = 0
        state.gap_mean = state.gap_variance = state.best_reach = 0.0
        state.warning = state.drift = False
    if value != 1:
        state.count += math.isfinite(value)
        return
    state.count += 1
    gap = state.count - state.last_error
    state.last_error = state.count
    state.errors += 1
    surprise = gap - state.gap_mean
    state.gap_mean += (1 / state.errors) * surprise
    squared = surprise * (gap - state.gap_mean)
    state.gap_variance += (squared - state.gap_variance) / state.errors
    if state.count <= warm_start:
        return
    unbiased = state.errors / (state.errors - 1) if state.errors > 1 else 0.0
    reach = state.gap_mean + 2 * math.sqrt(state.gap_variance * unbiased)
    # As in River, neither a new best nor an alarm clears a standing warning.
    if reach > state.best_reach:
        state.best_reach = reach
    elif state.errors > warm_start:
        if reach / state.best_reach < beta:
            state.drift = True
        else:
            state.warning = reach / state.best_reach < alpha
