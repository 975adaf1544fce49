"""The Early Drift Detection Method."""

import math

import numpy as np

from driftsieve.compiled import kernel
from driftsieve.detectors.base import Indices, Records, Values, WarningDetector
from driftsieve.detectors.parameters import number, whole
from driftsieve.detectors.state import record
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

    def __init__(self, warm_start: int = 30, alpha: float = 0.95, beta: float = 0.9) -> None:
        self.warm_start = whole("warm_start", warm_start, 0)
        self.alpha = number("alpha", alpha, 0, 1)
        self.beta = number("beta", beta, 0, 1)
        if self.alpha < self.beta:
            raise InputError(f"alpha must be at least beta, got {alpha} and {beta}")
        self._state = np.zeros(1, _STATE)

    def _scan(self, values: Values, drifts: Indices) -> int:
        return _scan(self._state, values, drifts, self.warm_start, self.alpha, self.beta)


@kernel
def _scan(
    states: Records, values: Values, drifts: Indices, warm_start: int, alpha: float, beta: float
) -> int:
    state = states[0]
    found = 0
    for index in range(len(values)):
        if state.drift:
            state.count = state.errors = state.last_error = 0
            state.gap_mean = state.gap_variance = state.best_reach = 0.0
            state.warning = state.drift = False
        if not math.isfinite(values[index]):
            continue
        state.count += 1
        if values[index] != 1:
            continue
        gap = state.count - state.last_error
        state.last_error = state.count
        state.errors += 1
        surprise = gap - state.gap_mean
        state.gap_mean += (1 / state.errors) * surprise
        squared = surprise * (gap - state.gap_mean)
        state.gap_variance += (squared - state.gap_variance) / state.errors
        if state.count <= warm_start:
            continue
        unbiased = state.errors / (state.errors - 1) if state.errors > 1 else 0.0
        reach = state.gap_mean + 2 * math.sqrt(state.gap_variance * unbiased)
        # As in River, neither a new best nor an alarm clears a standing warning.
        if reach > state.best_reach:
            state.best_reach = reach
        elif state.errors > warm_start:
            if reach / state.best_reach < beta:
                state.drift = True
                drifts[found] = index
                found += 1
            else:
                state.warning = reach / state.best_reach < alpha
    return found
