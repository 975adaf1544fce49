"""The detectors on epsilon*. They sit beside the Monitor and never sway a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from driftsieve.monitor.alarms import alarm
from driftsieve.monitor.events import Event, Origin
from driftsieve.monitor.panel import Seat, seats_for

_SUBJECT = "the errors' distance from the decision boundary"


@dataclass
class EpsilonWatch:
    origin: Origin
    seats: list[Seat] = field(default_factory=lambda: seats_for("epsilon", None))
    choices: tuple[str, ...] | None = None
    next_position: int = 0
    network: str = ""
    """The digest of the user's network that the values were of. Empty for the built-in one."""

    def using(self, choices: Sequence[str] | None) -> "EpsilonWatch":
        """With these detectors, of which those that it has already keep their state."""
        named = None if choices is None else tuple(choices)
        return replace(self, seats=seats_for("epsilon", named, self.seats), choices=named)

    def update(
        self, positions: NDArray[np.int64], values: NDArray[np.float64], network: str = ""
    ) -> list[Event]:
        """Take epsilon* values in stream order. Repeated positions and NaN are passed over.

        Distances from two networks cannot be compared, so another one restarts the detectors.
        """
        fresh = positions >= self.next_position
        places, values = positions[fresh].tolist(), values[fresh]
        self.next_position = max(places, default=self.next_position - 1) + 1
        if network != self.network and not np.isnan(values).all():
            self.network, self.seats = network, seats_for("epsilon", self.choices)
        events = [
            alarm(self.origin, seat.name, places[index], _SUBJECT, "epsilon", epsilon=values[index])
            for seat in self.seats
            for index in seat.alarms(places, values)
        ]
        return sorted(events, key=attrgetter("position"))
