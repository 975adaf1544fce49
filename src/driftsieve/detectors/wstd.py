"""The Wilcoxon rank sum test drift detector."""

import math
from functools import partial
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import (
    LARGEST_WINDOW,
    Records,
    WarningDetector,
)
from driftsieve.detectors.parameters import probability, whole
from driftsieve.detectors.state import Arrays, record
from driftsieve.detectors.stepping import Step

# The ring holds both windows, and the next value goes into `slot`.
_STATE = record(
    count=np.int64,
    slot=np.int64,
    old_errors=np.int64,
    recent_errors=np.int64,
    z_score=np.float64,
    warning=np.bool_,
    drift=np.bool_,
)


class WSTD(WarningDetector):
    """Alarms when the newest `window_size` errors rank differently from those before them.

    The older window holds from `window_size` to `max_old_size` values. A two-sided rank sum test,
    without a correction for ties, runs on every value: below `warning_significance` is a warning,
    and below `drift_significance` an alarm, after which the detector starts afresh. Only a value
    of 1 is an error.

    Barros, Hidalgo and Cabral, "Wilcoxon Rank Sum Test Drift Detector", 2018.

    >>> WSTD().update_many([0, 0, 0, 1] * 100 + [1] * 50).tolist()
    [412]
    """

    takes = "errors"

    def __init__(
        self,
        window_size: int = 30,
        warning_significance: float = 0.05,
        drift_significance: float = 0.003,
        max_old_size: int = 4000,
    ) -> None:
        self.window_size = whole("window_size", window_size, 1, LARGEST_WINDOW)
        self.warning_significance = probability("warning_significance", warning_significance)
        self.drift_significance = probability("drift_significance", drift_significance)
        self.max_old_size = whole("max_old_size", max_old_size, self.window_size, LARGEST_WINDOW)
        self._state = np.zeros(1, _STATE)
        self._ring = np.zeros(self.window_size + self.max_old_size, np.bool_)

    @property
    def statistic(self) -> float | None:
        """The latest test's z-score, positive if errors rose. None while the windows fill."""
        state = self._state[0]
        return None if state["count"] < 2 * self.window_size else float(state["z_score"])

    @property
    def p_value(self) -> float | None:
        """That of the latest test, or None while the windows are filling."""
        z_score = self.statistic
        return None if z_score is None else math.erfc(abs(z_score) / math.sqrt(2))

    def _arrays(self) -> Arrays:
        return {"state": self._state, "ring": self._ring}

    def _is_consistent(self) -> bool:
        return bool(0 <= self._state["slot"][0] < len(self._ring))

    def _kernel(self) -> Step:
        levels = self.warning_significance, self.drift_significance
        critical = (-NormalDist().inv_cdf(level / 2) for level in levels)
        recent = whole("window_size", self.window_size, 1, len(self._ring))
        return partial(_step, self._state, self._ring, recent, *critical)


@step_kernel
def _step(
    states: Records,
    ring: NDArray[np.bool_],
    recent: int,
    warning_z: float,
    drift_z: float,
    value: float,
) -> None:
    state = states[0]
    if state.drift:
        state.count = state.slot = state.old_errors = state.recent_errors = 0
        state.drift = False
    if not math.isfinite(value):
        return
    error, slot = value == 1, state.slot
    state.count += 1
    if state.count > len(ring):
        state.old_errors -= ring[slot]
    if state.count > recent:
        # A negative index wraps around, as the ring does.
        state.old_errors += ring[slot - recent]
        state.recent_errors -= ring[slot - recent]
    state.recent_errors += error
    ring[slot] = error
    state.slot = slot + 1 if slot + 1 < len(ring) else 0
    old = min(state.count, len(ring)) - recent
    if old < recent:
        return
    # With only two distinct values, the rank sum's distance from its mean needs no ranking.
    excess = (state.recent_errors * old - state.old_errors * recent) / 2
    state.z_score = excess / math.sqrt(old * recent * (old + recent + 1) * (1 / 12))
    state.drift = abs(state.z_score) > drift_z
    state.warning = (abs(state.z_score) > warning_z) & (not state.drift)
