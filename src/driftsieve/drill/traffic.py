"""Reads a stretch of a topic as the monitor would, by offset and outside any consumer group."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from driftsieve.agents.decoding import decoder_for
from driftsieve.agents.settings import Watch
from driftsieve.drill.bounds import Bounds, Deadline, InconclusiveError
from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch, concat
from driftsieve.streams.cells import NO_TEXT, read_classes
from driftsieve.topics.names import DRILL_HEADER, NUMBER_HEADER
from driftsieve.topics.reader import Reader, Record

MOST_BYTES = 2**30
"""Of the messages and their columns together."""

_LARGEST_READ = 20_000
_MOST_MESSAGES_A_ROW = 10
_PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class Rows:
    """Usable rows, each with its message and its place in that."""

    batch: Batch
    records: Sequence[Record]
    places: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.batch)

    def take(self, rows: Sequence[int] | NDArray[np.int64]) -> "Rows":
        chosen = np.asarray(rows, np.int64)
        records = [self.records[row] for row in chosen.tolist()]
        return Rows(self.batch.take(chosen), records, self.places[chosen])

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        records = [record for part in parts for record in part.records]
        places = np.concatenate([np.zeros(0, np.int64), *(part.places for part in parts)])
        return Rows(concat([part.batch for part in parts]), records, places)


class RowReader:
    """Leaves out what would get no position: dead letters, and a join's repeats."""

    def __init__(self, watch: Watch, deadline: Deadline) -> None:
        self._is_joined = watch.labels is not None
        plain = watch.of_joined_rows if self._is_joined else watch
        self.topic, self.label, self.has_bundles = plain.topic, plain.label, plain.format == "arrow"
        self._decoder = decoder_for(plain, deadline)
        self._numbers: set[bytes] = set()

    def rows(self, records: Sequence[Record]) -> Rows:
        if self._is_joined:
            records = list(filter(self._is_new, records))
        return Rows.joined(list(self._decode(records)))

    def _is_new(self, record: Record) -> bool:
        name, number = record.headers[-1] if record.headers else ("", None)
        if name != NUMBER_HEADER or not number or number in self._numbers:
            return False
        self._numbers.add(number)
        return True

    def _decode(self, records: Sequence[Record]) -> Iterator[Rows]:
        for batch, owners, _ in self._decoder.decode(records) if records else ():
            places = np.zeros(len(batch), np.int64)
            if self.has_bundles:
                offsets = np.array([record.offset for record in owners])
                places = np.arange(len(batch)) - np.searchsorted(offsets, offsets)
            rows = Rows(batch, owners, places)
            is_labelled = read_classes(batch.column(self.label)).codes != NO_TEXT
            yield rows if is_labelled.all() else rows.take(np.flatnonzero(is_labelled))


def mark_of(record: Record) -> bytes | None:
    return dict(record.headers).get(DRILL_HEADER) if record.headers else None


@dataclass
class Tape:
    """One partition's real traffic. What earlier drills added is no part of it."""

    partition: int
    offsets: range
    """Those that have been read."""
    parts: list[Rows] = field(default_factory=list)
    count: int = 0
    messages: int = 0

    def rows(self, most: int, *, newest: bool) -> Rows:
        rows = Rows.joined(self.parts)
        kept = range(len(rows))[-most:] if newest else range(len(rows))[:most]
        return rows if len(kept) == len(rows) else rows.take(kept)


