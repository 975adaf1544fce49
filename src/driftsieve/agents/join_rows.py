"""Turns Kafka records into the join's rows, and a record and its label into one JSON object."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec

from driftsieve.agents.decoding import decoder_for
from driftsieve.agents.join_settings import LateLabels
from driftsieve.agents.settings import Watch
from driftsieve.errors import InputError
from driftsieve.joining.rows import PART_BITS, Row
from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import NO_TEXT, read_classes, spell
from driftsieve.streams.encoding import LONGEST_TEXT
from driftsieve.topics.formats import Format
from driftsieve.topics.json_records import parse_json
from driftsieve.topics.paths import Choice, Fields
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
        self._id, self._label = str(watch.id), watch.label
        self._label_id = labels.id or self._id
        wanted = (watch.label, watch.source, *labels.fields)
        self._taken = tuple(dict.fromkeys(name for name in wanted if name is not None))
        self._quoted = [_encode(name) for name in self._taken]
        named = tuple(name for name in watch.non_features if name not in watch.ignore)
        self._is_json = watch.format == "json"
        # A JSON record is passed on as it is, so only its id is needed.
        choice = _only(self._id) if self._is_json else Choice(named, watch.features)
        self._records = _Picker(watch, patience, watch.format, choice)
        label_choice = _only(self._label_id, *self._taken)
        self._labels = _Picker(watch, patience, labels.format or watch.format, label_choice)

    def records(self, lane: int, messages: Sequence[Record]) -> list[Row]:
        rows = []
        for message in messages:
            place, size = message.offset << PART_BITS, size_of(message)
            try:
                found = self._records.rows_of(message, size)
            except InputError as error:
                rows.append(_unusable(lane, place, message, str(error)))
                continue
            for fields in found:
                if self._is_json:
                    body, whole = message.value or b"", size
                else:
                    body = _encode(fields)
                    whole = len(body) + size - len(message.value or b"")
                name, fault = _read_id(fields.get(self._id), self._id)
                if whole > LARGEST_VALUE:
                    fault = f"as JSON the record is larger than {LARGEST_VALUE:,} bytes"
                kept = message if len(found) == 1 else _alone(message, body)
                rows.append(Row(lane, place, message.timestamp, name, whole, body, "", fault, kept))
                place += 1
        return rows

    def labels(self, lane: int, messages: Sequence[Record]) -> list[Row]:
        rows = []
        for message in messages:
            place, size = message.offset << PART_BITS, size_of(message)
            try:
                found = self._labels.rows_of(message, size)
            except InputError as error:
                rows.append(_unusable(lane, place, message, str(error)))
                continue
            for fields in found:
                name, fault = _read_id(fields.get(self._label_id), self._label_id)
                taken = {key: fields[key] for key in self._taken if fields.get(key) is not None}
                body, meaning = _encode(taken), ""
                if len(body) > LARGEST_LABEL:
                    fault = f"the label's fields are larger than {LARGEST_LABEL:,} bytes"
                elif not (meaning := _class_of(taken.get(self._label))):
                    fault = fault or f"the label is missing (field {self._label!r})"
                kept = message if len(found) == 1 else _alone(message, _encode(fields))
                whole = size // len(found) + len(body)
                rows.append(
                    Row(lane, place, kept.timestamp, name, whole, body, meaning, fault, kept)
                )
                place += 1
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


class _Picker:
    """A `Decoder` that finds a few fields at the top of a JSON object without building the rest."""

    def __init__(self, watch: Watch, patience: Patience, kind: Format, choice: Choice) -> None:
        self._decoder, self._names = decoder_for(watch, patience, kind, choice), choice.named
        self._is_quick = kind == "json" and not any("." in name for name in self._names)
        if self._is_quick:
            keys = {f"field{number}": name for number, name in enumerate(self._names)}
            fields = [(key, str | int | float | bool | None, None) for key in keys]
            shape = msgspec.defstruct("Picked", fields, rename=keys, gc=False)  # type: ignore[arg-type]
            self._pick = msgspec.json.Decoder(shape).decode

    def rows_of(self, message: Record, size: int) -> list[Fields]:
        if self._is_quick and message.value and size <= LARGEST_VALUE:
            try:
                values = msgspec.structs.astuple(self._pick(message.value))
                return [dict(zip(self._names, values))]  # noqa: B905
            except (ValueError, RecursionError):
                pass  # The decoder reads more kinds of JSON, and says what is wrong with the rest.
        return self._decoder.rows_of(message)


def _only(*names: str) -> Choice:
    names = tuple(dict.fromkeys(names))
    return Choice(named=names, features=names)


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


@lru_cache(maxsize=4096, typed=True)
def _class_of(label: object) -> str:
    """The class as the monitor will read it, or nothing."""
    classes = read_classes(Batch.from_columns({"label": [label]}).column("label"))
    return "" if classes.codes[0] == NO_TEXT else classes.values[classes.codes[0]][:LONGEST_TEXT]


def _unusable(lane: int, place: int, message: Record, reason: str) -> Row:
    return Row(lane, place, message.timestamp, "", 0, b"", "", reason, message)


def _alone(message: Record, body: bytes) -> Record:
    """One row of a message that has many, as its dead letter would be."""
    return Record(message.offset, message.timestamp, message.key, body, message.headers)
