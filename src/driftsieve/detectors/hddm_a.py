"""Drift detection with Hoeffding's bound on averages."""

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

_STATE = record(count=np.int64, mean=np.float64, warning=np.bool_, drift=np.bool_)
# The stream up to the point where its mean plus its bound was lowest. A fall in the values is a
# rise in their negatives, so the second cut holds those.
_CUT = record(count=np.int64, mean=np.float64, level=np.float64)


class HDDMA(WarningDetector):
    """Alarms when the mean of all values exceeds that of their best prefix by a Hoeffding bound.

    `drift_confidence` and `warning_confidence` are the chances that the two bounds allow. With
    `two_sided_test` a fall counts too. After an alarm the detector starts afresh. Values are
    clipped to [0, 1].

    Frias-Blanco and others, "Online and Non-Parametric Drift Detection Methods Based on
    Hoeffding's Bounds", 2015.

    >>> HDDMA().update_many([0, 0, 0, 1] * 100 + [1] * 50).tolist()
    [405]
    """

    takes = "rates"

    def __init__(
        self,
        drift_confidence: float = 0.001,
        warning_confidence: float = 0.005,
        two_sided_test: bool = False,
    ) -> None:
        self.drift_confidence = probability("drift_confidence", drift_confidence)
        self.warning_confidence = probability("warning_confidence", warning_confidence)
        self.two_sided_test = flag("two_sided_test", two_sided_test)
        self._state = np.zeros(1, _STATE)
        self._cuts = np.zeros(2, _CUT)

    def _arrays(self) -> Arrays:
        return {"state": self._state, "cuts": self._cuts}

    def _kernel(self) -> Step:
        cut = math.log(1 / self.drift_confidence) / 2
        tests = (math.log(2 / c) / 2 for c in (self.warning_confidence, self.drift_confidence))
        return partial(_step, self._state, self._cuts, self.two_sided_test, cut, *tests)


@step_kernel
def _surprise(cut: Any, count: int, mean: float, bound: float) -> float:
    """Move the cut if this is the best point so far. Otherwise, weigh the rise since the cut."""
    if count == 1 or mean + bound <= cut.level:
        cut.count, cut.mean, cut.level = count, mean, mean + bound
        return 0.0
    rise = mean - cut.mean
    return float(rise * abs(rise) * cut.count * count / (count - cut.count))


@step_kernel
def _step(
    states: Records,
    cuts: Records,
    two_sided: bool,
    cut_limit: float,
    warning_limit: float,
    drift_limit: float,
    value: float,
) -> None:
    state = states[0]
    if state.drift:
        state.count, state.mean = 0, 0.0
        state.warning = state.drift = False
    if not math.isfinite(value):
        return
    count = state.count + 1
    mean = state.mean + (1 / count) * (min(max(value, 0.0), 1.0) - state.mean)
    bound = math.sqrt((1 / count) * cut_limit)
    rise = _surprise(cuts[0], count, mean, bound)
    fall = _surprise(cuts[1], count, -mean, bound) if two_sided else 0.0
    state.count, state.mean = count, mean
    state.drift = max(rise, fall) >= drift_limit
    state.warning = warning_limit <= rise < drift_limit or warning_limit <= fall < drift_limit
