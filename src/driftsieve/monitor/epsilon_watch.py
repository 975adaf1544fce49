"""The thesis's detectors on epsilon*. They sit beside the Monitor and never sway a verdict."""

from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from driftsieve.detectors import MannWhitneyU, Threshold
from driftsieve.monitor.alarms import alarm
from driftsieve.monitor.events import Event, Origin

DETECTORS_ON_EPSILON = ("MannWhitneyU", "Threshold")

_REARM_ROWS = 1000
_SUBJECT = "the errors' distance from the decision boundary"


@dataclass
class EpsilonWatch:
    origin: Origin
    # The test is repeated after every value, so the thesis's 0.005 would fire all the time.
    ranks: MannWhitneyU = field(default_factory=lambda: MannWhitneyU(alpha=1e-5))
    # No fixed distance suits every stream, so the threshold comes from the first errors.
    threshold: Threshold = field(
        default_factory=lambda: Threshold(threshold=None, warm_up=30, margin=2.0)
    )
    next_position: int = 0
    rearmed_at: int = 0

    def update(self, positions: NDArray[np.int64], values: NDArray[np.float64]) -> list[Event]:
        """Take epsilon* values in stream order. Repeated positions and NaN are passed over."""
        fresh = positions >= self.next_position
        positions, values = positions[fresh], values[fresh]
        self.next_position = int(positions.max(initial=self.next_position - 1)) + 1
        fired = [("MannWhitneyU", index) for index in self.ranks.update_many(values)]
        for index in self.threshold.update_many(values):
            # One lasting change is one alarm, however many values it lifts over the threshold.
            if positions[index] >= self.rearmed_at:
                fired.append(("Threshold", index))
            self.rearmed_at = int(positions[index]) + _REARM_ROWS
        events = [
            alarm(self.origin, name, int(positions[index]), _SUBJECT, epsilon=values[index])
            for name, index in fired
        ]
        return sorted(events, key=attrgetter("position"))
