"""The one columnar type that readers, generators, attacks and the monitor share."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.errors import InputError
from driftsieve.streams.cells import json_values
from driftsieve.streams.columns import is_scalar, to_arrow
from driftsieve.streams.tables import MAX_COLUMNS as MAX_COLUMNS
from driftsieve.streams.tables import columns_of, names_of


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
    def from_columns(cls, columns: Mapping[Any, Any], unread: Collection[str] = ()) -> Self:
        """Build from equally long lists, numpy arrays, tensors, series or Arrow arrays.

        The columns `unread` may hold anything, and become empty.
        """
        arrays = {
            name: pa.nulls(len(values))
            if name in unread and not is_scalar(values)
            else to_arrow(name, values)
            for name, values in zip(names_of(columns), columns.values(), strict=True)
        }
        if len(lengths := {len(array): name for name, array in arrays.items()}) > 1:
            examples = (f"{name!r} has {length:,}" for length, name in list(lengths.items())[:2])
            raise InputError(f"columns differ in length: {' and '.join(examples)}")
        return cls(arrays, max(lengths, default=0))

    @classmethod
    def from_records(
        cls, records: Sequence[Mapping[Any, Any]], unread: Collection[str] = ()
    ) -> Self:
        """Build from flat mappings, which need not share their fields."""
        names = dict.fromkeys(chain.from_iterable(records))
        if len(set(map(str, names))) < len(names):
            spelt = [{str(name): value for name, value in each.items()} for each in records]
            return cls.from_records(spelt, unread)
        if len(names) > 1 and sum(map(len, records)) == len(names) * len(records):
            # No record lacks a field, so the cells can be gathered without a loop in Python.
            cells = list(chain.from_iterable(map(itemgetter(*names), records)))
            columns = {name: cells[index :: len(names)] for index, name in enumerate(names)}
        else:
            columns = {name: [record.get(name) for record in records] for name in names}
        return cls(cls.from_columns(columns, unread).columns, len(records))

    @classmethod
    def of(cls, data: Any, unread: Collection[str] = ()) -> "Batch":
        """Build from a data frame, an Arrow table, a mapping of columns or a list of records.

        The columns of a two-dimensional array are named `x0`, `x1` and so on.
        """
        if isinstance(data, Batch):
            return data
        if isinstance(data, Sequence) and all(isinstance(record, Mapping) for record in data):
            return cls.from_records(data, unread)
        if columns := columns_of(data):
            return cls.from_columns(columns, unread)
        return cls({}, len(data))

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


def _json_values(column: pa.Array) -> list[Any]:
    kind = column.type
    if pa.types.is_floating(kind):
        column = pc.if_else(pc.is_finite(column), column, None)
    elif not (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        return json_values(column.cast(pa.string()))
    return list(column.to_pylist())
