"""Adaptive windowing."""

import math
from functools import partial
from typing import Any

import numpy as np

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import LARGEST_VALUE, Indices, Records, ScalarDetector, Values
from driftsieve.detectors.parameters import probability, whole
from driftsieve.detectors.state import Arrays, record
from driftsieve.detectors.stepping import Step

# `scatter` is the sum of squared deviations from the mean.
_STATE = record(
    ticks=np.int64, width=np.int64, total=np.float64, scatter=np.float64, drift=np.bool_
)
# Row n of the table holds buckets of 2^n values each, oldest first.
_BUCKET = record(total=np.float64, scatter=np.float64)
_LEVELS = 48
SPARE_LEVELS = 2
"""Empty in any real window. A merge can reach the first, and a cut looks one level further."""
# As one array, these cost a single update less than as four arguments.
_LIMITS = record(delta=np.float64, clock=np.int64, least=np.int64, grace_period=np.int64)


class ADWIN(ScalarDetector):
    """Alarms when an older and a newer part of its window have different means.

    The window is summarised in up to `max_buckets` buckets of each power of two. Every `clock`
    values, once it holds more than `grace_period`, cuts between buckets that leave
    `min_window_length` values on both sides are tested at the confidence `delta`. Rises and falls
    both count, and the value after an alarm starts an empty window.

    Bifet and Gavalda, "Learning from Time-Changing Data with Adaptive Windowing", 2007.

    >>> ADWIN().update_many([0.2] * 500 + [0.8] * 100).tolist()
    [543]
    """

    def __init__(
        self,
        delta: float = 0.002,
        clock: int = 32,
        max_buckets: int = 5,
        min_window_length: int = 5,
        grace_period: int = 10,
    ) -> None:
        self.delta = probability("delta", delta)
        self.clock = whole("clock", clock, 1)
        self.max_buckets = whole("max_buckets", max_buckets, 2, 10_000)
        self.min_window_length = whole("min_window_length", min_window_length, 1)
        self.grace_period = whole("grace_period", grace_period, 0)
        self._state = np.zeros(1, _STATE)
        self._buckets = np.zeros((_LEVELS, self.max_buckets + 1), _BUCKET)
        self._filled = np.zeros(_LEVELS, np.int64)

    @property
    def width(self) -> int:
        """The number of values in the window."""
        return int(self._state["width"][0])

    @property
    def estimation(self) -> float:
        """The mean of the window."""
        return float(self._state["total"][0]) / max(self.width, 1)

    def _arrays(self) -> Arrays:
        return {"state": self._state, "buckets": self._buckets, "filled": self._filled}

    def _is_consistent(self) -> bool:
        filled = self._filled.tolist()
        held = sum(count << level for level, count in enumerate(filled))
        fits = all(0 <= count <= self.max_buckets for count in filled)
        return fits and not any(filled[-SPARE_LEVELS:]) and held == self.width

    def _kernel(self) -> Step:
        limits = np.array([self._limits()], _LIMITS)
        return partial(_step, self._state, self._buckets, self._filled, limits)

    def _limits(self) -> tuple[float, int, int, int]:
        return self.delta, self.clock, self.min_window_length, self.grace_period


class AdaptiveWindow(ADWIN):
    """ADWIN as a window that sizes itself: a change drops the stale part and keeps the rest."""

    def widths(self, values: Values) -> Indices:
        """Take in values, and return the width of the window after each."""
        widths, drifts = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
        limits = self._limits()
        scan_window(self._state, self._buckets, self._filled, values, drifts, widths, *limits)
        return widths


@step_kernel
def _shift(buckets: Records, filled: Indices, level: int, dropped: int) -> None:
    filled[level] -= dropped
    for slot in range(filled[level]):
        buckets[level, slot].total = buckets[level, slot + dropped].total
        buckets[level, slot].scatter = buckets[level, slot + dropped].scatter


@step_kernel
def _append(state: Any, buckets: Records, filled: Indices, value: float) -> None:
    if state.width:
        offset = value - state.total / state.width
        state.scatter += state.width * offset * offset / (state.width + 1)
    state.width += 1
    state.total += value
    total, scatter = value, 0.0
    for level in range(_LEVELS):
        buckets[level, filled[level]].total = total
        buckets[level, filled[level]].scatter = scatter
        filled[level] += 1
        if filled[level] < buckets.shape[1]:
            break
        first, second = buckets[level, 0], buckets[level, 1]
        difference = first.total - second.total
        total = first.total + second.total
        scatter = first.scatter + second.scatter + difference * difference / (2 << level)
        _shift(buckets, filled, level, 2)


@step_kernel
def _cut_oldest(state: Any, buckets: Records, filled: Indices, delta: float, least: int) -> bool:
    """Drop the oldest bucket if any cut separates two different means."""
    top = 0
    while filled[top + 1]:
        top += 1
    confidence = math.log(2 * math.log(state.width) / delta)
    variance = state.scatter / state.width if state.scatter > 0 else 0.0
    too_small = 1.9 * variance * confidence * state.width
    older, older_total = 0, 0.0
    for level in range(top, -1, -1):
        for slot in range(filled[level]):
            older += 1 << level
            older_total += buckets[level, slot].total
            newer = state.width - older
            if older < least or newer < least:
                continue
            # A first look with no division or root: most cuts fall far short of the first term.
            gap = older_total * state.width - state.total * older
            if gap * gap < too_small * older * newer:
                continue
            harmonic = 1 / (older - least + 1) + 1 / (newer - least + 1)
            bound = math.sqrt(2 * harmonic * variance * confidence) + 2 / 3 * confidence * harmonic
            if abs(older_total / older - (state.total - older_total) / newer) > bound:
                oldest, size = buckets[top, 0], 1 << top
                state.width -= size
                state.total -= oldest.total
                offset = oldest.total / size - state.total / state.width
                weight = size / (size + state.width) * state.width
                state.scatter -= oldest.scatter + weight * offset * offset
                _shift(buckets, filled, top, 1)
                return True
    return False


@step_kernel
def _take(
    state: Any,
    buckets: Records,
    filled: Indices,
    value: float,
    delta: float,
    clock: int,
    least: int,
    grace_period: int,
) -> None:
    state.drift = False
    if not math.isfinite(value):
        return
    _append(state, buckets, filled, min(max(value, -LARGEST_VALUE), LARGEST_VALUE))
    state.ticks += 1
    if state.ticks % clock == 0 and state.width > grace_period:
        while _cut_oldest(state, buckets, filled, delta, least):
            state.drift = True


@step_kernel
def _step(
    states: Records, buckets: Records, filled: Indices, limits: Records, value: float
) -> None:
    state = states[0]
    if state.drift:
        state.ticks = state.width = 0
        state.total = state.scatter = 0.0
        for level in range(_LEVELS):
            filled[level] = 0
    limit = limits[0]
    _take(state, buckets, filled, value, limit.delta, limit.clock, limit.least, limit.grace_period)


@step_kernel
def scan_window(
    states: Records,
    buckets: Records,
    filled: Indices,
    values: Values,
    drifts: Indices,
    widths: Indices,
    delta: float,
    clock: int,
    min_window_length: int,
    grace_period: int,
) -> int:
    """Keep the window on alarms, record its width after each value, and count the alarms."""
    state, found = states[0], 0
    limits = delta, clock, min_window_length, grace_period
    for index in range(len(values)):
        _take(state, buckets, filled, values[index], *limits)
        if state.drift:
            drifts[found] = index
            found += 1
        widths[index] = state.width
    return found
