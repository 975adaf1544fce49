"""The bytes of a file or of standard input, plain or gzipped."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from isal import igzip, isal_zlib

from driftsieve.errors import InputError

STANDARD_INPUT = Path("/dev/stdin")

_GZIP_MARK = b"\x1f\x8b"
_GZIP_FAULTS = (EOFError, cast(type[Exception], isal_zlib.error), igzip.BadGzipFile)


class InputFile:
    """Turns every failure into an `InputError` that names the file."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path = path = on_disk(path)
        self.notes: list[str] = []
        """Sentences on how the file was read, where a user might not expect it."""
        with self.explained():
            # Reopening /dev/stdin would fail on a socket, and rewind a redirected file.
            is_standard = path == STANDARD_INPUT
            raw = io.FileIO(0 if is_standard else path, closefd=not is_standard)
            self._raw = resources.enter_context(io.BufferedReader(raw))
            self._size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
            self.bytes: BinaryIO = self._raw
            if self._raw.peek(2).startswith(_GZIP_MARK):
                self.bytes = cast(BinaryIO, igzip.IGzipFile(fileobj=self._raw))

    @property
    def is_seekable(self) -> bool:
        return self.bytes is self._raw and self._size > 0

    @property
    def fraction_read(self) -> float:
        if self._raw.closed:
            return 1.0
        return min(self._raw.tell() / self._size, 1.0) if self._size else 0.0

    def starts_with(self, mark: bytes) -> bool:
        with self.explained():
            return cast(io.BufferedReader, self.bytes).peek(len(mark)).startswith(mark)

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{self.path}{f', line {line}' if line else ''}: {cause}")

    @contextmanager
    def explained(self, lines_read: int = 0) -> Iterator[None]:
        try:
            yield
        except _GZIP_FAULTS as error:
            place = f" after line {lines_read}" if lines_read else ""
            raise self.error(f"the gzip data is cut short or damaged{place} ({error})") from None
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror or error}") from None


def on_disk(path: Path | str) -> Path:
    """Where to look for an input, of which `-` is standard input."""
    return STANDARD_INPUT if str(path) == "-" else Path(path)


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def without_gz(path: Path) -> Path:
    """The name whose stem names the data, and whose suffix names the format."""
    return path.with_suffix("") if is_gzipped(path) else path
