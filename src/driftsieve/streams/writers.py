"""Output files that appear whole or not at all, and rows written as CSV."""

import io
import os
import secrets
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.errors import DriftsieveError
from driftsieve.streams.batch import Batch

# The reader drops a leading space and a byte order mark, and weighs the other delimiters.
_NEEDS_QUOTES = '["\r\n]|^ '
_NAME_NEEDS_QUOTES = '[,"\r\n;\t|]|^[ \ufeff]'
_QUOTE_MARKS = (b'"', b"\r", b"\n", b" ")
_DESCRIPTOR_FOLDERS = ("/dev/fd", "/proc/self/fd")
_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}


@contextmanager
def atomic_output(path: Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an exception.

    A device, a pipe or an open descriptor such as `/dev/stdout` is written directly.
    """
    path = Path(path)
    with _naming(path):
        mode = path.stat().st_mode if path.exists() else None
    descriptor = _descriptor(path)
    if descriptor is not None or (mode is not None and not stat.S_ISREG(mode)):
        with _writing(path if descriptor is None else descriptor, "w", path) as file:
            yield file
        return
    # Renaming onto a link would replace the link and leave its target stale.
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
    try:
        with _writing(temporary, "x", path) as file:
            if mode is not None:
                with _naming(path):
                    temporary.chmod(stat.S_IMODE(mode))
            yield file
        with _naming(path):
            temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()


class RowWriter:
    """Writes a header at once, then the rows of each batch, as UTF-8 CSV.

    >>> file = io.BytesIO()
    >>> RowWriter(file, ["id", "city"]).write(Batch.of({"id": ["007"], "city": ["Delft, NL"]}))
    >>> file.getvalue()
    b'id,city\\n007,"Delft, NL"\\n'
    """

    def __init__(
        self,
        file: BinaryIO,
        columns: Sequence[str],
        *,
        headings: Sequence[str] | None = None,
        delimiter: str = ",",
    ) -> None:
        self._file, self._columns, self._delimiter = file, list(columns), delimiter
        names = _quoted(pa.array(headings or self._columns, pa.string()), _NAME_NEEDS_QUOTES)
        file.write((delimiter.join(names.to_pylist()) + "\n").encode())

    @staticmethod
    def cell(text: str) -> str:
        """As it is written between commas."""
        return str(_as_cells(pa.array([text]), ",")[0])

    def write(self, batch: Batch) -> None:
        """Append the rows. A column that the batch lacks, like a null, is left empty."""
        if not len(batch):
            return
        cells = [_as_cells(batch.column(name), self._delimiter) for name in self._columns]
        self._file.write(as_lines(cells, self._delimiter))


def as_lines(cells: list[pa.Array], delimiter: str) -> pa.Buffer:
    last = pc.binary_join_element_wise(cells[-1], "\n", "")
    return end_to_end(pc.binary_join_element_wise(*cells[:-1], last, delimiter))


class _NamedFile(io.FileIO):
    """Names the user's path in a failed write, even while several outputs are open."""

    def __init__(self, place: Path | int, mode: str, shown_path: Path) -> None:
        super().__init__(place, mode, closefd=not isinstance(place, int))
        self._shown_path = shown_path

    def write(self, data: Any, /) -> int:
        with _naming(self._shown_path):
            return super().write(data)


@contextmanager
def _writing(place: Path | int, mode: str, shown_path: Path) -> Iterator[BinaryIO]:
    with _naming(shown_path):
        file = io.BufferedWriter(_NamedFile(place, mode, shown_path))
    try:
        yield file
    except BaseException:
        # A failure to flush must not hide the failure that came first.
        with suppress(OSError, DriftsieveError):
            file.close()
        raise
    with _naming(shown_path):
        file.close()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has left, as `head` does, and the command ends quietly.
    except OSError as error:
        raise DriftsieveError(f"{path}: cannot be written: {error.strerror or error}") from None


def _descriptor(path: Path) -> int | None:
    """The descriptor that a path stands for. Reopening it would truncate a redirected file."""
    if str(path.parent) in _DESCRIPTOR_FOLDERS and path.name.isdecimal():
        return int(path.name)
    return _STANDARD_STREAMS.get(str(path))


def _as_cells(column: pa.Array, delimiter: str) -> pa.Array:
    spelt = column.cast(pa.string()).fill_null("")
    spellings = end_to_end(spelt).to_pybytes()
    if not any(mark in spellings for mark in (delimiter.encode(), *_QUOTE_MARKS)):
        return spelt
    return _quoted(spelt, f"{delimiter}|{_NEEDS_QUOTES}")


def _quoted(spelt: pa.Array, pattern: str) -> pa.Array:
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(spelt, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(spelt, pattern), quoted, spelt)


def end_to_end(spelt: pa.Array) -> pa.Buffer:
    """The bytes of all the cells."""
    _, offsets, data = spelt.buffers()
    bounds = np.frombuffer(offsets, np.int32, spelt.offset + len(spelt) + 1)
    return data[int(bounds[spelt.offset]) : int(bounds[-1])]
