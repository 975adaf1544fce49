"""A text file, plain or gzipped, read in whole lines whose numbers are known."""

import gzip
import io
import os
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driftsieve.errors import InputError

BLOCK_CHARACTERS = 1 << 20
MAX_ROW_CHARACTERS = 1 << 22


class Block(NamedTuple):
    """Whole lines in UTF-8, each with its line end."""

    data: bytes
    first_line: int
    line_count: int

    def lines(self) -> Iterator[str]:
        return (line.decode() for line in self.data.splitlines(keepends=True))


class TextFile:
    """Hands out lines or blocks of lines, and turns every failure into an `InputError`."""

    def __init__(self, path: Path, encoding: str, resources: ExitStack) -> None:
        self.path, self._encoding = path, encoding
        self.lines_read = 0
        self._peeked: deque[str] = deque()
        with self._explained():
            self._raw = resources.enter_context(path.open("rb"))
            self._size = os.fstat(self._raw.fileno()).st_size if self._raw.seekable() else 0
            binary = gzip.GzipFile(fileobj=self._raw) if is_gzipped(path) else self._raw
            # Undecodable bytes come through as surrogates, so that an error can name their line.
            self._text = resources.enter_context(
                io.TextIOWrapper(binary, encoding, "surrogateescape", newline="")
            )
        self._peeked.append(self.read_line().removeprefix("\ufeff"))
        self.lines_read = 0
        if not self._peeked[0]:
            raise self.error("the file is empty")

    @property
    def fraction_read(self) -> float:
        if self._raw.closed:
            return 1.0
        return min(self._raw.tell() / self._size, 1.0) if self._size else 0.0

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{self.path}{f', line {line}' if line else ''}: {cause}")

    def read_line(self) -> str:
        """The next line with its line end, or nothing at the end of the file."""
        line = self._peeked.popleft() if self._peeked else self._completed("")[0]
        self.lines_read += bool(line)
        return line

    def unread(self, lines: list[str]) -> None:
        """Put back the lines last read."""
        self._peeked.extendleft(reversed(lines))
        self.lines_read -= len(lines)

    def blocks(self) -> Iterator[Block]:
        """The remaining lines. A caller may `read_line` between blocks."""
        while True:
            with self._explained():
                start = "".join(self._peeked) + self._text.read(BLOCK_CHARACTERS)
            self._peeked.clear()
            data = self._completed(start)[1]
            if not data:
                return
            block = Block(data, self.lines_read + 1, count_lines(data))
            self.lines_read += block.line_count
            yield block

    def _completed(self, start: str) -> tuple[str, bytes]:
        """`start` and the rest of its last line, checked, as text and as UTF-8."""
        with self._explained():
            rest = self._text.readline(MAX_ROW_CHARACTERS)
        text = start + rest
        if "\0" in text:
            raise self._not_text(self._line_at(text, text.index("\0")))
        if text and not text.endswith(("\n", "\r")):
            if len(rest) == MAX_ROW_CHARACTERS:
                cause = f"the line is longer than {MAX_ROW_CHARACTERS:,} characters"
                raise self.error(cause, self._line_at(text, len(text)))
            text += "\n"
        try:
            return text, text.encode()
        except UnicodeEncodeError as error:
            raise self._not_text(self._line_at(text, error.start)) from None

    def _line_at(self, text: str, index: int) -> int:
        return self.lines_read + 1 + count_lines(text[:index].encode(errors="replace"))

    def _not_text(self, line: int | None) -> InputError:
        return self.error(
            f"not {self._encoding} text; if it is text, name its encoding with --encoding "
            "(such as cp1252 or utf-16), and if it is gzipped, end its name in .gz",
            line,
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            place = f" after line {self.lines_read}" if self.lines_read else ""
            raise self.error(f"the gzip data is cut short or damaged{place} ({error})") from None
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror or error}") from None
        except UnicodeError:
            raise self._not_text(None) from None
        except LookupError:
            raise self.error(f"--encoding {self._encoding!r} is not a text encoding") from None


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def count_lines(data: bytes) -> int:
    """How many line ends there are: LF, CRLF or CR."""
    codes = np.frombuffer(data, np.uint8)
    feeds = codes == ord("\n")
    if b"\r" not in data:
        return int(np.count_nonzero(feeds))
    returns = codes == ord("\r")
    return int(np.count_nonzero(feeds | returns) - np.count_nonzero(returns[:-1] & feeds[1:]))
