"""The `literal` preset: the paper's machine, and its Granger test on differences of the trend."""

import numpy as np

from driftsieve.compiled import kernel
from driftsieve.detectors.base import Indices, Records, Values
from driftsieve.detectors.rrbm.granger import LEAST_PAST
from driftsieve.detectors.rrbm.literal_training import score_and_train_literally
from driftsieve.detectors.rrbm.machine import Machine
from driftsieve.detectors.rrbm.trend import ErrorTrend
from driftsieve.detectors.state import Arrays

_TINY = 1e-300


class LiteralMachine(Machine):
    _train = staticmethod(score_and_train_literally)


class LiteralTrend(ErrorTrend):
    """Alarms when a difference of the trend does not help to forecast the next one."""

    _coefficients = 2
    _tests_at_once = 1

    def __init__(self, *, alpha: float, max_window: int, min_shift: float, settling: int) -> None:
        super().__init__(alpha=alpha, max_window=max_window, min_shift=min_shift, settling=settling)
        self._trends = np.zeros_like(self._history)

    def arrays(self) -> Arrays:
        return super().arrays() | {"trends": self._trends}

    def _scan(self, errors: Values, widths: Indices, drifts: Indices) -> int:
        critical, _, settling = self._limits
        held = self._state, self._tests, self._history, self._trends
        return _scan(*held, errors, widths, critical, settling, drifts)


@kernel
def _fit(x: Values, y: Values) -> tuple[float, float]:
    """The least-squares slope of `y` on `x`, and its F statistic."""
    x_mean, y_mean = x.mean(), y.mean()
    xx = xy = yy = 0.0
    for t in range(len(x)):
        xx += (x[t] - x_mean) ** 2
        xy += (x[t] - x_mean) * (y[t] - y_mean)
        yy += (y[t] - y_mean) ** 2
    slope = xy / max(xx, _TINY)
    return slope, slope * xy * (len(x) - 2) / max(yy - slope * xy, _TINY)


@kernel
def _scan(
    states: Records,
    tests: Records,
    history: Values,
    trends: Values,
    errors: Values,
    widths: Indices,
    critical: Values,
    settling: int,
    drifts: Indices,
) -> int:
    state, found, room = states[0], 0, len(history)
    times = np.arange(room).astype(np.float64)
    for index in range(len(errors)):
        for slot in range(room - 1):
            history[slot], trends[slot] = history[slot + 1], trends[slot + 1]
        history[-1] = errors[index]
        width = min(max(widths[index], 1), room)
        trends[-1] = _fit(times[:width], history[room - width :])[0]  # Eq. 28
        state.usable = min(state.usable + 1, room)
        state.drift = False
        if state.usable < LEAST_PAST + 2:
            continue
        steps = trends[room - state.usable + 1 :] - trends[room - state.usable : -1]
        f_statistic = _fit(steps[:-1], steps[1:])[1]
        state.drift = f_statistic <= critical[len(steps) - 1]
        for which in range(1 + state.drift):
            test = tests[which]
            test.trend, test.shift, test.f_statistic = trends[-1], steps[-1], f_statistic
            test.window, test.span = len(steps) - 1, 1
        if state.drift:
            state.usable = -settling
            drifts[found] = index
            found += 1
    return found
