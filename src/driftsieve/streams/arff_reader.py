"""ARFF, as Weka and MOA write it, as batches of spellings.

The declared types say only what a sparse row omits. What a value means comes from the cell.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.streams.batch import MAX_COLUMNS, Batch
from driftsieve.streams.text_columns import blank_rows, check_names, shown, split_block, transpose
from driftsieve.streams.text_file import Block, TextFile

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{'\"][^\s{{]*+)\s*(\S.*)", re.IGNORECASE)
_PLAIN_TYPE = re.compile(r"(numeric|real|integer|string|date)\b", re.IGNORECASE)
_FIRST_NOMINAL = re.compile(rf"\{{\s*({_QUOTED}|[^,}}]*)")
_VALUE = rf"""(?:({_QUOTED})\s*+|(?!['"{{])([^,%END]*+))"""
_DENSE_CELL = re.compile(rf"\s*+{_VALUE.replace('END', '')}(,|%.*|$)")
_SPARSE_CELL = re.compile(rf"\s*+(\d{{1,9}})\s++{_VALUE.replace('END', '}')}(?:,|(?=\}}))")
_SPARSE_END = re.compile(r"\s*+\}\s*+,?\s*+(%.*)?")
_ESCAPE = re.compile(r"\\(u001[eE]|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "u001e": "\x1e", "u001E": "\x1e"}
_BEYOND_ARROW = (b"%", b"{", b"\\", b'"', b"\t")
_NEEDS_SCANNING = re.compile(r"""['"%{]""")
# Sparse rows are short in the file and full in memory.
_BATCH_CELLS = 500_000


class ArffReader:
    """Reads the attributes on creation, and the rows when iterated."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self.columns: list[str] = []
        self._omitted: list[str] = []
        while line := file.read_line():
            line = line.strip()
            keyword = re.split(r"[\s%]", line, maxsplit=1)[0].lower()
            if keyword == "@data" and self.columns:
                return
            if keyword == "@attribute":
                self._declare(line)
            elif keyword not in ("", "@relation"):
                expected = "@attribute or @data" if self.columns else "@relation or @attribute"
                raise file.error(f"expected {expected}, found {shown(line)}", file.lines_read)
        raise file.error("the file ends before its @data line", file.lines_read)

    def __iter__(self) -> Iterator[Batch]:
        for block in self._file.blocks():
            plain = self._split_plain(block)
            for columns in self._row_by_row(block) if plain is None else [plain]:
                if len(columns[0]):
                    yield Batch(dict(zip(self.columns, columns, strict=True)), len(columns[0]))

    def _declare(self, line: str) -> None:
        number = self._file.lines_read
        match = _ATTRIBUTE.fullmatch(line)
        if match is None or not (name := _unquote(match[1]).strip()):
            raise self._file.error(f"expected a name and a type, found {shown(line)}", number)
        if nominal := _FIRST_NOMINAL.match(match[2]):
            self._omitted.append(_unquote(nominal[1].strip()))
            # Weka lets a long list of values go on over several lines.
            while "}" not in line:
                line = self._file.read_line()
                if not line or line.lstrip().startswith("@"):
                    raise self._file.error(f"the values of {shown(name)} lack a '}}'", number)
                if not self._omitted[-1] and (first := _FIRST_NOMINAL.match("{" + line)):
                    self._omitted[-1] = _unquote(first[1].strip())
        elif _PLAIN_TYPE.match(match[2]):
            self._omitted.append("0")
        else:
            raise self._file.error(
                f"{shown(name)} has the type {shown(match[2])}; expected numeric, real, integer, "
                "string, date or {values}, and quotes around a name with spaces",
                number,
            )
        if name in self.columns or len(self.columns) == MAX_COLUMNS:
            check_names(self._file, [*self.columns, name], number)
        self.columns.append(name)

    def _split_plain(self, block: Block) -> list[pa.Array] | None:
        if any(mark in block.data for mark in _BEYOND_ARROW) or _has_odd_quotes(block.data):
            return None
        width = len(self.columns)
        ends_in_comma = block.data[-100:].rstrip().endswith(b",")
        columns = split_block(block, width + ends_in_comma, ",", "'")
        if columns is None or (ends_in_comma and pc.any(pc.not_equal(columns.pop(), "")).as_py()):
            return None
        if (blank := blank_rows(columns)) is not None:
            columns = [column.filter(pc.invert(blank)) for column in columns]
        if pc.any(pc.equal(columns[-1], "")).as_py():
            return None  # Perhaps a short row with a trailing comma.
        if b" " in block.data and any(pc.any(pc.ends_with(c, " ")).as_py() for c in columns):
            return None if b"'" in block.data else [pc.ascii_rtrim(c, " ") for c in columns]
        return columns

    def _row_by_row(self, block: Block) -> Iterator[list[pa.Array]]:
        width = len(self.columns)
        rows = []
        for number, line in enumerate(block.lines(), block.first_line):
            line = line.strip(" \t\r\n")
            if not line.strip(", \t") or line.startswith("%"):
                continue
            rows.append(self._sparse(line, number) if line[0] == "{" else self._dense(line, number))
            if len(rows) * width >= _BATCH_CELLS:
                yield transpose(rows, width)
                rows = []
        yield transpose(rows, width)

    def _dense(self, line: str, number: int) -> list[str]:
        spelt = self._scan(line, number) if _NEEDS_SCANNING.search(line) else line.split(",")
        cells = [cell.strip(" \t") for cell in spelt]
        if not cells[-1]:
            cells.pop()
        if len(cells) != len(self.columns):
            cause = f"expected {len(self.columns)} values separated by commas, found {len(cells)}"
            raise self._file.error(cause, number)
        return [_unquote(cell) for cell in cells] if "'" in line or '"' in line else cells

    def _scan(self, line: str, number: int) -> list[str]:
        cells, position = [], 0
        while match := _DENSE_CELL.match(line, position):
            cells.append(match[1] or match[2])
            if match[3] != ",":
                return cells
            position = match.end()
        rest = line[position:].strip()
        cause = "row weights are not read" if rest.startswith("{") else "check its quotes"
        raise self._file.error(f"cannot read {shown(rest)}; {cause}", number)

    def _sparse(self, line: str, number: int) -> list[str]:
        given, position = {}, 1
        while match := _SPARSE_CELL.match(line, position):
            index = int(match[1])
            if index in given or index >= len(self.columns):
                cause = f"index {index} is repeated or outside 0 to {len(self.columns) - 1}"
                raise self._file.error(cause, number)
            given[index] = _unquote(match[2] or match[3].strip())
            position = match.end()
        if not _SPARSE_END.fullmatch(line, position):
            rest = shown(line[position:])
            cause = f"expected a sparse row such as {{0 1.5, 3 yes}}, stopped at {rest}"
            raise self._file.error(cause, number)
        cells = self._omitted.copy()
        for index, value in given.items():
            cells[index] = value
        return cells


def _has_odd_quotes(data: bytes) -> bool:
    """Whether a quote is anywhere but around a whole value. Arrow would let `'O'Brien'` pass."""
    if b"'" not in data:
        return False
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == ord("'"))
    # Before the first byte comes, by wrapping around, the last line end.
    outside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
    return not np.isin(outside, list(b",\r\n")).all()


def _unquote(spelt: str) -> str:
    if not spelt.startswith(("'", '"')):
        return spelt
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), spelt[1:-1])
