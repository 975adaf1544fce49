"""Waiting out adversarial concepts: a shift is a warning, and an alarm only if it lasts."""

from typing import Any

import numpy as np

from driftsieve.compiled import kernel
from driftsieve.detectors.base import Indices, Records, Values
from driftsieve.detectors.rrbm.granger import LEAST_PAST, SPANS, breaks_with_past, keep_as_alarm
from driftsieve.detectors.rrbm.trend import ErrorTrend
from driftsieve.detectors.state import Arrays, record

# `age` counts mini-batches from that of the warning, and is 0 outside one. `level` and `deviation`
# are the error's before the shift. `during` is its mean excess for as long as a burst could last,
# and `after` the sum of its excess from then on.
_WARNING = record(
    age=np.int64, level=np.float64, deviation=np.float64, during=np.float64, after=np.float64
)
_OPEN, _LASTS, _PASSED = range(3)
_LASTING_SHARE = 0.4
"""The part of a shift that must remain. It is below a half, since the machine is relearning."""
_LASTING_DEVIATIONS = 4.0
"""What remains must stand out by itself, or the noise after a weak burst would often pass."""
_FEWEST_LOOKS, _MOST_LOOKS = 2, SPANS[-1]


class WaitingTrend(ErrorTrend):
    """After a shift it lets `patience` mini-batches pass, and asks whether it is still there."""

    def __init__(self, patience: int, **limits: Any) -> None:
        super().__init__(**limits)
        self._patience, self._warning = patience, np.zeros(1, _WARNING)

    def arrays(self) -> Arrays:
        return super().arrays() | {"warning": self._warning}

    def is_consistent(self) -> bool:
        is_span_in_range = 0 <= self._tests["span"][0] <= len(self._history) - LEAST_PAST
        return super().is_consistent() and bool(is_span_in_range)

    @property
    def warning_detected(self) -> bool:
        return bool(self._warning["age"][0])

    def _scan(self, errors: Values, widths: Indices, drifts: Indices) -> int:
        held = self._state, self._tests, self._history, self._warning
        return _scan(*held, errors, widths, *self._limits, self._patience, drifts, self.waits)


@kernel
def _weigh(warning: Any, test: Any, error: float, patience: int) -> int:
    level = warning.level
    if test.shift < 0 and test.trend < 0:
        # A machine that is still learning would have got further by now.
        level += test.trend * (LEAST_PAST / 2 + test.span + warning.age)
    excess, looks = (error - level) * np.sign(test.shift), warning.age - patience
    if looks <= 0:
        warning.during += excess / patience
        return _OPEN
    warning.after += excess
    remains = warning.after / looks > _LASTING_SHARE * max(abs(test.shift), warning.during)
    stands_out = warning.after > _LASTING_DEVIATIONS * warning.deviation * np.sqrt(looks)
    if remains and stands_out and looks >= _FEWEST_LOOKS:
        return _LASTS
    return _OPEN if looks < (_MOST_LOOKS if remains else test.span) else _PASSED


@kernel
def _scan(
    states: Records,
    tests: Records,
    history: Values,
    warnings: Records,
    errors: Values,
    widths: Indices,
    critical: Values,
    min_shift: float,
    settling: int,
    patience: int,
    drifts: Indices,
    waits: Indices,
) -> int:
    state, test, warning, found = states[0], tests[0], warnings[0], 0
    for index in range(len(errors)):
        state.drift = False
        if not warning.age:
            if breaks_with_past(
                state, test, history, errors[index], widths[index], critical, min_shift
            ):
                past = history[-test.span - LEAST_PAST : -test.span]
                warning.age, warning.during, warning.after = 1, 0.0, 0.0
                warning.level, warning.deviation = past.mean(), past.std()
            continue
        verdict = _weigh(warning, test, errors[index], patience)
        if verdict == _LASTS:
            keep_as_alarm(state, tests, settling)
            drifts[found], waits[found] = index, warning.age
            found += 1
        elif verdict == _PASSED:
            # Forget the burst, which would otherwise widen what counts as usual.
            for slot in range(len(history) - 1, test.span - 1, -1):
                history[slot] = history[slot - test.span]
            state.usable -= test.span
        warning.age = warning.age + 1 if verdict == _OPEN else 0
    return found
