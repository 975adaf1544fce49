"""Routes the rows of Arrow messages, a whole message at a time.

What is written for a message thus depends on no fetch and no crash: one message for its clean
rows, one for those of each verdict, and one dead letter for each reason.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from driftsieve.monitor.output import Route
from driftsieve.topics.arrow_records import arrow_parts
from driftsieve.topics.reader import Record
from driftsieve.topics.records import DeadLetter, size_of
from driftsieve.topics.sender import LARGEST_VALUE

_offset = attrgetter("offset")


@dataclass
class Bundles:
    """Wherever `records` are passed, they give the message of each row, in order."""

    routes: list[Route] = field(default_factory=list)
    """Of the first rows of the oldest message, whose others have none yet."""
    rejected: dict[int, list[int]] = field(default_factory=dict)
    """By the offset of a waiting message, its rows that have no position."""

    def reject(self, records: Sequence[Record], reasons: Mapping[int, str]) -> list[DeadLetter]:
        groups: dict[tuple[int, str], list[int]] = {}
        for row, reason in reasons.items():
            first = bisect_left(records, records[row].offset, key=_offset)
            groups.setdefault((first, reason), []).append(row - first)
            self.rejected.setdefault(records[row].offset, []).append(row - first)
        letters = []
        for (first, reason), rows in groups.items():
            offset = records[first].offset
            parts = [part for _, _, part in _parts(records[first], rows)]
            letters += [
                DeadLetter(part, reason, f"rows:{number}/{len(parts)}" if len(parts) > 1 else None)
                for number, part in enumerate(parts, 1)
            ]
            size = bisect_right(records, offset, key=_offset) - first
            if len(self.rejected.get(offset, ())) == size:
                del self.rejected[offset]
        return letters

    def settle(
        self, routes: list[Route], records: Sequence[Record], first: int
    ) -> list[tuple[Record, list[Route], list[int]]]:
        """Each message whose rows all have a route by now, with those and its rejected rows."""
        settled = []
        for start, stop, event_id in routes:
            while start < stop:
                record = records[start - first]
                end = first + bisect_right(records, record.offset, key=_offset)
                self.routes.append(Route(start, start := min(stop, end), event_id))
                if start == end:
                    settled.append((record, self.routes, self.rejected.pop(record.offset, [])))
                    self.routes = []
        return settled


def split(
    record: Record, routes: list[Route], rejected: list[int]
) -> Iterator[tuple[Route, Record]]:
    """The messages to write. Each route starts at its first row, and is as long as it has rows."""
    first, stop = routes[0].start, routes[-1].stop
    holders = dict.fromkeys(route.event_id for route in routes)
    if record.value is None or (len(holders) == 1 and not rejected):
        yield Route(first, stop, routes[0].event_id), record
        return
    usable = sorted(set(range(stop - first + len(rejected))) - set(rejected))
    for holder in holders:
        held = [route for route in routes if route.event_id == holder]
        positions = [position for route in held for position in range(route.start, route.stop)]
        for index, count, part in _parts(record, [usable[each - first] for each in positions]):
            yield Route(positions[index], positions[index] + count, holder), part


def _parts(record: Record, rows: list[int]) -> Iterator[tuple[int, int, Record]]:
    value = record.value or b""
    for index, count, part in arrow_parts(
        value, rows, LARGEST_VALUE - size_of(record) + len(value)
    ):
        yield (
            index,
            count,
            Record(record.offset, record.timestamp, record.key, part, record.headers),
        )
