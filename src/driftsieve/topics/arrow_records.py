"""Reads and writes messages that hold many rows, in Arrow's IPC stream format."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch
from driftsieve.topics.formats import WRONG_SETTINGS
from driftsieve.topics.paths import Branch, Choice

MOST_ROWS = 100_000
MOST_CELLS = 5_000_000
MOST_BYTES = 64 * 2**20

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType)
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())


def parse_arrow(value: bytes) -> tuple[pa.Table, int]:
    """The table, and its size in memory."""
    if not value.startswith(b"\xff\xff\xff\xff"):
        raise InputError(f"the record is not an Arrow IPC stream; {WRONG_SETTINGS}")
    with _as_input_error():
        return _read(value)


def batch_of(tables: Sequence[pa.Table], choice: Choice) -> Batch:
    """The chosen fields of tables that share a schema. It fails if it would for any of them."""
    rows, cells = sum(table.num_rows for table in tables), 0

    def branch_of(part: Any) -> Branch | None:
        nonlocal cells
        if not isinstance(part, pa.Table) and (cells := cells + rows) > MOST_CELLS:
            raise InputError(f"the record has more than {MOST_CELLS:,} cells")
        return _branch_of(part)

    with _as_input_error():
        chosen = choice.flat(pa.concat_tables(tables), branch_of) if rows else {}
        columns = {name: _plain(column) for name, column in chosen.items()}
        return Batch(Batch.from_columns(columns).columns, rows)


def arrow_parts(value: bytes, rows: Sequence[int], room: int) -> Iterator[tuple[int, int, bytes]]:
    """Those rows of a message with all their columns, in one part if they fit in `room` bytes.

    Each part comes with the index in `rows` of its first row, and how many it has.
    """
    table, _ = _read(value)

    def parts(start: int, stop: int) -> Iterator[tuple[int, int, bytes]]:
        chosen = _take(table, rows[start:stop])
        if len(written := _write(chosen, None)) > room:
            written = _write(chosen, "zstd")
        if len(written) <= room or stop - start == 1:
            yield start, stop - start, written
        else:
            yield from parts(start, (start + stop) // 2)
            yield from parts((start + stop) // 2, stop)

    if len(rows) == table.num_rows:
        yield 0, len(rows), value
    else:
        yield from parts(0, len(rows))


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError, OverflowError, KeyError) as error:
        raise InputError(f"the record is not a readable Arrow stream: {error}") from error


def _read(value: bytes) -> tuple[pa.Table, int]:
    source = pa.BufferReader(value)
    stream = pa.ipc.open_stream(source, options=pa.ipc.IpcReadOptions(use_threads=False))
    batches, rows, size = [], 0, 0
    for batch in stream:
        rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
        if rows > MOST_ROWS or size > MOST_BYTES:
            raise InputError(
                f"the record has more than {MOST_ROWS:,} rows, or {MOST_BYTES >> 20} MiB unpacked"
            )
        batch.validate(full=True)
        batches.append(batch)
    if source.tell() < len(value):
        raise InputError("the record goes on after its Arrow stream has ended")
    return pa.Table.from_batches(batches, stream.schema), size


def _take(table: pa.Table, rows: Sequence[int]) -> pa.Table:
    try:
        return table.take(np.asarray(rows))
    except pa.ArrowNotImplementedError:  # Some types can only be sliced and joined.
        return pa.concat_tables([table.slice(row, 1) for row in rows]).combine_chunks()


def _write(table: pa.Table, compression: str | None) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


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


def _plain(column: pa.Array) -> pa.Array:
    """Numbers or text. Any type that cannot be spelt fails here, and not in the monitor."""
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column
    if isinstance(kind, pa.DictionaryType):
        return _plain(column.dictionary).take(column.indices)
    if isinstance(kind, pa.RunEndEncodedType):
        return _plain(pc.run_end_decode(column))
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.UuidType):
        return _plain(column.storage)
    if kind in _BYTES or isinstance(kind, pa.FixedSizeBinaryType | pa.UuidType | pa.UnionType):
        return pa.array(map(_spelt, column.to_pylist()), pa.string())
    return column.cast(pa.string())


def _spelt(value: object) -> str | None:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return None if value is None else str(value)
