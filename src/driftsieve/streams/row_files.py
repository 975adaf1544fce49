"""Writes rows of an input file out again, with every column, in the format that a name asks for."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.streams.arff_writer import ArffWriter
from driftsieve.streams.arrow_fields import ARROW_FAULTS, plain
from driftsieve.streams.batch import Batch
from driftsieve.streams.input_file import is_gzipped, without_gz
from driftsieve.streams.reading import FileRows, Reader, format_of
from driftsieve.streams.spool import Spool
from driftsieve.streams.tables import take_rows
from driftsieve.streams.writers import RowWriter, atomic_output, end_to_end

_GROUP_BYTES = 16 << 20
"""Of a row group in Parquet, which is held in memory until it is written."""

_json = msgspec.json.Encoder(decimal_format="number", enc_hook=str)


class Parts(NamedTuple):
    """The columns that are written in a way of their own."""

    label: str
    """ARFF declares it as nominal, even if its classes are numbers."""
    as_text: Sequence[str] = ()
    """Never made numbers, since the versions 1.1 and 1.10 differ."""
    added: Sequence[str] = ()
    """The name of a column of texts that the input lacks, if there is one."""


class RowFile:
    """Lines are copied where the formats agree. Any other row is written from its cells."""

    def __init__(
        self,
        file: BinaryIO,
        path: Path,
        reader: Reader,
        parts: Parts,
        resources: ExitStack,
    ) -> None:
        self._file, self._reader, self._parts, self._path = file, reader, parts, path
        self._format = format_of(path) or "csv"
        self._delimiter = "\t" if without_gz(path).suffix.lower() == ".tsv" else ","
        self._added = added = list(parts.added)
        self._group: list[pa.Table] = []
        self._spool: Spool | None = None
        self._writer: Any = None
        schema = reader.schema
        if self._format == "csv" and schema is not None:
            self._start_csv([*_flat(schema.empty_table()), *added])
        elif self._format == "parquet" == reader.format:
            for name in added:
                schema = cast(pa.Schema, schema).append(pa.field(name, pa.string()))
            self._start_parquet(schema, resources)
        elif self._format != "jsonl":
            known = reader.columns if schema is None else _flat(schema.empty_table())
            self._spool = resources.enter_context(Spool(known, parts.as_text))

    def write(self, batch: FileRows, rows: NDArray[np.intp], added: pa.Array | None = None) -> None:
        """Append these rows of the batch, given in rising order, and their `added` values."""
        if not len(rows):
            return
        is_same = self._format == self._reader.format and self._delimiter == ","
        if is_same and (lines := batch.lines()) is not None:
            lines = lines if len(rows) == len(lines) else lines.take(rows)
            self._file.write(end_to_end(lines if added is None else self._extended(lines, added)))
            return
        with self._explained():
            table = pa.table(dict(batch.whole().columns))
            table = table if len(rows) == len(batch) else take_rows(table, rows)
            self._write(table if added is None else table.append_column(self._added[0], added))

    def finish(self, resources: ExitStack) -> None:
        with self._explained():
            if (spool := self._spool) is not None:
                self._spool = None
                names = [name for name in spool.kinds if name not in self._added] + self._added
                if self._format == "csv":
                    self._start_csv(names)
                elif self._format == "arff":
                    declared = self._reader.declared
                    self._writer = ArffWriter(self._file, names, spool, declared, self._parts.label)
                else:
                    self._start_parquet(spool.schema(names), resources)
                for batch in spool.batches():
                    if self._format == "parquet":
                        self._write(spool.typed(batch, names))
                    else:
                        self._writer.write(batch)
            self._write_group()

    def _write(self, table: pa.Table) -> None:
        if self._spool is not None:
            self._spool.add(_flat(table))
        elif self._format == "csv":
            self._writer.write(Batch(_flat(table), len(table)))
        elif self._format == "parquet":
            self._group.append(table)
            if sum(each.get_total_buffer_size() for each in self._group) > _GROUP_BYTES:
                self._write_group()
        elif self._reader.format == "parquet":
            records = zip(*map(_python_values, table.columns), strict=True)
            names = table.column_names
            self._file.write(
                _json.encode_lines([dict(zip(names, r, strict=True)) for r in records])
            )
        else:
            batch = Batch(_flat(table), len(table))
            self._file.write(_json.encode_lines(batch.to_records(self._parts.as_text)))

    def _start_csv(self, names: list[str]) -> None:
        headings = dict(zip(self._reader.columns, self._reader.headings, strict=True))
        shown = [headings.get(name, name) for name in names]
        self._writer = RowWriter(self._file, names, headings=shown, delimiter=self._delimiter)

    def _start_parquet(self, schema: pa.Schema, resources: ExitStack) -> None:
        import pyarrow.parquet as pq  # Only this format needs it loaded.

        self._writer = resources.enter_context(pq.ParquetWriter(self._file, schema))

    def _write_group(self) -> None:
        if self._group:
            self._writer.write_table(pa.concat_tables(self._group).cast(self._writer.schema))
            self._group = []

    def _extended(self, lines: pa.Array, added: pa.Array) -> pa.Array:
        """The values are ids of events, which CSV may have to quote."""
        words = added.dictionary_encode()
        if self._format == "csv":
            cut, ends = 1, [f",{RowWriter.cell(word)}\n" for word in words.dictionary.to_pylist()]
        else:
            fields = (_json.encode({self._added[0]: word}) for word in words.dictionary.to_pylist())
            cut, ends = 2, [f",{field[1:].decode()}\n" for field in fields]
        starts = pc.binary_slice(lines.view(pa.binary()), 0, -cut).view(pa.string())
        return pc.binary_join_element_wise(starts, pa.array(ends).take(words.indices), "")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except ARROW_FAULTS as error:
            raise InputError(f"{self._path}: these rows cannot be written: {error}") from None


@contextmanager
def row_file(path: Path, reader: Reader, parts: Parts) -> Iterator[RowFile]:
    """It appears under its name only when the block ends without an exception."""
    with atomic_output(path) as file, ExitStack() as resources:
        if is_gzipped(path):
            # With no name and no time in it, the same rows give the same bytes.
            packed = igzip.IGzipFile("", "wb", fileobj=file, mtime=0)
            file = cast(BinaryIO, resources.enter_context(packed))
        rows = RowFile(file, path, reader, parts, resources)
        yield rows
        rows.finish(resources)


def _flat(table: pa.Table) -> dict[str, pa.Array]:
    """Each field by its path, as a text. A list or a map is its JSON."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_nested(column.type):
            values = _python_values(column)
            columns[name] = pa.array(
                [v if v is None else _json.encode(v) for v in values], "string"
            )
        else:
            cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            if pa.types.is_floating(cells.type):
                cells = cells.cast(pa.float64())  # A shorter spelling would be another number.
            columns[name] = plain(cells).cast(pa.string())
    return columns


def _python_values(column: pa.ChunkedArray) -> list[Any]:
    """Python's own times have no nanoseconds."""
    is_time = pa.types.is_temporal(column.type)
    return list(
        (column.cast(pa.string()) if is_time else column).to_pylist(maps_as_pydicts="lossy")
    )
