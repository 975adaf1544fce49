"""The limits that a drill keeps to, and how it ends when they leave nothing to judge."""

import time
from dataclasses import dataclass

from driftsieve.topics.patience import Patience

_GRACE_SECONDS = 5.0


class InconclusiveError(Exception):
    """The drill cannot be judged. Its scorecard says why, and is no pass."""


@dataclass(frozen=True)
class Bounds:
    records: int
    """The most that are read of one partition's past."""
    seconds: float
    idle_seconds: float
    """A topic that gets no record for so long is waited for no longer."""
    partitions: tuple[int, ...] = ()
    offset: int | None = None
    """Where to start reading, in place of taking the newest records."""


class Deadline(Patience):
    """No wait for a server goes on for long after the drill's time is up."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds, self._end = seconds, time.monotonic() + seconds
        self._stop_by = self._end + _GRACE_SECONDS

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    def check(self, activity: str) -> None:
        if self.left <= 0:
            raise InconclusiveError(
                f"Its {self.seconds:g} seconds ran out while {activity}; raise --seconds."
            )
