"""Decodes the users' records into batches, and says why the others cannot be."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch
from driftsieve.streams.json_objects import Shape, dense_spans
from driftsieve.streams.paths import Choice, Fields
from driftsieve.topics.arrow_records import batch_of, parse_arrow
from driftsieve.topics.formats import SCHEMA_TYPES, Format
from driftsieve.topics.json_records import parse_json
from driftsieve.topics.reader import Record
from driftsieve.topics.sender import LARGEST_VALUE

if TYPE_CHECKING:
    from driftsieve.topics.registry import Schemas

_LEAST_FOR_A_SHAPE = 50
_JOINED_BYTES = 4 << 20

_key_of, _value_of, _headers_of = attrgetter("key"), attrgetter("value"), attrgetter("headers")


class DeadLetter(NamedTuple):
    record: Record
    reason: str
    part: str | None = None
    """Which of several letters for one record and reason this is."""


class Decoded(NamedTuple):
    """A batch with the record of each row, and the records that have no place in one."""

    batch: Batch
    records: Sequence[Record]
    dead_letters: list[DeadLetter]


class Decoder:
    """What a record means depends on that record alone, whatever it is decoded with."""

    def __init__(
        self, kind: Format = "json", choice: Choice | None = None, schemas: "Schemas | None" = None
    ) -> None:
        if kind in SCHEMA_TYPES and schemas is None:
            raise InputError(f"the format {kind} needs a registry")
        self._kind, self._choice = kind, choice or Choice()
        self._schemas = schemas if kind in SCHEMA_TYPES else None
        self._shape: Shape | None = None

    def rows_of(self, record: Record) -> list[Fields]:
        """The chosen fields of each of its rows. Raises InputError for a dead letter."""
        if self._kind == "arrow":
            batch = batch_of(parse_arrow(_value(record))[:1], self._choice)
            columns = {name: column.to_pylist() for name, column in batch.columns.items()}
            return [{name: columns[name][row] for name in columns} for row in range(len(batch))]
        return [self._choice.flat(self._parse(record))]

    def decode(self, records: Sequence[Record]) -> Iterator[Decoded]:
        """The same rows as columns, in order. The rows of one record stay in one batch."""
        if self._kind == "arrow":
            return self._decode_arrow(records)
        if self._shape and (decoded := self._decode_shaped(records, self._shape)):
            return iter([decoded])
        return self._decode_each(records)

    def _parse(self, record: Record) -> Fields:
        value = _value(record)
        parsed = self._schemas.parse(record, self._kind) if self._schemas else parse_json(value)
        if type(parsed) is not dict:
            raise InputError("the record has no fields: its schema is that of a single value")
        return parsed

    def _decode_shaped(self, records: Sequence[Record], shape: Shape) -> Decoded | None:
        """None if a usable record has another shape, or most lack most of it."""
        values: list[Any] = list(map(_value_of, records))
        if shape.is_too_wide_for(values) or not _are_small(records):
            return None
        decoded: list[Any] = []
        kept, letters = list(records), list[DeadLetter]()
        attempts = map(shape.decode, values)
        while True:
            try:
                decoded += attempts  # Keeps those before a failure, and goes on after it.
                break
            except (ValueError, TypeError, RecursionError):
                record = kept.pop(len(decoded))
            try:
                self.rows_of(record)
                return None
            except InputError as error:
                letters.append(DeadLetter(record, str(error)))
        batch = shape.batch(decoded)
        if len(batch) >= _LEAST_FOR_A_SHAPE and _is_mostly_empty(batch):
            self._shape = None  # It was taken from odd records.
        return Decoded(batch, kept, letters)

    def _decode_each(self, records: Sequence[Record]) -> Iterator[Decoded]:
        letters: list[DeadLetter] = []
        kept, objects = _sift(records, records, self._parse, letters)
        rows = objects
        if not self._choice.changes_nothing_in(objects):
            kept, rows = _sift(kept, objects, self._choice.flat, letters)
        if self._kind == "json" and len(rows) == len(objects) >= _LEAST_FOR_A_SHAPE:
            self._shape = None
            with suppress(ValueError):
                self._shape = Shape(objects, self._choice)
        if letters:
            yield Decoded(Batch({}, 0), [], letters)
        for span in dense_spans(rows):
            yield Decoded(Batch.from_records(rows[span]), kept[span], [])

    def _decode_arrow(self, records: Sequence[Record]) -> Iterator[Decoded]:
        """Small messages with one schema are joined first, since each column has a fixed cost."""
        alike: list[tuple[Record, pa.Table]] = []
        size = 0
        for record in records:
            try:
                table, its_size = parse_arrow(_value(record))
            except InputError as error:
                yield Decoded(Batch({}, 0), [], [DeadLetter(record, str(error))])
                continue
            if alike and (size > _JOINED_BYTES or table.schema != alike[0][1].schema):
                yield from self._join(alike)
                alike, size = [], 0
            alike.append((record, table))
            size += its_size + 8 * table.num_rows
        if alike:
            yield from self._join(alike)

    def _join(self, alike: list[tuple[Record, pa.Table]]) -> Iterator[Decoded]:
        try:
            batch = batch_of([table for _, table in alike], self._choice)
        except InputError as error:
            if len(alike) == 1:
                yield Decoded(Batch({}, 0), [], [DeadLetter(alike[0][0], str(error))])
            else:
                yield from chain.from_iterable(self._join([each]) for each in alike)
        else:
            owners: list[Record] = []
            for record, table in alike:
                owners += [record] * table.num_rows
            yield Decoded(batch, owners, [])


def size_of(record: Record) -> int:
    size = len(record.value or b"") + len(record.key or b"")
    for name, value in record.headers:
        size += len(name.encode()) + len(value or b"") + 8
    return size


def _value(record: Record) -> bytes:
    if record.value is None:
        raise InputError("the record is a tombstone")
    if size_of(record) > LARGEST_VALUE:
        raise InputError(f"the record is larger than {LARGEST_VALUE:,} bytes")
    return record.value


def _are_small(records: Sequence[Record]) -> bool:
    """True only if none is too large, by a sum of the largest parts that loops in C."""
    size = sum(
        max(map(len, filter(None, map(part_of, records))), default=0)
        for part_of in (_key_of, _value_of)
    )
    if any(map(_headers_of, records)):
        size = max(map(size_of, records))
    return size <= LARGEST_VALUE


def _sift(
    records: Sequence[Record], items: Sequence[Any], convert: Any, letters: list[DeadLetter]
) -> tuple[list[Record], list[Fields]]:
    kept, converted = [], []
    for record, item in zip(records, items, strict=True):
        try:
            converted.append(convert(item))
            kept.append(record)
        except InputError as error:
            letters.append(DeadLetter(record, str(error)))
    return kept, converted


def _is_mostly_empty(batch: Batch) -> bool:
    empty = sum(column.null_count == len(batch) for column in batch.columns.values())
    return 2 * empty > len(batch.columns)
