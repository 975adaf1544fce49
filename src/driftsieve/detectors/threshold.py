"""A fixed or learned limit on single values."""

import math
from typing import Any

import numpy as np

from driftsieve.compiled import kernel
from driftsieve.detectors.base import Indices, Records, ScalarDetector, Values
from driftsieve.detectors.parameters import number, whole
from driftsieve.detectors.state import record

_STATE = record(to_learn=np.int64, largest=np.float64, limit=np.float64, drift=np.bool_)


class Threshold(ScalarDetector):
    """Alarms on every value above `threshold`.

    With `threshold=None` the first `warm_up` values are taken as the normal range, and the
    threshold becomes `margin` times the largest of them.

    Laanen, "Concept Drift Detection Using the Distance to the Decision Boundary", section 4.4.

    >>> Threshold().update_many([0.0, 0.013, 0.021, 0.0]).tolist()
    [2]
    >>> detector = Threshold(None, warm_up=3, margin=2.0)
    >>> detector.update_many([0.1, 0.25, 0.2, 0.4, 0.6]).tolist(), detector.threshold
    ([4], 0.5)
    """

    def __init__(
        self, threshold: float | None = 0.015, warm_up: int = 100, margin: float = 1.0
    ) -> None:
        self._given = None if threshold is None else number("threshold", threshold)
        self.warm_up = whole("warm_up", warm_up, 1)
        self.margin = number("margin", margin, 0)
        self._state = np.zeros(1, _STATE)
        if self._given is None:
            self._state["to_learn"] = self.warm_up
            self._state["largest"] = -math.inf
        else:
            self._state["limit"] = self._given

    @property
    def threshold(self) -> float | None:
        """The threshold in force, or None while it is being learned."""
        return None if self._state["to_learn"][0] else float(self._state["limit"][0])

    def _parameters(self) -> dict[str, Any]:
        return super()._parameters() | {"threshold": self._given}

    def _scan(self, values: Values, drifts: Indices) -> int:
        return _scan(self._state, values, drifts, self.margin)


@kernel
def _scan(states: Records, values: Values, drifts: Indices, margin: float) -> int:
    state = states[0]
    found = 0
    for index in range(len(values)):
        value = values[index]
        state.drift = False
        if not math.isfinite(value):
            continue
        if state.to_learn:
            state.to_learn -= 1
            if value > state.largest:
                state.largest = value
                state.limit = margin * value
        elif value > state.limit:
            state.drift = True
            drifts[found] = index
            found += 1
    return found
