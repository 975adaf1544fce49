"""The chosen fields of an Arrow table whose columns may be nested, and of any type."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch
from driftsieve.streams.paths import Branch, Choice

MOST_CELLS = 5_000_000
ARROW_FAULTS = (pa.ArrowException, OSError, UnicodeError, OverflowError, KeyError)
"""What Arrow raises for data that it cannot use."""

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType)
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())


def chosen_fields(table: pa.Table, choice: Choice) -> Batch:
    rows, cells = table.num_rows, 0

    def branch_of(part: Any) -> Branch | None:
        nonlocal cells
        if not isinstance(part, pa.Table) and (cells := cells + rows) > MOST_CELLS:
            raise InputError(f"the record has more than {MOST_CELLS:,} cells")
        return _branch_of(part)

    chosen = choice.flat(table, branch_of) if rows else {}
    columns = {name: plain(column) for name, column in chosen.items()}
    return Batch(Batch.from_columns(columns).columns, rows)


def _branch_of(part: Any) -> Branch | None:
    if isinstance(part, pa.Table):
        whole = (each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in part)
        return Branch(zip(part.schema.names, whole, strict=True))
    kind = part.type
    if isinstance(kind, pa.BaseExtensionType):
        return _branch_of(part.storage)
    if isinstance(kind, pa.StructType):
        return Branch(zip(kind.names, part.flatten(), strict=True))
    if isinstance(kind, pa.MapType):
        return Branch(_entries(part))
    return Branch(_elements(part), is_list=True) if isinstance(kind, _LISTS) else None


def _entries(maps: pa.Array) -> Iterator[tuple[Any, pa.Array]]:
    for key in maps.keys.unique():
        yield key.as_py(), pc.map_lookup(maps, key, "last")


def _elements(lists: pa.Array) -> Iterator[tuple[int, pa.Array]]:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    starts, values = np.cumsum(lengths) - lengths, lists.flatten()
    for index in range(lengths.max()):
        yield index, values.take(pa.array(starts + index, mask=lengths <= index))


def plain(column: pa.Array) -> pa.Array:
    """Numbers or text. Any type that cannot be spelt fails here, and not in the monitor."""
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column
    if isinstance(kind, pa.DictionaryType):
        return plain(column.dictionary).take(column.indices)
    if isinstance(kind, pa.RunEndEncodedType):
        return plain(pc.run_end_decode(column))
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.UuidType):
        return plain(column.storage)
    if kind in _BYTES or isinstance(kind, pa.FixedSizeBinaryType | pa.UuidType | pa.UnionType):
        return pa.array(map(_spelt, column.to_pylist()), pa.string())
    return column.cast(pa.string())


def _spelt(value: object) -> str | None:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return None if value is None else str(value)
