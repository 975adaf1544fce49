"""What a monitor made of one partition's records, whether it ran in memory or in an agent."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.monitor.core import Monitor
from driftsieve.monitor.events import Event
from driftsieve.monitor.output import Reading
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.streams.batch import Batch


@dataclass(frozen=True)
class Observation:
    """Positions are rows of the drill's records."""

    events: list[Event]
    readings: list[Reading]
    held: NDArray[np.bool_]
    """For each row, whether it went to quarantine."""
    routed: int
    """The rows from here on still wait for their route."""
    has_routes: bool = True
    """False for an agent that only watches."""

    @classmethod
    def of(cls, monitor: Monitor, records: Batch) -> Self:
        """Give the monitor the records that it has not seen. As on a topic, they have no end."""
        output = monitor.update(records.slice(monitor.position))
        if output.rejected:
            raise InputError(f"cannot drill on these records: {output.rejected[0].reason}")
        held = np.zeros(len(records), np.bool_)
        for route in output.routes:
            held[route.start : route.stop] = route.event_id is not None
        return cls(output.events, output.readings, held, monitor.routed)

    @property
    def verdicts(self) -> list[Event]:
        """Those that name a cause."""
        return [event for event in self.events if event.type in ("drift", "poisoning")]


def new_monitor(settings: MonitorSettings) -> Monitor:
    """Verdicts and routes are the same without epsilon*."""
    return Monitor(settings, epsilon_sample=0)
