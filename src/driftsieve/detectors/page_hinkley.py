"""The Page-Hinkley test."""

import math
from functools import partial

import numpy as np

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import (
    LARGEST_VALUE,
    Records,
    ScalarDetector,
)
from driftsieve.detectors.parameters import choice, number, whole
from driftsieve.detectors.state import record
from driftsieve.detectors.stepping import Step

_STATE = record(
    count=np.int64,
    mean=np.float64,
    rise=np.float64,
    lowest_rise=np.float64,
    fall=np.float64,
    highest_fall=np.float64,
    drift=np.bool_,
)


class PageHinkley(ScalarDetector):
    """Alarms when the sum of the values' distances from their mean moves `threshold` one way.

    The sum fades by `alpha` with each value, and a drift of `delta` a value is tolerated. `mode`
    is `up`, `down` or `both`. Alarms begin with value number `min_instances`, and after one the
    detector starts afresh.

    Page, "Continuous Inspection Schemes", 1954.

    >>> PageHinkley().update_many([0.2] * 500 + [0.8] * 100).tolist()
    [592]
    """

    def __init__(
        self,
        min_instances: int = 30,
        delta: float = 0.005,
        threshold: float = 50.0,
        alpha: float = 0.9999,
        mode: str = "both",
    ) -> None:
        self.min_instances = whole("min_instances", min_instances, 0)
        self.delta = number("delta", delta, 0, LARGEST_VALUE)
        self.threshold = number("threshold", threshold, 0)
        self.alpha = number("alpha", alpha, 0, 1)
        self.mode = choice("mode", mode, ("up", "down", "both"))
        self._state = np.zeros(1, _STATE)

    def _kernel(self) -> Step:
        most_rise = math.inf if self.mode == "down" else self.threshold
        most_fall = math.inf if self.mode == "up" else self.threshold
        limits = self.min_instances, self.delta, self.alpha, most_rise, most_fall
        return partial(_step, self._state, *limits)


@step_kernel
def _step(
    states: Records,
    min_instances: int,
    delta: float,
    alpha: float,
    most_rise: float,
    most_fall: float,
    value: float,
) -> None:
    state = states[0]
    if state.drift or state.count == 0:
        state.count = 0
        state.mean = state.rise = state.fall = 0.0
        state.lowest_rise, state.highest_fall = math.inf, -math.inf
        state.drift = False
    if not abs(value) <= LARGEST_VALUE:
        if not math.isfinite(value):
            return
        value = math.copysign(LARGEST_VALUE, value)
    state.count += 1
    state.mean += (1 / state.count) * (value - state.mean)
    distance = value - state.mean
    state.rise = alpha * state.rise + distance - delta
    state.fall = alpha * state.fall + distance + delta
    state.lowest_rise = state.rise if state.rise < state.lowest_rise else state.lowest_rise
    state.highest_fall = state.fall if state.fall > state.highest_fall else state.highest_fall
    rose = state.rise - state.lowest_rise > most_rise
    fell = state.highest_fall - state.fall > most_fall
    if (rose or fell) and state.count >= min_instances:
        state.drift = True
