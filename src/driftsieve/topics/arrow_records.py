"""Reads and writes messages that hold many rows, in Arrow's IPC stream format."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from driftsieve.errors import InputError
from driftsieve.streams.arrow_fields import ARROW_FAULTS, chosen_fields
from driftsieve.streams.batch import Batch
from driftsieve.streams.paths import Choice
from driftsieve.streams.tables import take_rows
from driftsieve.topics.formats import WRONG_SETTINGS

MOST_ROWS = 100_000
MOST_BYTES = 64 * 2**20


def parse_arrow(value: bytes) -> tuple[pa.Table, int]:
    """The table, and its size in memory."""
    if not value.startswith(b"\xff\xff\xff\xff"):
        raise InputError(f"the record is not an Arrow IPC stream; {WRONG_SETTINGS}")
    with _as_input_error():
        return _read(value)


def batch_of(tables: Sequence[pa.Table], choice: Choice) -> Batch:
    """The chosen fields of tables that share a schema. It fails if it would for any of them."""
    with _as_input_error():
        return chosen_fields(pa.concat_tables(tables), choice)


def arrow_parts(value: bytes, rows: Sequence[int], room: int) -> Iterator[tuple[int, int, bytes]]:
    """Those rows of a message with all their columns, in one part if they fit in `room` bytes.

    Each part comes with the index in `rows` of its first row, and how many it has.
    """
    table, _ = _read(value)

    def parts(start: int, stop: int) -> Iterator[tuple[int, int, bytes]]:
        chosen = take_rows(table, rows[start:stop])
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


def arrow_message(value: bytes, rows: Sequence[int], columns: Mapping[str, list[Any]]) -> bytes:
    """Those rows of a message, with other values in some of its columns."""
    table = take_rows(_read(value)[0], rows)
    for name, values in columns.items():
        field = table.field(index := table.schema.get_field_index(name))
        table = table.set_column(index, field, pa.array(values, field.type))
    return _write(table, None)


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ARROW_FAULTS as error:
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


def _write(table: pa.Table, compression: str | None) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())
