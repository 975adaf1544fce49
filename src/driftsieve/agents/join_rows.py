"""Turns Kafka records into the join's rows, and a record and its label into one JSON object."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from driftsieve.agents.decoding import decoder_for
from driftsieve.agents.join_settings import LateLabels
from driftsieve.agents.settings import Watch
from driftsieve.errors import InputError
from driftsieve.joining.rows import PART_BITS, Row
from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import NO_TEXT, read_classes, spell
from driftsieve.streams.encoding import LONGEST_TEXT
from driftsieve.streams.paths import Choice, Fields
from driftsieve.topics.formats import Format
from driftsieve.topics.json_records import parse_json
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import Record
from driftsieve.topics.records import size_of
from driftsieve.topics.sender import LARGEST_VALUE

LARGEST_LABEL = 10_000
"""In bytes, of the fields that are taken from a label."""

_encode = msgspec.json.Encoder().encode


class RowMaker:
    """What a row holds depends on its message alone, so it is the same when read again."""

    def __init__(self, watch: Watch, labels: LateLabels, patience: Patience) -> None:
        record_id, label_id = str(watch.id), str(labels.id or watch.id)
        wanted = (watch.label, watch.source, *labels.fields)
        self._taken = tuple(dict.fromkeys(name for name in wanted if name and name != label_id))
        self._quoted = [_encode(name) for name in self._taken]
        self._small_label_of = lru_cache(maxsize=256, typed=True)(self._label_of)
        self._is_json = watch.format == "json"
        # A JSON record is passed on as it is, so only its id is needed.
        choice = None if self._is_json else Choice(watch.named, watch.features)
        self._records = _Picker(watch, patience, watch.format, (record_id,), choice)
        kind = labels.format or watch.format
        self._labels = _Picker(watch, patience, kind, (label_id, *self._taken))

    def records(self, lane: int, messages: Sequence[Record]) -> list[Row]:
        rows = []
        for row, _, fields in self._records.rows(lane, messages):
            if not (self._is_json or row.fault):
                row.body = _encode(fields)
                row.size += len(row.body) - len(row.value or b"")
                if row.size > LARGEST_VALUE:
                    row.fault = f"as JSON the record is larger than {LARGEST_VALUE:,} bytes"
            rows.append(row)
        return rows

    def labels(self, lane: int, messages: Sequence[Record]) -> list[Row]:
        rows = []
        for row, values, _ in self._labels.rows(lane, messages):
            if not row.fault:
                read = self._small_label_of if row.size <= LARGEST_LABEL else self._label_of
                row.body, row.meaning, row.fault = read(*values[1:])
            rows.append(row)
        return rows

    def joined(self, record: Row, label: Row) -> bytes:
        """The record's own bytes wherever that is possible, and the label's fields after them."""
        body = record.body.strip()
        spliced = b"%b,%b" % (body[:-1], label.body[1:])
        if body[:1] == b"{" and body[-1:] == b"}":
            for key in self._quoted:
                if key in body and key in label.body:
                    break
            else:
                return spliced
        try:
            fields, added = parse_json(record.body), parse_json(label.body)
        except InputError:
            return spliced  # The monitor makes it a dead letter.
        merged = _encode({key: value for key, value in fields.items() if key not in added} | added)
        return merged if len(merged) <= LARGEST_VALUE else spliced

    def _label_of(self, *values: object) -> tuple[bytes, str, str]:
        """Its fields as JSON, its class, and what is wrong with it."""
        pairs = zip(self._taken, values, strict=True)
        body = _encode({name: value for name, value in pairs if value is not None})
        if len(body) > LARGEST_LABEL:
            return b"", "", f"the label's fields are larger than {LARGEST_LABEL:,} bytes"
        if not (meaning := _class_of(values[0])):
            return b"", "", f"the label is missing (field {self._taken[0]!r})"
        return body, meaning, ""


class _Picker:
    """Finds a few fields, of which the first is the id. In flat JSON it builds no others."""

    def __init__(
        self,
        watch: Watch,
        patience: Patience,
        kind: Format,
        names: tuple[str, ...],
        choice: Choice | None = None,
    ) -> None:
        self._decoder = decoder_for(watch, patience, kind, choice or Choice(names, names))
        self._names = names
        self._is_quick = kind == "json" and not any("." in name for name in names)
        if self._is_quick:
            keys = {f"field{number}": name for number, name in enumerate(names)}
            fields: Any = [(key, str | int | float | bool | None, None) for key in keys]
            shape = msgspec.defstruct("Picked", fields, rename=keys, gc=False)
            self._pick = msgspec.json.Decoder(shape).decode

    def rows(
        self, lane: int, messages: Sequence[Record]
    ) -> Iterator[tuple[Row, Sequence[object], Fields | None]]:
        """Each with the values of the names, and all its chosen fields if they were built."""
        for message in messages:
            offset, time, key, value, headers = message
            size = size_of(message) if headers else len(value or b"") + len(key or b"")
            row = Row(
                lane, offset << PART_BITS, time, size, key, value, headers or (), value or b""
            )
            if self._is_quick and size <= LARGEST_VALUE:
                try:
                    values = astuple(self._pick(row.body))
                except (ValueError, RecursionError):
                    pass  # The decoder reads more kinds of JSON, or says what is wrong.
                else:
                    row.id, row.fault = _read_id(values[0], self._names[0])
                    yield row, values, None
                    continue
            yield from self._decode(message, row)

    def _decode(self, message: Record, whole: Row) -> Iterator[tuple[Row, list[object], Fields]]:
        try:
            found = self._decoder.rows_of(message)
        except InputError as error:
            yield replace(whole, fault=str(error)), [], {}
            return
        for part, fields in enumerate(found):
            row, values = (
                replace(whole, place=whole.place + part),
                list(map(fields.get, self._names)),
            )
            if len(found) > 1:
                row.value = row.body = _encode(fields)
                row.size += len(row.value) - len(whole.body)
            row.id, row.fault = _read_id(values[0], self._names[0])
            yield row, values, fields


def _read_id(value: object, field: str) -> tuple[str, str]:
    """The id, in which `7`, `7.0` and `"7"` are one, and what is wrong with it."""
    if type(value) is int:
        name = str(value)
    elif type(value) is str:
        name = value
    else:
        name = spell(value) if type(value) is float and value == value else ""
    if not name:
        return "", f"the id is missing, or neither text nor a number (field {field!r})"
    if len(name) > LONGEST_TEXT:
        return "", f"the id is longer than {LONGEST_TEXT} characters"
    return name, ""


@lru_cache(maxsize=1024, typed=True)
def _class_of(label: object) -> str:
    """The class as the monitor will read it, or nothing."""
    classes = read_classes(Batch.from_columns({"label": [label]}).column("label"))
    return "" if classes.codes[0] == NO_TEXT else classes.values[classes.codes[0]][:LONGEST_TEXT]
