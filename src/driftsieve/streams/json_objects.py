"""Decodes JSON objects: any one by itself, and those of a known shape straight into columns."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from driftsieve.errors import InputError
from driftsieve.streams.batch import MAX_COLUMNS, Batch
from driftsieve.streams.paths import Branch, Choice, Fields

NO_OBJECT = "the record is not a JSON object"
MOST_FILLED_CELLS = 200_000
"""Of the cells that a batch makes up for fields that its records lack."""

_SAMPLED_OBJECTS = 64
_LEAST_CELL_BYTES = len('"a":1,')
_SCALAR = str | int | float | bool | None

_decode = msgspec.json.Decoder(Fields).decode


def parse_object(value: bytes) -> Fields:
    try:
        return _decode(value)
    except (ValueError, RecursionError):
        pass
    try:
        # Python's own encoder writes NaN and Infinity, which strict JSON lacks. They become null.
        return _decode(msgspec.json.encode(json.loads(value)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{NO_OBJECT}: {error}") from None


def dense_spans(rows: list[Fields], start: int = 0) -> Iterator[slice]:
    """All rows, halved for as long as a few of them would add many columns to all the others."""
    columns = len(set(chain.from_iterable(rows)))
    filled = columns * len(rows) - sum(map(len, rows))
    if (half := len(rows) // 2) and (columns > MAX_COLUMNS or filled > MOST_FILLED_CELLS):
        yield from dense_spans(rows[:half], start)
        yield from dense_spans(rows[half:], start + half)
    elif rows:
        yield slice(start, start + len(rows))


class Shape:
    """A typed decoder for objects like those given, which builds no dict for each.

    It refuses an object with another key or another kind of value, and gives every other one the
    meaning that `parse_object` and `Choice.flat` give it.
    """

    def __init__(self, objects: Sequence[Fields], choice: Choice) -> None:
        """Raises ValueError for objects that no such decoder suits."""
        root = _Slot("", list(objects[:: len(objects) // _SAMPLED_OBJECTS + 1]))
        self._chosen: dict[str, _Slot] = choice.flat(root, _Slot.branch)
        for path, slot in self._chosen.items():
            # A label or an id keeps its exact digits.
            slot.is_float = path not in choice.named and set() < slot.kinds <= {int, float}
        self.decode = msgspec.json.Decoder(root.annotation()).decode
        self._width = root.width()

    def is_too_wide_for(self, values: Sequence[bytes | None]) -> bool:
        """Each value would get a cell for every key of the sample, however few it has room for."""
        if (excess := self._width * len(values) - MOST_FILLED_CELLS) <= 0:
            return False
        return excess * _LEAST_CELL_BYTES > sum(map(len, filter(None, values)))

    def batch(self, decoded: list[Any]) -> Batch:
        columns: dict[str, Any] = {}
        for path, slot in self._chosen.items():
            values = map(attrgetter(slot.attribute), decoded)
            # NumPy turns None into NaN.
            columns[path] = np.fromiter(values, float, len(decoded)) if slot.is_float else [*values]
        return Batch(Batch.from_columns(columns).columns, len(decoded))


class _Slot:
    """What the sampled objects hold at one path."""

    def __init__(self, attribute: str, values: list[Any]) -> None:
        self.attribute, self.is_float = attribute, False
        self._values = [value for value in values if value is not None]
        self.kinds = set(map(type, self._values))
        self._inner: dict[str, _Slot] | None = None

    def branch(self) -> Branch | None:
        if self.kinds & {dict, list}:
            return Branch(self._members(), is_list=dict not in self.kinds)
        return None

    def width(self) -> int:
        """How many slots lie below it, chosen or not."""
        return sum(1 + slot.width() for slot in (self._inner or {}).values())

    def annotation(self) -> Any:
        if self._inner is None:
            unread = dict if dict in self.kinds else list if list in self.kinds else None
            return (unread or (float if self.is_float else _SCALAR)) | None
        fields, keys = [], {}
        for key, slot in self._inner.items():
            name, kind = slot.attribute.rpartition(".")[2], slot.annotation()
            default = None if slot._inner is None else msgspec.field(default_factory=kind)
            fields.append((name, kind, default))
            keys[name] = key
        return msgspec.defstruct("Shape", fields, rename=keys, forbid_unknown_fields=True, gc=False)

    def _members(self) -> Iterator[tuple[str, "_Slot"]]:
        """Runs only if something below is chosen."""
        if self.kinds != {dict}:
            raise ValueError("only objects have a shape")
        prefix, self._inner = self.attribute and f"{self.attribute}.", {}
        keys = {key: None for value in self._values for key in value}
        if len(keys) * len(self._values) - sum(map(len, self._values)) > MOST_FILLED_CELLS:
            raise ValueError("the objects share too few of their keys")
        for number, key in enumerate(keys):
            self._inner[key] = _Slot(f"{prefix}f{number}", [each.get(key) for each in self._values])
            yield key, self._inner[key]
        is_nested = any(slot._inner is not None for slot in self._inner.values())
        if is_nested and any("." in key for key in self._inner):
            raise ValueError("two keys may spell one path, and then their order decides")
