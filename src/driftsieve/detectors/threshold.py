"""A fixed or learned limit on single values."""

import math
from functools import partial
from typing import Any

import numpy as np

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import (
    LARGEST_VALUE,
    LARGEST_WINDOW,
    Records,
    ScalarDetector,
    Values,
)
from driftsieve.detectors.parameters import choice, number, probability, whole
from driftsieve.detectors.state import Arrays, record
from driftsieve.detectors.stepping import Step
from driftsieve.errors import InputError

_STATE = record(to_learn=np.int64, largest=np.float64, limit=np.float64, drift=np.bool_)
# `scatter` is the sum of squared deviations from the mean.
_MOMENTS = record(count=np.int64, mean=np.float64, scatter=np.float64)
_RULE_DEFAULTS = {"rule": "range", "tail": 0.05, "deviations": 3.0}


class Threshold(ScalarDetector):
    """Alarms on every value above `threshold`.

    With `threshold=None` it is learned from the first `warm_up` values, as `margin` times what
    `rule` gives:

    - `range`: the largest of them;
    - `quantile`: the level above which a value is reached by less than the share `tail` of them;
    - `deviations`: their mean plus `deviations` sample standard deviations.

    Laanen, "Concept Drift Detection Using the Distance to the Decision Boundary", section 4.4.

    >>> Threshold().update_many([0.0, 0.013, 0.021, 0.0]).tolist()
    [2]
    >>> detector = Threshold(None, warm_up=3, margin=2.0)
    >>> detector.update_many([0.1, 0.25, 0.2, 0.4, 0.6]).tolist(), detector.threshold
    ([4], 0.5)
    >>> detector = Threshold(None, warm_up=3, rule="deviations")
    >>> detector.update_many([1, 2, 3, 5, 6]).tolist(), detector.threshold
    ([4], 5.0)
    """

    def __init__(
        self,
        threshold: float | None = 0.015,
        warm_up: int = 100,
        margin: float = 1.0,
        rule: str = "range",
        tail: float = 0.05,
        deviations: float = 3.0,
    ) -> None:
        self._given = None if threshold is None else number("threshold", threshold)
        self.rule = choice("rule", rule, ("range", "quantile", "deviations"))
        if self.rule != "range" and threshold is not None:
            raise InputError(f"the rule {rule} learns the threshold, so it needs threshold=None")
        self.warm_up = whole("warm_up", warm_up, 2 if self.rule == "deviations" else 1)
        self.margin = number("margin", margin, 0)
        self.tail = probability("tail", tail)
        self.deviations = number("deviations", deviations, 0)
        self._state = np.zeros(1, _STATE)
        if self._given is None:
            self._state["to_learn"] = self.warm_up
            self._state["largest"] = -math.inf
        else:
            self._state["limit"] = self._given
        # Each of these is empty unless it is the rule's.
        self._moments = np.zeros(int(self.rule == "deviations"), _MOMENTS)
        self._highest = np.full(self._tail_size() if self.rule == "quantile" else 0, -math.inf)

    def _tail_size(self) -> int:
        whole("warm_up", self.warm_up, 1, LARGEST_WINDOW)
        # Rounded first, since 0.07 * 100 is a little more than 7.
        return max(math.ceil(round(self.tail * self.warm_up, 6)), 1)

    @property
    def threshold(self) -> float | None:
        """The threshold in force, or None while it is being learned."""
        return None if self._state["to_learn"][0] else float(self._state["limit"][0])

    def _parameters(self) -> dict[str, Any]:
        parameters = super()._parameters() | {"threshold": self._given}
        # Left out at their defaults, so that releases without rules can read the snapshot.
        return {k: v for k, v in parameters.items() if (k, v) not in _RULE_DEFAULTS.items()}

    def _arrays(self) -> Arrays:
        arrays: Arrays = {"state": self._state, "moments": self._moments, "highest": self._highest}
        return {name: array for name, array in arrays.items() if len(array)}

    def _kernel(self) -> Step:
        learned = self._moments, self._highest
        return partial(_step, self._state, *learned, self.margin, self.deviations)


@step_kernel
def _least_of_highest(heap: Values, value: float) -> float:
    """Offer `value` to a heap of the highest values, which has its least on top."""
    if value > heap[0]:
        slot = 0
        while 2 * slot + 1 < len(heap):
            child = 2 * slot + 1
            if child + 1 < len(heap) and heap[child + 1] < heap[child]:
                child += 1
            if heap[child] >= value:
                break
            heap[slot] = heap[child]
            slot = child
        heap[slot] = value
    least: float = heap[0]
    return least


@step_kernel
def _mean_plus(moments: Any, deviations: float, value: float) -> float:
    value = min(max(value, -LARGEST_VALUE), LARGEST_VALUE)
    moments.count += 1
    offset = value - moments.mean
    moments.mean += offset / moments.count
    moments.scatter += offset * (value - moments.mean)
    return float(moments.mean + deviations * math.sqrt(moments.scatter / max(moments.count - 1, 1)))


@step_kernel
def _step(
    states: Records,
    moments: Records,
    highest: Values,
    margin: float,
    deviations: float,
    value: float,
) -> None:
    state = states[0]
    state.drift = False
    if not math.isfinite(value):
        return
    if not state.to_learn:
        state.drift = value > state.limit
        return
    state.to_learn -= 1
    state.largest = max(state.largest, value)
    if len(moments):
        state.limit = margin * _mean_plus(moments[0], deviations, value)
    elif len(highest):
        least = _least_of_highest(highest, value)
        state.limit = margin * least if least > -math.inf else 0.0
    else:
        state.limit = margin * state.largest
