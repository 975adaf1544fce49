"""The Reactive Drift Detection Method."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import (
    LARGEST_WINDOW,
    Records,
    WarningDetector,
)
from driftsieve.detectors.parameters import number, whole
from driftsieve.detectors.state import Arrays, record
from driftsieve.detectors.stepping import Step

# The ring holds the newest `stored` errors, and the next goes into `slot`. `warned` is the length
# of the current warning.
_STATE = record(
    count=np.int64,
    errors=np.int64,
    slot=np.int64,
    stored=np.int64,
    warned=np.int64,
    best_rate=np.float64,
    best_deviation=np.float64,
    warning=np.bool_,
    drift=np.bool_,
)
Ring = NDArray[np.bool_]
Point = tuple[float, float]
"""An error rate and its standard error."""


class _Limits(NamedTuple):
    min_instances: int
    warning_threshold: float
    drift_threshold: float
    max_concept_size: int
    warning_limit: int


class RDDM(WarningDetector):
    """DDM that stays sensitive in long concepts, by forgetting their older part.

    From value number `min_instances`, the error rate plus its standard error is compared with the
    lowest such point: `warning_threshold` standard errors above it is a warning, `drift_threshold`
    an alarm. A warning that outlasts `warning_limit` values is an alarm too. After an alarm the
    rate is that of the values since the warning began. A concept of `max_concept_size` values is
    cut to its newest `min_concept_size`, with no alarm. Only a value of 1 is an error.

    Barros, Cabral, Goncalves and Santos, "RDDM: Reactive Drift Detection Method", 2017.

    >>> RDDM().update_many([0, 0, 0, 1] * 100 + [1] * 50).tolist()
    [413]
    """

    takes = "errors"

    def __init__(
        self,
        min_instances: int = 129,
        warning_threshold: float = 1.773,
        drift_threshold: float = 2.258,
        max_concept_size: int = 40_000,
        min_concept_size: int = 7000,
        warning_limit: int = 1400,
    ) -> None:
        self.min_instances = whole("min_instances", min_instances, 0)
        self.warning_threshold = number("warning_threshold", warning_threshold, 0)
        self.drift_threshold = number("drift_threshold", drift_threshold, 0)
        self.min_concept_size = whole("min_concept_size", min_concept_size, 1, LARGEST_WINDOW)
        self.max_concept_size = whole(
            "max_concept_size", max_concept_size, self.min_concept_size + 1
        )
        self.warning_limit = whole("warning_limit", warning_limit, 1)
        self._state = np.zeros(1, _STATE)
        self._state["best_rate"] = math.inf
        self._ring = np.zeros(self.min_concept_size, np.bool_)

    def _arrays(self) -> Arrays:
        return {"state": self._state, "ring": self._ring}

    def _is_consistent(self) -> bool:
        state, size = self._state[0], len(self._ring)
        return bool(0 <= state["slot"] < size and 0 <= state["stored"] <= size)

    def _kernel(self) -> Step:
        limits = _Limits(*(getattr(self, name) for name in _Limits._fields))
        return partial(_step, self._state, self._ring, limits)


@step_kernel
def _excess(best: Point, deviations: float, rate: float, count: int) -> float:
    """Positive if the rate plus its standard error lies `deviations` above the best rate.

    Both sides are squared, which spares a root on every value.
    """
    room = best[0] + deviations * best[1] - rate
    return rate * (1 - rate) - room * abs(room) * count


@step_kernel
def _lower(best: Point, rate: float, count: int) -> Point:
    if _excess(best, 1.0, rate, count) < 0:
        return rate, math.sqrt(rate * (1 - rate) / count)
    return best


@step_kernel
def _recount(state: Any, ring: Ring, min_instances: int) -> None:
    """Start again from the stored errors. The lowest point is forgotten only after an alarm."""
    count, errors, after_alarm = 0, 0, state.drift
    best = (math.inf, 0.0) if after_alarm else (state.best_rate, state.best_deviation)
    # A negative index wraps around, as the ring does.
    for slot in range(state.slot - state.stored, state.slot):
        count += 1
        errors += ring[slot]
        if after_alarm and count > min_instances:
            best = _lower(best, errors / count, count)
    state.count, state.errors = count, errors
    state.best_rate, state.best_deviation = best


@step_kernel
def _step(states: Records, ring: Ring, limits: _Limits, value: float) -> None:
    state = states[0]
    state.drift = False
    if not math.isfinite(value):
        return
    error = value == 1
    ring[state.slot] = error
    state.slot = state.slot + 1 if state.slot + 1 < len(ring) else 0
    state.stored = min(state.stored + 1, len(ring))
    state.count += 1
    state.errors += error
    state.warning = False
    if state.count < limits.min_instances:
        return
    rate = state.errors / state.count
    best = _lower((state.best_rate, state.best_deviation), rate, state.count)
    state.best_rate, state.best_deviation = best
    if _excess(best, limits.drift_threshold, rate, state.count) > 0:
        state.drift = True
        state.stored = min(state.warned + 1, state.stored)
    elif _excess(best, limits.warning_threshold, rate, state.count) > 0:
        if state.warned < limits.warning_limit:
            state.warned += 1
            state.warning = True
            return
        state.drift = True
        state.stored = 1
    state.warned = 0
    if state.drift or state.count >= limits.max_concept_size:
        _recount(state, ring, limits.min_instances)
