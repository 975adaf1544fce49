"""Parquet as batches. Its columns mean what they would mean in an Arrow message on a topic."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from driftsieve.errors import InputError
from driftsieve.streams.arrow_fields import ARROW_FAULTS, chosen_fields
from driftsieve.streams.batch import Batch
from driftsieve.streams.input_file import InputFile
from driftsieve.streams.paths import Choice
from driftsieve.streams.reading import FileRows, Reader, check_names, shown

_BATCH_ROWS = 16_384
_BATCH_CELLS = 1_000_000
_BUFFER_BYTES = 1 << 16
"""For each column. Without a buffer Arrow reads a whole row group, which may be the whole file."""


class ParquetReader(Reader):
    format = "parquet"

    def __init__(self, source: InputFile, choice: Choice, resources: ExitStack) -> None:
        self._source, self._choice, self._rows_read = source, choice, 0
        file = source.bytes
        if not source.is_seekable:  # Its table of contents is at the end.
            file = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            with source.explained():
                shutil.copyfileobj(source.bytes, file)
        with self._explained():
            self._file = pq.ParquetFile(
                file, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
            )
            self._schema = self._file.schema_arrow
            check_names(self._schema.names, InputError)
            rows = min(_BATCH_ROWS, _BATCH_CELLS // max(self._file.metadata.num_columns, 1) + 1)
            self._tables = self._file.iter_batches(rows, use_threads=False)
            self._next = self._read()
        self.columns = list(self._schema.names if self._next is None else self._next.columns)
        tops = {name.partition(".")[0] for name in self.columns} | set(self.columns)
        absent = [name for name in self._schema.names if name not in tops]
        self.left_out = [
            path
            for path in choice.ignore
            if any(f"{path}.".startswith(f"{name}.") for name in self._schema.names)
        ]
        if unread := [name for name in absent if name not in choice.ignore]:
            source.notes.append(f"Lists such as {shown(unread[0])} are not read.")

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    @property
    def fraction_read(self) -> float:
        return min(self._rows_read / max(int(self._file.metadata.num_rows), 1), 1.0)

    def batches(self, spelt: Collection[str] | None) -> Iterator[FileRows]:
        while self._next is not None:
            self._rows_read += len(self._next)
            yield self._next
            with self._explained():
                self._next = self._read()

    def _read(self) -> FileRows | None:
        if (rows := next(filter(len, self._tables), None)) is None:
            return None
        rows.validate(full=True)
        batch = chosen_fields(pa.table(rows), self._choice)
        columns = dict(zip(rows.schema.names, rows.columns, strict=True))
        return FileRows(batch.columns, len(batch), partial(Batch, columns, len(batch)))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        place = f" after row {self._rows_read:,}" if self._rows_read else ""
        try:
            yield
        except InputError as error:
            raise self._source.error(f"{error}{place}") from None
        except ARROW_FAULTS as error:
            cause = " ".join(str(error).split())[:150]
            raise self._source.error(f"cannot be read as Parquet{place}: {cause}") from None
