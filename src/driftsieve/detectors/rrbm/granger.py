"""The Granger step: does the past of the error still forecast its newest values?

The restricted model forecasts each mini-batch's error from a linear trend (Eq. 28) and the error
before it. The full model adds a level term for the newest few. An F test compares the two.
"""

from typing import Any

import numpy as np

from driftsieve.compiled import kernel
from driftsieve.detectors.base import Indices, Records, Values
from driftsieve.detectors.state import record

TEST = record(
    trend=np.float64, shift=np.float64, f_statistic=np.float64, window=np.int64, span=np.int64
)
STATE = record(usable=np.int64, drift=np.bool_)

SPANS = (4, 8, 16, 32)
"""How many of the newest mini-batches the level term covers. Each is tried."""
COEFFICIENTS = 4
LEAST_PAST = 20
LEAST_WINDOW_FOR_A_FALL = 100
"""In a younger window, a fall is the machine learning the last change."""
LEAST_REAL_SHARE = 0.75
"""The part of a shift that must also show against the plain mean of the errors just before."""
_TINY = 1e-12


@kernel
def _detrend(errors: Values, now: Values, before: Values) -> float:
    """Take the least-squares lines out of the errors and of their lags. Returns Eq. 28's slope.

    Both in one loop, since each sum must wait for its own last addition.
    """
    count = len(now)
    middle, spread = (count - 1) / 2, count * (count * count - 1) / 12
    total = moment = lag_total = lag_moment = 0.0
    for t in range(count):
        total += errors[t + 1]
        moment += (t - middle) * errors[t + 1]
        lag_total += errors[t]
        lag_moment += (t - middle) * errors[t]
    mean, lag_mean = total / count, lag_total / count
    slope, lag_slope = moment / spread, lag_moment / spread
    for t in range(count):
        now[t] = errors[t + 1] - mean - slope * (t - middle)
        before[t] = errors[t] - lag_mean - lag_slope * (t - middle)
    return slope


@kernel
def strongest_shift(errors: Values, test: Any, min_shift: float) -> None:
    """Fill `test` for the span with the largest F. The first error serves only as a lag.

    The trend and the lag are projected out once, after which each span costs a few sums.
    """
    count = len(errors) - 1
    now, before = np.empty(count), np.empty(count)
    test.trend = _detrend(errors, now, before)
    test.window, test.span, test.shift, test.f_statistic = count, 0, 0.0, 0.0
    now_now = now_before = 0.0
    before_before = _TINY
    for t in range(count):
        now_now += now[t] * now[t]
        now_before += now[t] * before[t]
        before_before += before[t] * before[t]
    carry_over = now_before / before_before
    unexplained = now_now - carry_over * now_before

    for span in SPANS:
        past = count - span
        if past < LEAST_PAST or past < 2 * span:
            break
        level_now = level_before = change = 0.0
        for t in range(past, count):
            level_now += now[t]
            level_before += before[t]
            change += errors[t + 1] - (errors[t + 1 - span] + errors[t + 1 - 2 * span]) / 2
        level_level = span * past / count * (1 - 3 * span * past / (count * count - 1))
        level_level -= level_before * level_before / before_before
        level_now -= carry_over * level_before
        if level_level < _TINY:
            continue
        shift = level_now / level_level
        # A learning curve that flattens lies above its own trend, though the error never rose.
        if abs(shift) <= min_shift or change / (span * shift) < LEAST_REAL_SHARE:
            continue
        if shift < 0 and count < LEAST_WINDOW_FOR_A_FALL:
            continue
        left = unexplained - shift * level_now
        f_statistic = shift * level_now * (count - COEFFICIENTS) / (left if left > _TINY else _TINY)
        if f_statistic > test.f_statistic:
            test.span, test.shift, test.f_statistic = span, shift, f_statistic


@kernel
def breaks_with_past(
    state: Any,
    test: Any,
    history: Values,
    error: float,
    width: int,
    critical: Values,
    min_shift: float,
) -> bool:
    """Add an error to the history, and say whether the past now fails to forecast it."""
    for slot in range(len(history) - 1):
        history[slot] = history[slot + 1]
    history[-1] = error
    if state.usable < len(history):
        state.usable += 1
    # ADWIN may not cut the window below what the shortest test needs.
    shortest = LEAST_PAST + SPANS[0] + 1
    if state.usable < shortest:
        return False
    if width < state.usable:
        state.usable = width if width > shortest else shortest
    strongest_shift(history[len(history) - state.usable :], test, min_shift)
    return bool(test.f_statistic > critical[test.window])


@kernel
def keep_as_alarm(state: Any, tests: Records, settling: int) -> None:
    latest, alarm = tests[0], tests[1]
    alarm.trend, alarm.shift = latest.trend, latest.shift
    alarm.f_statistic = latest.f_statistic
    alarm.window, alarm.span = latest.window, latest.span
    state.usable = -settling
    state.drift = True


@kernel
def scan(
    states: Records,
    tests: Records,
    history: Values,
    errors: Values,
    widths: Indices,
    critical: Values,
    min_shift: float,
    settling: int,
    drifts: Indices,
) -> int:
    """Test after each error. `tests` keeps the latest test and the latest that raised an alarm."""
    state, found = states[0], 0
    for index in range(len(errors)):
        state.drift = False
        if breaks_with_past(
            state, tests[0], history, errors[index], widths[index], critical, min_shift
        ):
            keep_as_alarm(state, tests, settling)
            drifts[found] = index
            found += 1
    return found
