"""Kolmogorov-Smirnov windowing."""

import math
import warnings
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import (
    LARGEST_WINDOW,
    Records,
    ScalarDetector,
)
from driftsieve.detectors.parameters import number, probability, whole
from driftsieve.detectors.state import Arrays, record
from driftsieve.detectors.stepping import Step
from driftsieve.errors import InputError

# `gap` is the latest statistic times `stat_size`, or -1 before any. `random` is the generator.
_STATE = record(count=np.int64, gap=np.int64, random=np.uint64, drift=np.bool_)
# The window is kept in order of value. `arrival` is the count at which a value came.
_ENTRY = record(value=np.float64, arrival=np.int64)
# Knuth's 64-bit linear congruential generator, of which only the upper half is used.
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
_HALF = np.uint64(32)


class KSWIN(ScalarDetector):
    """Alarms when the newest `stat_size` values differ in distribution from the older ones.

    Once the window holds `window_size` values, each new value draws `stat_size` of the older ones
    for a two-sided Kolmogorov-Smirnov test. A p-value up to `alpha`, with a statistic above 0.1, is
    an alarm, and empties the window. `window` gives values to start with. The draws follow
    `seed`, and None counts as 0, so that a run can always be repeated.

    Raab, Heusinger and Schleif, "Reactive Soft Prototype Computing for Concept Drift Streams",
    2020.

    >>> KSWIN().update_many([0.2] * 500 + [0.8] * 50).tolist()
    [513]
    """

    def __init__(
        self,
        alpha: float = 0.005,
        window_size: int = 100,
        stat_size: int = 30,
        seed: int | None = None,
        window: Iterable[float] | None = None,
    ) -> None:
        self.alpha = probability("alpha", alpha)
        self.window_size = whole("window_size", window_size, 2, LARGEST_WINDOW)
        self.stat_size = whole("stat_size", stat_size, 1)
        if self.window_size < 2 * self.stat_size:
            raise InputError(
                f"window_size must be at least twice stat_size, got {window_size} and {stat_size}"
            )
        self.seed = None if seed is None else whole("seed", seed, 0)
        if window is not None and not isinstance(window, Iterable):
            raise InputError(f"window must be a sequence of numbers, got {window!r}")
        given = [] if window is None else [number("each value in window", x) for x in window]
        first = given[-self.window_size :]
        self.window = tuple(first) or None
        self._state = np.zeros(1, _STATE)
        self._state["random"] = np.random.SeedSequence(self.seed or 0).generate_state(1, np.uint64)
        self._state["count"], self._state["gap"] = len(first), -1
        self._entries = np.zeros(self.window_size, _ENTRY)
        self._entries["value"][: len(first)] = np.sort(first)
        self._entries["arrival"][: len(first)] = np.argsort(first) + 1

    @property
    def p_value(self) -> float | None:
        """That of the latest test, or None while the window is filling."""
        state = self._state[0]
        tested = state["count"] >= self.window_size and state["gap"] >= 0
        return _p_value(self.stat_size, int(state["gap"])) if tested else None

    def _arrays(self) -> Arrays:
        return {"state": self._state, "entries": self._entries}

    def _is_consistent(self) -> bool:
        return bool(self._state["count"][0] >= 0)

    def _kernel(self) -> Step:
        size = self.stat_size
        significant = bisect_left(
            range(size + 1), True, key=lambda gap: _p_value(size, gap) <= self.alpha
        )
        return partial(_step, self._state, self._entries, size, max(significant, size // 10 + 1))


@lru_cache(maxsize=4096)
def _p_value(size: int, gap: int) -> float:
    """For two samples of `size` values whose statistic is `gap / size`."""
    from scipy.stats import ks_2samp  # slow to import, and only this detector needs it

    with warnings.catch_warnings():
        # Where the exact sum fails, near a p-value of 1, scipy says that it approximates.
        warnings.simplefilter("ignore", RuntimeWarning)
        return float(ks_2samp(np.arange(size), np.arange(size) + gap).pvalue)


@step_kernel
def _insert(entries: Records, count: int, value: float) -> None:
    """Put `value` in its place, instead of the oldest one if the window is full."""
    last = min(count, len(entries)) - 1
    hole = last
    if count > len(entries):
        while hole > 0 and entries[hole].arrival != count - len(entries):
            hole -= 1
    while hole > 0 and entries[hole - 1].value > value:
        entries[hole] = entries[hole - 1]
        hole -= 1
    while hole < last and entries[hole + 1].value < value:
        entries[hole] = entries[hole + 1]
        hole += 1
    entries[hole].value, entries[hole].arrival = value, count


@step_kernel
def _largest_gap(state: Any, entries: Records, stat_size: int) -> int:
    """Walk up the window, drawing each older value with the chance that completes the sample."""
    random, newest_old = state.random, state.count - stat_size
    wanted, left = stat_size, len(entries) - stat_size
    gap = largest = 0
    previous = math.nan
    for slot in range(len(entries)):
        entry = entries[slot]
        # Within a run of equal values the two distributions cannot be compared.
        largest = max(largest, abs(gap) * (entry.value != previous))
        previous = entry.value
        random = random * _MULTIPLIER + _INCREMENT
        old = int(entry.arrival <= newest_old)
        drawn = old & int(np.int64(random >> _HALF) * left < wanted << 32)
        wanted -= drawn
        left -= old
        gap += 1 - old - drawn
    state.random = random
    return largest


@step_kernel
def _step(states: Records, entries: Records, stat_size: int, critical: int, value: float) -> None:
    state = states[0]
    if state.drift:
        state.count = 0
        state.drift = False
    if not math.isfinite(value):
        return
    state.count += 1
    _insert(entries, state.count, value)
    if state.count >= len(entries):
        state.gap = _largest_gap(state, entries, stat_size)
        state.drift = state.gap >= critical
