"""Matches routes, which lag the input, to the batches that their rows came in."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from driftsieve.monitor.output import Rejected, Route

Part = TypeVar("Part")
Rows = NDArray[np.intp]


class HeldRows(Generic[Part]):
    """Keeps each part of the input until the last of its rows has a route."""

    def __init__(self) -> None:
        self._parts: deque[tuple[Part, Rows]] = deque()

    def hold(self, part: Part, rows: Rows) -> None:
        """`rows` are those of the part that have a position."""
        if len(rows):
            self._parts.append((part, rows))

    def release(self, routes: Sequence[Route]) -> Iterator[tuple[Part, Rows, Rows]]:
        """Each part that the routes reach, those rows of it, and for each an index of `routes`."""
        ahead = np.repeat(np.arange(len(routes)), [route.stop - route.start for route in routes])
        start = 0
        while left := len(ahead) - start:
            part, rows = self._parts.popleft()
            if len(rows) > left:
                self._parts.appendleft((part, rows[left:]))
                rows = rows[:left]
            yield part, rows, ahead[start : start + len(rows)]
            start += len(rows)


def usable_rows(count: int, rejected: Sequence[Rejected]) -> Rows:
    """Those of a call's rows that got a position."""
    rows = np.arange(count)
    return np.delete(rows, [each.row for each in rejected]) if rejected else rows
