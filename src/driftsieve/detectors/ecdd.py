"""An exponentially weighted control chart of the errors."""

import math
from functools import partial

import numpy as np

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import (
    Records,
    WarningDetector,
)
from driftsieve.detectors.parameters import probability, whole
from driftsieve.detectors.state import record
from driftsieve.detectors.stepping import Step

# `faded` is (1 - lambda)^(2 count): the share of its final variance that the average still lacks.
_STATE = record(
    count=np.int64,
    errors=np.float64,
    average=np.float64,
    faded=np.float64,
    warning=np.bool_,
    drift=np.bool_,
)
# Below this, one minus it is one.
_NEGLIGIBLE = 1e-17


class ECDD(WarningDetector):
    """Alarms when a moving average of the errors leaves the control limit of their overall rate.

    `lambda_val` is the weight of the newest value. The limit is the paper's for one false alarm
    in 400 values, and half of it is a warning. Alarms begin with value number `min_instances`,
    and after one the detector starts afresh. Only a value of 1 is an error.

    Ross, Adams, Tasoulis and Hand, "Exponentially Weighted Moving Average Charts for Detecting
    Concept Drift", 2012.

    >>> ECDD().update_many([0, 0, 0, 1] * 100 + [1] * 20).tolist()
    [403]
    """

    takes = "errors"

    def __init__(self, min_instances: int = 30, lambda_val: float = 0.2) -> None:
        self.min_instances = whole("min_instances", min_instances, 0)
        self.lambda_val = probability("lambda_val", lambda_val)
        self._state = np.zeros(1, _STATE)
        self._state["faded"] = 1

    def _kernel(self) -> Step:
        return partial(_step, self._state, self.min_instances, self.lambda_val)


@step_kernel
def _step(states: Records, min_instances: int, weight: float, value: float) -> None:
    state = states[0]
    if state.drift:
        state.count, state.errors = 0, 0.0
        state.average, state.faded = 0.0, 1.0
        state.drift = False
    if not math.isfinite(value):
        return
    error = 1.0 if value == 1 else 0.0
    state.count += 1
    state.errors += error
    state.average += weight * (error - state.average)
    if state.faded > _NEGLIGIBLE:
        state.faded *= (1 - weight) * (1 - weight)
    # As in MOA, a warning can come one value sooner than an alarm.
    if state.count + 1 < min_instances:
        return
    rate = state.errors / state.count
    square = rate * rate
    deviations = 3.97 + rate * (-6.56 + square * (48.73 + square * (-330.13 + square * 848.18)))
    variance = rate * (1 - rate) * (weight / (2 - weight)) * (1 - state.faded)
    limit = deviations * math.sqrt(variance)
    drift = (state.count >= min_instances) & (state.average > rate + limit)
    state.warning = (state.average > rate + limit / 2) & (not drift)
    state.drift = drift
