"""Decodes the users' records, which are flat JSON objects."""

import json
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from driftsieve.errors import InputError
from driftsieve.streams.batch import MAX_COLUMNS, Batch
from driftsieve.topics.reader import Record
from driftsieve.topics.sender import LARGEST_VALUE

Fields = dict[str, Any]

_decode = msgspec.json.Decoder(Fields).decode


class DeadLetter(NamedTuple):
    record: Record
    reason: str


class Decoded(NamedTuple):
    """A batch with the records that it came from, and the records that have no place in one."""

    batch: Batch
    records: Sequence[Record]
    dead_letters: list[DeadLetter]


def decode_records(records: Sequence[Record], ignore: Collection[str]) -> Iterator[Decoded]:
    """Decode in order. Fields to `ignore` are dropped, so they may hold anything."""
    kept, objects, dead_letters = [], [], []
    for record in records:
        try:
            objects.append(fields_of(record))
            kept.append(record)
        except InputError as error:
            dead_letters.append(DeadLetter(record, str(error)))
    for name in ignore:
        for fields in objects:
            fields.pop(name, None)
    if dead_letters:
        yield Decoded(Batch({}, 0), [], dead_letters)
    if kept:
        yield from _batches(kept, objects)


def fields_of(record: Record) -> Fields:
    if record.value is None:
        raise InputError("the record is a tombstone")
    if size_of(record) > LARGEST_VALUE:
        raise InputError(f"the record is larger than {LARGEST_VALUE:,} bytes")
    try:
        return _decode(record.value)
    except (ValueError, RecursionError):
        pass
    try:
        # Python's own encoder writes NaN and Infinity, which strict JSON lacks. They become null.
        return _decode(msgspec.json.encode(json.loads(record.value)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"the record is not a JSON object: {error}") from error


def size_of(record: Record) -> int:
    size = len(record.value or b"") + len(record.key or b"")
    for name, value in record.headers:
        size += len(name) + len(value or b"") + 8
    return size


def _batches(records: Sequence[Record], objects: list[Fields]) -> Iterator[Decoded]:
    """One batch, halved for as long as it holds a nested record or too many different fields."""
    try:
        if len(set(chain.from_iterable(objects))) > MAX_COLUMNS:
            raise InputError(f"the record has more than {MAX_COLUMNS:,} fields")
        batch = Batch.from_records(objects)
    except InputError as error:
        if half := len(records) // 2:
            yield from _batches(records[:half], objects[:half])
            yield from _batches(records[half:], objects[half:])
        else:
            yield Decoded(Batch({}, 0), [], [DeadLetter(records[0], str(error))])
    else:
        yield Decoded(batch, records, [])
