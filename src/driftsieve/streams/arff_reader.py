"""ARFF, as Weka and MOA write it, as batches.

The declared types say only what a sparse row omits. What a value means comes from the cell.
"""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow.compute as pc

from driftsieve.streams.batch import MAX_COLUMNS
from driftsieve.streams.reading import check_names, shown
from driftsieve.streams.text_columns import (
    Columns,
    TextReader,
    empty_cells,
    holds_text,
    split_block,
    transpose,
    without_blank_rows,
)
from driftsieve.streams.text_file import MAX_ROW_BYTES, Block, TextFile

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{'\"][^\s{{]*+)\s*(\S.*)", re.IGNORECASE)
_PLAIN_TYPE = re.compile(r"(numeric|real|integer|string|date|relational)\b", re.IGNORECASE)
_FIRST_NOMINAL = re.compile(rf"\{{\s*({_QUOTED}|[^,}}]*)")
_VALUE = rf"""(?:({_QUOTED})\s*+|(?!['"{{])([^,%END]*+))"""
_DENSE_CELL = re.compile(rf"\s*+{_VALUE.replace('END', '')}(,|%.*|$)")
_SPARSE_CELL = re.compile(rf"\s*+(\d{{1,9}})\s++{_VALUE.replace('END', '}')}(?:,|(?=\}}))")
_SPARSE_END = re.compile(r"\s*+\}\s*+,?\s*+(%.*)?")
_WEIGHT = re.compile(r",\s*+\{\s*+[\d.eE+-]++\s*+\}$")
_ESCAPE = re.compile(r"\\(u001[eE]|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "u001e": "\x1e", "u001E": "\x1e"}
_BEYOND_ARROW = (b"%", b"{", b"\\", b'"', b"\t")
_NEEDS_SCANNING = re.compile(r"""['"%{]""")
_WEIGHTS_NOTE = "Rows have weights, which are left out: each row counts once."
# Sparse rows are short in the file and full in memory.
_BATCH_CELLS = 500_000


class ArffReader(TextReader):
    format = "arff"

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self.declared: dict[str, str] = {}
        self._omitted: list[str] = []
        while line := file.read_line():
            keyword = _keyword(line)
            if keyword == "@data" and self.declared:
                self.columns = list(self.declared)
                return
            if keyword == "@attribute":
                self._declare(line.strip())
            elif keyword not in ("", "@relation"):
                expected = "@attribute or @data" if self.declared else "@relation or @attribute"
                cause = f"expected {expected}, found {shown(line.strip())}"
                raise file.error(cause, file.lines_read)
        raise file.error("the file ends before its @data line", file.lines_read)

    def _declare(self, line: str) -> None:
        error = partial(self._file.error, line=self._file.lines_read)
        match = _ATTRIBUTE.fullmatch(line)
        if match is None or not (name := _unquote(match[1]).strip()):
            raise error(f"expected a name and a type, found {shown(line)}")
        kind = match[2]
        if kind.startswith("{"):
            # Weka lets a long list of values go on over several lines.
            kind = self._continued(kind, "}", f"the values of {shown(name)} lack a '}}'")
        elif not (plain := _PLAIN_TYPE.match(kind)):
            raise error(
                f"{shown(name)} has the type {shown(kind)}; expected numeric, real, integer, "
                "string, date, relational or {values}, and quotes around a name with spaces"
            )
        elif plain[1].lower() == "relational":
            kind = self._continued(kind, "@end", f"the attributes of {shown(name)} lack an @end")
            self._file.notes.append(f"{shown(name)} is relational, and is read as one text a row.")
        if name in self.declared or len(self.declared) == MAX_COLUMNS:
            check_names([*self.declared, name], error)
        self.declared[name] = kind
        nominal = _FIRST_NOMINAL.match(kind)
        self._omitted.append(_unquote(nominal[1].strip()) if nominal else "0")

    def _continued(self, start: str, end: str, fault: str) -> str:
        """`start` and the next lines, up to the one that holds `end`."""
        lines, size, number = [start], 0, self._file.lines_read
        while end not in lines[-1].lower():
            line = self._file.read_line()
            is_next = _keyword(line) == "@data" or (end == "}" and _keyword(line).startswith("@"))
            if not line or is_next or (size := size + len(line)) > MAX_ROW_BYTES:
                raise self._file.error(fault, number)
            lines.append(line.strip())
        return "\n".join(lines)

    def _spellings(self, block: Block) -> Iterator[Columns]:
        plain = self._with_numbers(block, set())
        return self._row_by_row(block) if plain is None else iter([plain])

    def _with_numbers(self, block: Block, numeric: set[str]) -> Columns | None:
        if any(mark in block.data for mark in _BEYOND_ARROW) or _has_odd_quotes(block.data):
            return None
        ends_in_comma = block.data[-100:].rstrip().endswith(b",")
        floats = [name in numeric for name in self.columns] + [False] * ends_in_comma
        columns = split_block(block, floats, ",", "'")
        if columns is None or (ends_in_comma and empty_cells(columns.pop()).false_count):
            return None
        columns = columns if numeric else without_blank_rows(columns)
        if empty_cells(columns[-1]).true_count:
            return None  # Perhaps a short row with a trailing comma.
        if b" " in block.data:
            for index, column in enumerate(columns):
                if holds_text(column) and pc.ends_with(column, " ").true_count:
                    if b"'" in block.data:
                        return None
                    columns[index] = pc.ascii_rtrim(column, " ")
        return columns

    def _row_by_row(self, block: Block) -> Iterator[Columns]:
        width = len(self.columns)
        rows = []
        for number, line in enumerate(block.lines(), block.first_line):
            line = line.strip(" \t\r\n")
            if not line.strip(", \t") or line.startswith("%"):
                continue
            if line.endswith("}") and (weight := _WEIGHT.search(line)):
                line = line[: weight.start()] or line
                self._file.notes += [_WEIGHTS_NOTE] * (_WEIGHTS_NOTE not in self._file.notes)
            rows.append(self._sparse(line, number) if line[0] == "{" else self._dense(line, number))
            if len(rows) * width >= _BATCH_CELLS:
                yield transpose(rows, width)
                rows = []
        yield transpose(rows, width)

    def _dense(self, line: str, number: int) -> list[str]:
        if _NEEDS_SCANNING.search(line):
            spelt = self._scan(line, number)
        else:
            spelt = line.split("," if "," in line or len(self.columns) == 1 else None)
        cells = [cell.strip(" \t") for cell in spelt]
        if cells and not cells[-1]:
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
        rest = shown(line[position:].strip())
        raise self._file.error(f"cannot read {rest}; check its quotes", number)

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


def _keyword(line: str) -> str:
    return re.split(r"[\s%]", line.strip(), maxsplit=1)[0].lower()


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
