"""Collects what a report shows, in a size that does not grow with the stream's signals."""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftsieve.monitor.alarms import signal_of
from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.monitor.events import VERDICTS, Event
from driftsieve.monitor.output import Reading
from driftsieve.monitor.panel import USUAL

_BINS = 1024
_MOST_EPSILON_POINTS = 3000


@dataclass
class Case:
    """A verdict, and the position at which its attack stopped, if it did."""

    verdict: Event
    last_position: int | None = None

    @property
    def title(self) -> str:
        return title_of(self.verdict)

    def extent(self, rows: int) -> tuple[int, int]:
        """From the onset to the attack's end, or to the verdict where there was no attack."""
        if self.verdict.type != "poisoning":
            return self.verdict.onset, self.verdict.position
        return self.verdict.onset, rows - 1 if self.last_position is None else self.last_position


def title_of(event: Event) -> str:
    if event.type != "poisoning":
        return event.type.capitalize()
    return "Poisoning: " + ("a false concept" if event.attack == "concept" else "scattered records")


class Timeline:
    def __init__(
        self,
        on_errors: Sequence[str] = tuple(USUAL["errors"]),
        on_epsilon: Sequence[str] = tuple(USUAL["epsilon"]),
    ) -> None:
        self.on_errors, self.on_epsilon = on_errors, on_epsilon
        """The names of the detectors."""
        self.start = 0
        """The first position that is shown. Set it before any readings are added."""
        self.cases: list[Case] = []
        self.alarms: dict[str, array[int]] = defaultdict(lambda: array("q"))
        self.epsilon_alarms: dict[str, array[int]] = defaultdict(lambda: array("q"))
        self.network_changes: list[int] = []
        """The positions from which epsilon* is that of another of the user's networks."""
        self.epsilon = np.zeros((0, 2))
        """Positions and values: every `_epsilon_stride`-th that was measured."""
        self._epsilon_stride, self._epsilon_count = 1, 0
        self._bin_rows = BLOCK_ROWS
        self._sums = np.zeros((_BINS, len(Reading._fields)))
        self._counts = np.zeros_like(self._sums)

    def add_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.detector:
                alarms = self.epsilon_alarms if signal_of(event) == "epsilon" else self.alarms
                alarms[event.detector].append(event.position)
            elif event.type in VERDICTS:
                self.cases.append(Case(event))
            elif event.type == "ended":
                attack = (event.onset, event.attack)
                for case in reversed(self.cases):
                    if (case.verdict.onset, case.verdict.attack) == attack:
                        case.last_position = int(event.evidence["last_position"])
                        break

    def add_readings(self, readings: Sequence[Reading]) -> None:
        if not readings:
            return
        while readings[-1].position - self.start >= _BINS * self._bin_rows:
            self._bin_rows *= 2
            for table in (self._sums, self._counts):
                table[: _BINS // 2] = table[0::2] + table[1::2]
                table[_BINS // 2 :] = 0
        values = np.fromiter(chain.from_iterable(readings), float).reshape(len(readings), -1)
        bins = (values[:, 0].astype(np.int64) - self.start) // self._bin_rows
        is_known = ~np.isnan(values)
        np.add.at(self._sums, bins, np.where(is_known, values, 0))
        np.add.at(self._counts, bins, is_known.astype(float))

    def add_epsilon(self, positions: ArrayLike, values: ArrayLike) -> None:
        points = np.column_stack([positions, values])
        points = points[~np.isnan(points[:, 1])]
        kept = points[-self._epsilon_count % self._epsilon_stride :: self._epsilon_stride]
        self._epsilon_count += len(points)
        self.epsilon = np.concatenate([self.epsilon, kept])
        while len(self.epsilon) > _MOST_EPSILON_POINTS:
            self.epsilon, self._epsilon_stride = self.epsilon[::2], 2 * self._epsilon_stride

    def signals(self) -> NDArray[np.float64]:
        """For each field of a reading, its means over equal stretches of the stream."""
        used = self._counts[:, 0] > 0
        counts = np.where(self._counts[used] > 0, self._counts[used], np.nan)
        return np.asarray((self._sums[used] / counts).T)

    @property
    def classic_alarms(self) -> int:
        return sum(len(self.alarms[name]) for name in self.on_errors)

    def classic_detectors_between(self, first: int, last: int) -> list[str]:
        return [
            name
            for name in self.on_errors
            if bisect_left(self.alarms[name], first) < bisect_right(self.alarms[name], last)
        ]
