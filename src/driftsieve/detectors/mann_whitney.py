"""A rank test of the newest values against a reference."""

import math
from functools import partial
from statistics import NormalDist

import numpy as np

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import LARGEST_WINDOW, Records, ScalarDetector, Values
from driftsieve.detectors.parameters import probability, whole
from driftsieve.detectors.state import Arrays, record
from driftsieve.detectors.stepping import Step

# `ties` is the sum of t^3 - t over the groups of t equal values in both windows together.
# It cannot overflow within `LARGEST_WINDOW`.
_STATE = record(count=np.int64, twice_u=np.int64, ties=np.int64, z_score=np.float64, drift=np.bool_)


class MannWhitneyU(ScalarDetector):
    """Alarms when the newest `window_size` values tend to be larger than the first `window_size`.

    The one-sided test runs on every value once both windows are full. It uses the normal
    approximation, corrected for ties and continuity. After an alarm the next values become the
    reference. `alpha` is the level of one test, not of the whole stream.

    Laanen, "Concept Drift Detection Using the Distance to the Decision Boundary", section 4.4.

    >>> detector = MannWhitneyU(window_size=20)
    >>> detector.update_many([0.0, 0.1] * 30 + [0.2] * 20).tolist()
    [68]
    """

    def __init__(self, window_size: int = 100, alpha: float = 0.005) -> None:
        self.window_size = whole("window_size", window_size, 2, LARGEST_WINDOW)
        self.alpha = probability("alpha", alpha)
        self._state = np.zeros(1, _STATE)
        self._reference = np.zeros(self.window_size)
        self._recent = np.zeros(self.window_size)

    @property
    def p_value(self) -> float | None:
        """That of the latest test, or None while the windows are filling."""
        if self._state["count"][0] < 2 * self.window_size:
            return None
        return math.erfc(self._state["z_score"][0] / math.sqrt(2)) / 2

    def _arrays(self) -> Arrays:
        return {"state": self._state, "reference": self._reference, "recent": self._recent}

    def _kernel(self) -> Step:
        critical = -NormalDist().inv_cdf(self.alpha)
        return partial(_step, self._state, self._reference, self._recent, critical)


@step_kernel
def _rank(window: Values, filled: int, value: float) -> tuple[int, int]:
    """How many of the first `filled` values lie below `value`, and how many equal it."""
    below = equal = 0
    for slot in range(filled):
        below += window[slot] < value
        equal += window[slot] == value
    return below, equal


@step_kernel
def _step(
    states: Records, reference: Values, recent: Values, critical: float, value: float
) -> None:
    state = states[0]
    size = len(reference)
    if state.drift:
        state.count = state.twice_u = state.ties = 0
        state.drift = False
    if not math.isfinite(value):
        return
    slot = state.count % size
    state.count += 1
    if state.count <= size:
        equal = _rank(reference, slot, value)[1]
        state.ties += 3 * equal * (equal + 1)
        reference[slot] = value
        return

    filled = slot
    if state.count > 2 * size:
        filled = size
        below, equal = _rank(reference, size, recent[slot])
        state.twice_u -= 2 * below + equal
        equal += _rank(recent, size, recent[slot])[1]
        state.ties -= 3 * equal * (equal - 1)
        recent[slot] = math.nan  # equal to nothing
    below, equal = _rank(reference, size, value)
    state.twice_u += 2 * below + equal
    equal += _rank(recent, filled, value)[1]
    state.ties += 3 * equal * (equal + 1)
    recent[slot] = value
    if state.count < 2 * size:
        return

    both = 2 * size
    variance = size * size / 12 * (both + 1 - state.ties / (both * (both - 1)))
    excess = (state.twice_u - size * size - 1) / 2
    state.z_score = excess / math.sqrt(variance) if variance > 0 else -math.inf
    if state.z_score > critical:
        state.drift = True
