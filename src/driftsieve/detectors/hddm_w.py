"""Drift detection with McDiarmid's bound on weighted averages."""

import math
from functools import partial
from typing import Any

import numpy as np

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import (
    Records,
    WarningDetector,
)
from driftsieve.detectors.parameters import flag, probability
from driftsieve.detectors.state import Arrays, record
from driftsieve.detectors.stepping import Step

# `weights` is the sum of an average's squared weights, and 0 before its first value.
_STATE = record(average=np.float64, weights=np.float64, warning=np.bool_, drift=np.bool_)
# The averages before and after the point where the average plus its bound was lowest. A fall in
# the values is a rise in their negatives, so the second cut holds those.
_CUT = record(
    level=np.float64,
    average_before=np.float64,
    weights_before=np.float64,
    average=np.float64,
    weights=np.float64,
)


class HDDMW(WarningDetector):
    """Alarms when the moving average since its best point exceeds that point by McDiarmid's bound.

    `lambda_val` is the weight of the newest value. `drift_confidence` and `warning_confidence` are
    the chances that the two bounds allow. With `two_sided_test` a fall counts too. After an alarm
    the detector starts afresh. Values are clipped to [0, 1].

    Frias-Blanco and others, "Online and Non-Parametric Drift Detection Methods Based on
    Hoeffding's Bounds", 2015.

    >>> HDDMW().update_many([0, 0, 0, 1] * 100 + [1] * 50).tolist()
    [414]
    """

    takes = "rates"

    def __init__(
        self,
        drift_confidence: float = 0.001,
        warning_confidence: float = 0.005,
        lambda_val: float = 0.05,
        two_sided_test: bool = False,
    ) -> None:
        self.drift_confidence = probability("drift_confidence", drift_confidence)
        self.warning_confidence = probability("warning_confidence", warning_confidence)
        self.lambda_val = probability("lambda_val", lambda_val)
        self.two_sided_test = flag("two_sided_test", two_sided_test)
        self._state = np.zeros(1, _STATE)
        self._cuts = np.zeros(2, _CUT)

    def _arrays(self) -> Arrays:
        return {"state": self._state, "cuts": self._cuts}

    def _kernel(self) -> Step:
        limits = (math.log(1 / c) / 2 for c in (self.warning_confidence, self.drift_confidence))
        return partial(
            _step, self._state, self._cuts, self.two_sided_test, self.lambda_val, *limits
        )


@step_kernel
def _blend(sample: Any, weight: float, value: float) -> None:
    kept = 1 - weight
    if sample.weights == 0:
        # River's start. MOA leaves the sum of squared weights at 1 for one value longer.
        sample.average, sample.weights = value, weight * weight + kept * kept
    else:
        sample.average = weight * value + kept * sample.average
        sample.weights = weight * weight + kept * kept * sample.weights


@step_kernel
def _surprise(
    cut: Any, state: Any, sign: float, bound: float, weight: float, value: float
) -> float:
    """Move the cut if this is the best point so far. Otherwise, weigh the rise since the cut."""
    average = sign * state.average
    if average + bound < cut.level:
        cut.level, cut.average_before, cut.weights_before = average + bound, average, state.weights
        cut.weights = 0.0
        return 0.0
    _blend(cut, weight, sign * value)
    rise = cut.average - cut.average_before
    return float(rise * abs(rise) / (cut.weights_before + cut.weights))


@step_kernel
def _step(
    states: Records,
    cuts: Records,
    two_sided: bool,
    weight: float,
    warning_limit: float,
    drift_limit: float,
    value: float,
) -> None:
    state = states[0]
    if state.drift or state.weights == 0:
        state.weights = 0.0
        cuts[0].level = cuts[1].level = math.inf
        state.warning = state.drift = False
    if not math.isfinite(value):
        return
    value = min(max(value, 0.0), 1.0)
    _blend(state, weight, value)
    bound = math.sqrt(state.weights * drift_limit)
    rise = _surprise(cuts[0], state, 1.0, bound, weight, value)
    fall = _surprise(cuts[1], state, -1.0, bound, weight, value) if two_sided else 0.0
    state.drift = max(rise, fall) > drift_limit
    state.warning = warning_limit < rise <= drift_limit or warning_limit < fall <= drift_limit
