"""Writes what a join's steps give: joined rows, dead letters and their counts."""

from collections.abc import Callable
from typing import get_args

from driftsieve.agents.outbox import Outbox, users_headers
from driftsieve.agents.standing import HISTORY_HEADER, History
from driftsieve.joining.join import Dropped, Kind, Outcome, Result
from driftsieve.joining.rows import Row
from driftsieve.topics.names import NUMBER_HEADER, Role
from driftsieve.topics.reader import Record
from driftsieve.topics.records import DeadLetter


class JoinOutput:
    def __init__(
        self,
        outbox: Outbox,
        topics: dict[Kind, str],
        partitions: int,
        joined: Callable[[Row, Row], bytes],
    ) -> None:
        self.history: dict[Kind, dict[int, History]] = {}
        """For each lane, what it held when the join first began."""
        self._outbox, self._topics, self._partitions = outbox, topics, partitions
        self._joined = joined
        self._letter_boxes: dict[int, Outbox] = {}
        metrics = outbox.metrics
        self._counts = metrics.counter("join_rows", "The join's rows, by fate.", "kind", "outcome")
        for kind in topics:
            for outcome in get_args(Outcome):
                self._count(kind, outcome, 0)

    def write(self, writer: bytes, step: int, result: Result) -> None:
        """A row's number is made of the `writer`, the step's offset and its place in the step."""
        send, topic = self._outbox.sender.send, self._outbox.topics[Role.JOINED]
        joined, number = self._joined, b"%b:%012d-%%08d" % (writer, step)
        for index, (record, label) in enumerate(result.joined):
            headers = users_headers(_message(record)) if record.headers else []
            if self._is_history("record", record) and self._is_history("label", label):
                headers.append((HISTORY_HEADER, b""))
            headers.append((NUMBER_HEADER, number % index))
            send(topic, record.lane, joined(record, label), record.key, headers)
        for dropped in result.dropped:
            self._dead_letter(dropped)
        for (kind, outcome), count in result.counts.items():
            self._count(kind, outcome, count)

    def count_deleted(self, kind: Kind, rows: int) -> None:
        self._count(kind, "deleted", rows)
        self._outbox.metrics.note_lost(rows)

    def _dead_letter(self, dropped: Dropped) -> None:
        (kind, row, reason), outbox = dropped, self._outbox
        partition = row.lane % self._partitions
        if partition not in self._letter_boxes:
            box = Outbox(outbox.sender, outbox.topics, partition, outbox.metrics)
            self._letter_boxes[partition] = box
        letter = DeadLetter(_message(row), reason, f"row:{row.part + 1}" if row.part else None)
        self._letter_boxes[partition].dead_letter(self._topics[kind], letter, row.lane)

    def _is_history(self, kind: Kind, row: Row) -> bool:
        history = self.history[kind].get(row.lane) if self.history else None
        return history is not None and history.holds(row.offset, row.time)

    def _count(self, kind: Kind, outcome: Outcome, rows: int) -> None:
        self._counts.labels(self._outbox.metrics.monitor, kind, outcome).inc(rows)


def _message(row: Row) -> Record:
    return Record(row.offset, row.time, row.key, row.value, list(row.headers))
