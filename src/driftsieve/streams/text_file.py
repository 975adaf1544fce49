"""A text file, read in whole lines whose numbers are known."""

import codecs
import io
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from driftsieve.errors import InputError
from driftsieve.streams.input_file import InputFile

BLOCK_BYTES = 1 << 20
MAX_ROW_BYTES = 1 << 22

_LOOK_AHEAD_BYTES = 1 << 14


class Block(NamedTuple):
    """Whole lines in UTF-8, each with its line end."""

    data: bytes
    first_line: int
    line_count: int

    def lines(self) -> Iterator[str]:
        return (line.decode() for line in self.data.splitlines(keepends=True))

    def line_array(self) -> pa.Array:
        """The lines without a copy, if each ends in a line feed."""
        ends = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n")) + 1
        offsets = np.concatenate([[0], ends]).astype(np.int32)
        return pa.StringArray.from_buffers(len(ends), *map(pa.py_buffer, (offsets, self.data)))


class TextFile:
    """Hands out lines or blocks of lines. UTF-8 is only checked, and never decoded in bulk."""

    def __init__(self, source: InputFile, encoding: str = "utf-8") -> None:
        self.error, self.notes = source.error, source.notes
        self.lines_read = 0
        self._source, self._encoding = source, encoding
        self._ahead: deque[bytes] = deque()
        self._unfinished = b""
        self._decoded: io.TextIOWrapper | None = None
        try:
            if codecs.lookup(encoding).name != "utf-8":
                # Undecodable bytes come through as surrogates, so an error can name their line.
                self._decoded = io.TextIOWrapper(source.bytes, encoding, "surrogateescape", "")
        except LookupError:
            raise self.error(f"--encoding {encoding!r} is not a text encoding") from None
        if not (first := self.read_line().removeprefix("\ufeff")):
            raise self.error("the file is empty")
        self.unread([first])

    def read_line(self) -> str:
        """The next line with its line end, or nothing at the end of the file."""
        if not self._ahead:
            block = self._next_block(b"", min(BLOCK_BYTES, _LOOK_AHEAD_BYTES))
            self._ahead += block.data.splitlines(keepends=True)
        self.lines_read += bool(self._ahead)
        return self._ahead.popleft().decode() if self._ahead else ""

    def unread(self, lines: list[str]) -> None:
        """Put back the lines last read."""
        self._ahead.extendleft(line.encode() for line in reversed(lines))
        self.lines_read -= len(lines)

    def blocks(self, growth: int = 1) -> Iterator[Block]:
        """The remaining lines. A caller may `read_line` between blocks.

        Blocks after the first are `growth` times as large.
        """
        size = BLOCK_BYTES
        while True:
            start = bytearray()
            while self._ahead and len(start) < size:
                start += self._ahead.popleft()
            block = self._next_block(bytes(start), size - len(start))
            if not block.data:
                return
            self.lines_read += block.line_count
            yield block
            size = BLOCK_BYTES * growth

    def _next_block(self, start: bytes, size: int) -> Block:
        data = self._completed(start, size) if size > 0 else start
        if (fault := data.find(b"\0")) >= 0:
            raise self._not_text(self._line_after(data[:fault]))
        try:
            data.isascii() or data.decode()
        except UnicodeDecodeError as error:
            raise self._not_text(self._line_after(data[: error.start])) from None
        return Block(data, self.lines_read + 1, count_lines(data))

    def _completed(self, start: bytes, size: int) -> bytes:
        """`start`, and whole lines of about `size` bytes."""
        while piece := self._read(max(size, len(self._unfinished))):
            feed = piece.rfind(b"\n")
            # A carriage return at the very end may be half of a line end.
            if end := max(feed, piece.rfind(b"\r", feed + 1, -1)) + 1:
                data = b"".join((start, self._unfinished, memoryview(piece)[:end]))
                self._unfinished = piece[end:]
                return data
            self._unfinished += piece
            if len(self._unfinished) > MAX_ROW_BYTES:
                cause = f"the line is longer than {MAX_ROW_BYTES:,} bytes"
                raise self.error(cause, self._line_after(start))
        last, self._unfinished = self._unfinished, b""
        return start + (last and last + b"\n")

    def _read(self, size: int) -> bytes:
        with self._source.explained(self.lines_read):
            if self._decoded is None:
                return self._source.bytes.read(size)
            try:
                return self._decoded.read(size).encode(errors="surrogatepass")
            except UnicodeError:
                raise self._not_text(None) from None

    def _line_after(self, data: bytes) -> int:
        return self.lines_read + 1 + count_lines(data)

    def _not_text(self, line: int | None) -> InputError:
        return self.error(
            f"not {self._encoding} text; if it is text, name its encoding with --encoding "
            "(such as cp1252 or utf-16)",
            line,
        )


def count_lines(data: bytes) -> int:
    """How many line ends there are: LF, CRLF or CR."""
    codes = np.frombuffer(data, np.uint8)
    feeds = codes == ord("\n")
    if b"\r" not in data:
        return int(np.count_nonzero(feeds))
    returns = codes == ord("\r")
    return int(np.count_nonzero(feeds | returns) - np.count_nonzero(returns[:-1] & feeds[1:]))
