"""The partitions of one topic as one sequence, in an order that no fetch can sway."""

import heapq
from collections import deque
from collections.abc import Callable, Iterator, Mapping

from driftsieve.joining.rows import PART_BITS, Row

Fetch = Callable[[int, range], tuple[list[Row], int]]
"""Some of the first rows at these offsets of a lane, and the offset to go on from."""


class Feed:
    """Merges the lanes by time, as far as the ends that it has been given."""

    def __init__(self, fetch: Fetch, next_places: dict[int, int]) -> None:
        self.next_places = next_places
        """For each lane, the place from which no row has been taken."""
        self.head: Row | None = None
        self._fetch = fetch
        self._ends: dict[int, int] = {}
        self._fetched_until: dict[int, int] = {}
        self._fetched: dict[int, deque[Row]] = {}
        self._heads: list[tuple[int, int]] = []

    def reach(self, ends: Mapping[int, int]) -> None:
        """Let rows through up to these offsets. No end may lie before an earlier one."""
        self._ends.update(ends)
        self._heads = []
        for lane in ends:
            if self._fetched.setdefault(lane, deque()) or self._refill(lane):
                heapq.heappush(self._heads, (self._fetched[lane][0].time, lane))
        self.head = self._fetched[self._heads[0][1]][0] if self._heads else None

    def pop(self) -> Row:
        heads = self._heads
        lane = heads[0][1]
        rows = self._fetched[lane]
        row = rows.popleft()
        self.next_places[lane] = row.place + 1
        if rows or self._refill(lane):
            heapq.heapreplace(heads, (rows[0].time, lane))
        else:
            heapq.heappop(heads)
        self.head = self._fetched[heads[0][1]][0] if heads else None
        return row

    def reread(self, lane: int, first: int, last: int) -> Iterator[Row]:
        """The rows that remain of the messages from one place to another."""
        offset, stop = first >> PART_BITS, (last >> PART_BITS) + 1
        while offset < stop:
            rows, offset = self._fetch(lane, range(offset, stop))
            yield from rows

    def _refill(self, lane: int) -> bool:
        place, end, fetched = self.next_places[lane], self._ends[lane], self._fetched[lane]
        offset = max(self._fetched_until.get(lane, 0), place >> PART_BITS)
        while offset < end and not fetched:
            rows, offset = self._fetch(lane, range(offset, end))
            fetched.extend(row for row in rows if row.place >= place)
        self._fetched_until[lane] = offset
        if not fetched:
            self.next_places[lane] = max(place, end << PART_BITS)
        return bool(fetched)