@dataclass
class Recorder:
    watch: Watch
    reader: Reader
    bounds: Bounds
    deadline: Deadline

    def __post_init__(self) -> None:
        self._readers: dict[int, RowReader] = {}
        self._bytes = 0
        self.topic = self.watch.of_joined_rows.topic if self.watch.labels else self.watch.topic

    def record(self, partitions: Sequence[int], needed: int) -> tuple[list[Tape], list[str]]:
        """The partitions that have `needed` records or get them in time, and notes on the rest."""
        tapes = [self._past(partition) for partition in partitions]
        heard = time.monotonic()
        while short := [tape for tape in tapes if tape.count < needed]:
            is_idle = time.monotonic() - heard > self.bounds.idle_seconds
            # Partitions that are ready must not lose their time to those that trickle.
            reserve = self.deadline.seconds / 2 if len(short) < len(tapes) else _PAUSE_SECONDS
            if is_idle or self.deadline.left < reserve or not any(map(self._has_room, short)):
                break
            time.sleep(_PAUSE_SECONDS)
            before = sum(tape.messages for tape in short)
            for tape in short:
                self._forwards(tape, reserve)
            if sum(tape.messages for tape in short) > before:
                heard = time.monotonic()
        if len(short) == len(tapes):
            why = f"no more came for {self.bounds.idle_seconds:g} seconds"
            if not is_idle:
                is_full = not any(map(self._has_room, short))
                why = "most messages are unusable" if is_full else "its time ran out"
            raise InconclusiveError(
                f"{self.topic} is too short: the drill needs {needed:,} usable records in one "
                f"partition, the fullest has {max(tape.count for tape in tapes):,}, and {why}."
            )
        counts = ", ".join(f"{tape.partition} ({tape.count:,})" for tape in short)
        notes = [f"Partitions left out for having under {needed:,} records: {counts}."]
        return [tape for tape in tapes if tape.count >= needed], notes * bool(short)

    def _past(self, partition: int) -> Tape:
        self._readers[partition] = RowReader(self.watch, self.deadline)
        retained, offset = self.reader.extent(self.topic, partition), self.bounds.offset
        if offset is not None:
            if offset < retained.start:
                raise InconclusiveError(
                    f"{self.topic} partition {partition} has no offset {offset:,} any more; "
                    f"it begins at {retained.start:,}."
                )
            self._forwards(tape := Tape(partition, range(offset, offset)))
            return tape
        tape = Tape(partition, range(retained.stop, retained.stop))
        while self._has_room(tape) and tape.offsets.start > retained.start:
            self.deadline.check(f"reading {self.topic}")
            start = max(tape.offsets.start - self._stride(tape), retained.start)
            tape.parts.insert(0, self._read(tape, range(start, tape.offsets.start)))
            tape.offsets = range(start, tape.offsets.stop)
        return tape

    def _forwards(self, tape: Tape, reserve: float = 0) -> None:
        end = self.reader.extent(self.topic, tape.partition).stop
        while self._has_room(tape) and tape.offsets.stop < end and self.deadline.left > reserve:
            stop = min(tape.offsets.stop + self._stride(tape), end)
            tape.parts.append(self._read(tape, range(tape.offsets.stop, stop)))
            tape.offsets = range(tape.offsets.start, stop)

    def _has_room(self, tape: Tape) -> bool:
        most = self.bounds.records
        return tape.count < most and tape.messages < _MOST_MESSAGES_A_ROW * most

    def _stride(self, tape: Tape) -> int:
        """How many offsets to read next. One Arrow message may hold all the rows that it needs."""
        missing = self.bounds.records - tape.count
        if not (tape.messages or self._readers[tape.partition].has_bundles):
            return min(missing, _LARGEST_READ)
        estimate = missing * len(tape.offsets) // max(tape.count, 1) + 1
        return min(estimate, 4 * len(tape.offsets) + 1, _LARGEST_READ)

    def _read(self, tape: Tape, offsets: range) -> Rows:
        parts = []
        for records in self.reader.chunks(self.topic, tape.partition, offsets):
            real = [record for record in records if mark_of(record) is None]
            parts.append(rows := self._readers[tape.partition].rows(real))
            tape.messages += len(records)
            tape.count += len(rows)
            self._bytes += sum(len(record.value or b"") for record in real)
            self._bytes += sum(column.nbytes for column in rows.batch.columns.values())
            if self._bytes > MOST_BYTES:
                raise InputError(
                    f"the records of {self.topic} take more than the {MOST_BYTES >> 20:,} MiB "
                    "that a drill can hold; lower --records, or choose some with --partition"
                )
        return Rows.joined(parts)
