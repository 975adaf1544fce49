"""The one columnar type that readers, generators, attacks and the monitor share."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.errors import InputError
from driftsieve.streams.cells import json_value

MAX_COLUMNS = 2000

_OTHER_STRINGS = (pa.string_view(), pa.large_string(), pa.binary(), pa.large_binary())
# How Python, numpy and pandas print an absent value.
_ABSENT = ("None", "nan", "<NA>", "NaT")
_TRUTHS = frozenset((bool, np.bool_))
_OBJECTS = np.dtype(object)


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive records as Arrow columns, spelt as they arrived.

    `driftsieve.streams.cells` says what the values mean. A column that a batch lacks is missing
    in all of its rows.

    >>> batch = Batch.from_records([{"amount": 12.5, "country": "NL"}, {"amount": "n/a"}])
    >>> batch.to_records()
    [{'amount': 12.5, 'country': 'NL'}, {'amount': 'n/a', 'country': None}]
    """

    columns: Mapping[str, pa.Array]
    length: int

    @classmethod
    def from_columns(cls, columns: Mapping[Any, Any]) -> Self:
        """Build from equally long lists, numpy arrays, series or Arrow arrays."""
        arrays = {str(name): _to_arrow(str(name), values) for name, values in columns.items()}
        lengths = {name: len(array) for name, array in arrays.items()}
        if len(set(lengths.values())) > 1:
            raise InputError(f"columns differ in length: {lengths}")
        return cls(arrays, max(lengths.values(), default=0))

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, Any]]) -> Self:
        """Build from flat mappings, which need not share their fields."""
        names = dict.fromkeys(chain.from_iterable(records))
        columns = {name: [record.get(name) for record in records] for name in names}
        return cls(cls.from_columns(columns).columns, len(records))

    @classmethod
    def of(cls, data: Any) -> "Batch":
        """Build from a data frame, an Arrow table, a mapping of columns or a list of records.

        The columns of a two-dimensional array are named `x0`, `x1` and so on.
        """
        if isinstance(data, Batch):
            return data
        if isinstance(data, Mapping):
            return cls.from_columns(data)
        if isinstance(data, np.ndarray) and data.ndim == 2:
            return cls.from_columns({f"x{index}": values for index, values in enumerate(data.T)})
        if isinstance(data, Sequence) and all(isinstance(record, Mapping) for record in data):
            return cls.from_records(data)
        if hasattr(data, "columns"):
            names = list(getattr(data, "column_names", data.columns))
            if len(set(names)) < len(names):
                raise InputError(f"column names must differ from each other, got {names}")
            return cls.from_columns({name: data[name] for name in names})
        raise InputError(
            "expected a data frame, a two-dimensional array, a mapping of columns or a list of "
            f"records, got {type(data).__name__}"
        )

    def __len__(self) -> int:
        return self.length

    def column(self, name: str) -> pa.Array:
        """The named column, all missing if the batch has none."""
        return self.columns[name] if name in self.columns else pa.nulls(self.length)

    def slice(self, start: int, stop: int | None = None) -> "Batch":
        """Rows `start` to `stop`, without a copy."""
        columns = {name: column[start:stop] for name, column in self.columns.items()}
        return Batch(columns, len(range(self.length)[start:stop]))

    def take(self, rows: Any) -> "Batch":
        """The rows at these indices."""
        rows = np.asarray(rows, np.int64)
        return Batch({name: column.take(rows) for name, column in self.columns.items()}, len(rows))

    def to_records(self, as_text: Collection[str] = ()) -> list[dict[str, Any]]:
        """The rows as flat JSON objects with the same meaning: spelt numbers become numbers.

        Texts in the columns `as_text` stay texts.
        """
        columns = [
            column.to_pylist()
            if name in as_text and column.type == pa.string()
            else _json_values(column)
            for name, column in self.columns.items()
        ]
        rows = zip(*columns, strict=True) if columns else [()] * self.length
        return [dict(zip(self.columns, row, strict=True)) for row in rows]


def concat(batches: Sequence[Batch]) -> Batch:
    """The rows of all the batches. A column whose type varies among them becomes its spelling."""
    if len(batches) == 1:
        return batches[0]
    columns = {}
    for name in dict.fromkeys(chain.from_iterable(batch.columns for batch in batches)):
        parts = [batch.column(name) for batch in batches]
        kinds = {part.type for part in parts} - {pa.null()}
        kind = kinds.pop() if len(kinds) == 1 else pa.string()
        columns[name] = pa.concat_arrays([part.cast(kind) for part in parts])
    return Batch(columns, sum(map(len, batches)))


def rebatch(batches: Iterable[Batch], rows: int) -> Iterator[Batch]:
    """The same records in batches of exactly `rows`, but for the last."""
    parts: list[Batch] = []
    missing = rows
    for batch in batches:
        while len(batch) >= missing:
            yield concat([*parts, batch.slice(0, missing)])
            batch, parts, missing = batch.slice(missing), [], rows
        if len(batch):
            parts.append(batch)
            missing -= len(batch)
    if parts:
        yield concat(parts)


def _to_arrow(name: str, values: Any) -> pa.Array:
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise InputError(f"column {name!r} must be a sequence; put a single record in a list")
    try:
        return _plain(name, _inferred(name, values))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError) as error:
        raise InputError(f"column {name!r} holds neither numbers nor text: {error}") from None


def _inferred(name: str, values: Any) -> pa.Array:
    array = values
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            array = pa.array(values, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            array = None
        if array is None or _hides_truths(array, values):
            # Arrow has no type for numbers among texts, but their spellings mean the same.
            array = pa.array([_spelling(name, value) for value in values], pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _hides_truths(array: pa.Array, values: Any) -> bool:
    """Arrow makes 1.0 of True among floats, which as a source or version is another name."""
    holds_objects = getattr(values, "dtype", _OBJECTS) is _OBJECTS
    is_number = pa.types.is_floating(array.type) or pa.types.is_integer(array.type)
    return is_number and holds_objects and not _TRUTHS.isdisjoint(map(type, values))


def _plain(name: str, array: pa.Array) -> pa.Array:
    """The same values in a type that every kernel takes, and whose spelling loses nothing."""
    kind = array.type
    if pa.types.is_nested(kind):
        raise _not_flat(name)
    if pa.types.is_dictionary(kind):
        return _plain(name, array.dictionary).take(array.indices)
    if pa.types.is_floating(kind):
        return array.cast(pa.float64())
    return array.cast(pa.string()) if kind in _OTHER_STRINGS else array


def _json_values(column: pa.Array) -> list[Any]:
    kind = column.type
    if pa.types.is_floating(kind):
        column = pc.if_else(pc.is_finite(column), column, None)
    elif not (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        spellings = column.cast(pa.string()).to_pylist()
        return [None if cell is None else json_value(cell) for cell in spellings]
    return list(column.to_pylist())


def _spelling(name: str, value: object) -> str | None:
    if isinstance(value, dict | list | tuple | np.ndarray):
        raise _not_flat(name)
    if isinstance(value, str):
        return value
    spelt = str(value)
    return None if spelt in _ABSENT else spelt.lower() if type(value) in _TRUTHS else spelt


def _not_flat(name: str) -> InputError:
    return InputError(f"column {name!r} holds lists or objects; records must be flat")
