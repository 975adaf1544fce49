"""When a worker is behind, and which rows it then verifies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from driftsieve.topics.names import MonitorTopics, Place

_BUSIEST = 0.8
"""At a higher load a backlog would take over four times its own age to clear."""
_MEMORY = 0.5
_TELLING_ROWS, _TELLING_SECONDS = 256, 0.25
"""With less of both, a call's fixed cost makes rows look dearer than they are in a full batch."""
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def is_kept(positions: NDArray[np.int64], share: float) -> NDArray[np.bool_]:
    """An even `share` of any run of positions. It sees no value, so it biases no detector.

    >>> round(float(is_kept(np.arange(1000), 0.25).mean()), 2)
    0.25
    """
    return np.asarray(
        (positions.astype(np.uint64) * _GOLDEN_RATIO >> np.uint64(11)) < share * 2**53
    )


@dataclass
class Pace:
    """What a row of each monitor has lately cost to verify, and what follows from that."""

    max_lag: float
    share: float = 1.0
    """Of the rows, to verify."""
    _sums: dict[str, tuple[float, float]] = field(default_factory=dict)

    def note(self, monitor: str, rows: int, seconds: float) -> None:
        if not rows:
            self._sums.setdefault(monitor, (1.0, 0.0))
        else:
            old_rows, old_seconds = self._sums.get(monitor, (0.0, 0.0))
            self._sums[monitor] = _MEMORY * old_rows + rows, _MEMORY * old_seconds + seconds

    def knows(self, place: Place) -> bool:
        return MonitorTopics.owning(place[0]).monitor in self._sums

    def seconds(self, place: Place, rows: float) -> float:
        """The work that these rows are; 0 until a row of their monitor has been timed."""
        timed_rows, seconds = self._timed(place)
        return rows * seconds / timed_rows

    def adapt(self, backlog: Mapping[Place, int], span: Callable[[Place], float]) -> None:
        """Choose `share`. `span` gives the seconds in which a backlog's records came.

        It is 1 unless the backlog is over `max_lag` of work and its records came about as fast as
        they can be verified, or faster. So history is worked off whole if there is time to spare.
        """
        work = {
            place: self.seconds(place, rows)
            for place, rows in backlog.items()
            if rows and (self.share < 1 or self._is_telling(place))
        }
        total = sum(work.values())
        loads = (seconds / max(span(place), 0.001) for place, seconds in work.items())
        is_behind = total > self.max_lag and sum(loads) > _BUSIEST
        self.share = self.max_lag / total if is_behind else 1.0

    def _is_telling(self, place: Place) -> bool:
        rows, seconds = self._timed(place)
        return rows >= _TELLING_ROWS or seconds >= _TELLING_SECONDS

    def _timed(self, place: Place) -> tuple[float, float]:
        return self._sums.get(MonitorTopics.owning(place[0]).monitor, (1.0, 0.0))
