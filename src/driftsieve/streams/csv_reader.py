"""Delimited text as batches."""

import csv
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.streams.comma_numbers import DecimalMark, UnclearNumberError
from driftsieve.streams.csv_header import read_layout
from driftsieve.streams.reading import shown
from driftsieve.streams.text_columns import (
    Columns,
    TextReader,
    blank_rows,
    empty_cells,
    split_block,
    transpose,
    without_blank_rows,
)
from driftsieve.streams.text_file import MAX_ROW_BYTES, Block, TextFile

_NO_MARK = "\n"
"""No number holds it, so the first fraction goes the slow way, where it decides the mark."""


class _Rows(NamedTuple):
    columns: Columns
    lines: Sequence[int]
    """The line on which each row starts."""


class CsvReader(TextReader):
    format = "csv"

    def __init__(
        self,
        file: TextFile,
        delimiter: str | None,
        header: bool | None,
        decimal: str | None,
        skip_lines: int | None,
    ) -> None:
        self._file = file
        # The csv module's default is far below what the fast path takes, and the two must agree.
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
        layout = read_layout(file, delimiter, header, skip_lines)
        self._delimiter, self._names, self.has_header, self._has_index = layout
        self._decimal = DecimalMark(decimal, self._delimiter, file.notes)
        self.columns = [name for name in self._names if name]
        if self.has_header:
            self._next_row(iter(()), file.lines_read + 1)

    @property
    def headings(self) -> list[str]:
        return ["", *self.columns[1:]] if self._has_index else self.columns

    def _spellings(self, block: Block) -> Iterator[Columns]:
        rows = self._split(block, set()) or self._row_by_row(block)
        if self.has_header and not self.columns[-1].isdecimal():
            self._refuse_second_header(rows)
        yield without_blank_rows(self._named_columns(rows))

    def _with_numbers(self, block: Block, numeric: set[str]) -> Columns | None:
        rows = self._split(block, numeric)
        return self._named_columns(rows) if rows and blank_rows(rows.columns) is None else None

    def _lines(self, block: Block, rows: int) -> pa.Array | None:
        data = block.data
        has_our_marks = self._delimiter == "," != self._decimal.mark
        if not has_our_marks or "" in self._names or rows != block.line_count:
            return None
        is_spaced = b" " in data and (b", " in data or b"\n " in data or data.startswith(b" "))
        return None if is_spaced or b'"' in data or b"\r" in data else block.line_array()

    def _split(self, block: Block, numeric: set[str]) -> _Rows | None:
        floats = [name in numeric for name in self._names]
        columns = split_block(block, floats, self._delimiter, '"', self._decimal.mark or _NO_MARK)
        lines = range(block.first_line, block.first_line + block.line_count)
        return None if columns is None else _Rows(columns, lines)

    def _row_by_row(self, block: Block) -> _Rows:
        rows, starts, width = [], [], len(self._names)
        lines, line = block.lines(), block.first_line
        while line < block.first_line + block.line_count:
            row, line_count = self._next_row(lines, line)
            if len(row) == width:
                rows.append(row)
                starts.append(line)
            elif "".join(row).strip():
                raise self._file.error(
                    f"expected {width} cells separated by {self._delimiter!r}, found "
                    f"{len(row)}; mend the row, quote cells that hold the delimiter, or pass "
                    "--delimiter",
                    line,
                )
            line += line_count
        return _Rows(transpose(rows, width), starts)

    def _next_row(self, lines: Iterator[str], start: int) -> tuple[list[str], int]:
        """A row and how many lines it spans. It may go on in the file after `lines` end."""
        taken: list[str] = []
        unclosed = "a quote opens in this row and is not closed properly"

        def supply() -> Iterator[str]:
            size = 0
            while (line := next(lines, "") or self._file.read_line()) and size < MAX_ROW_BYTES:
                taken.append(line)
                size += len(line)
                yield line
            raise self._file.error(unclosed, start)

        try:
            row = next(csv.reader(supply(), delimiter=self._delimiter, skipinitialspace=True))
            if len(taken) > 1:
                # Two stray quotes would otherwise swallow the rows between them.
                next(
                    csv.reader(taken, delimiter=self._delimiter, skipinitialspace=True, strict=True)
                )
        except csv.Error:
            raise self._file.error(unclosed, start) from None
        return row, len(taken)

    def _refuse_second_header(self, rows: _Rows) -> None:
        same = None
        for name, column in list(zip(self._names, rows.columns, strict=True))[self._has_index :]:
            equal = pc.or_(pc.equal(column, name), pc.equal(column, "\ufeff" + name))
            if not (same := equal if same is None else pc.and_(same, equal)).true_count:
                return
        raise self._file.error(
            "the header appears again; delete it, or pass --no-header if it is data",
            rows.lines[pc.index(same, True).as_py()],
        )

    def _named_columns(self, rows: _Rows) -> Columns:
        for index, (name, column) in enumerate(zip(self._names, rows.columns, strict=True)):
            if not name and (empty := empty_cells(column)).false_count:
                cause = f"column {index + 1} has a value here but no name; name it or delete it"
                raise self._file.error(cause, rows.lines[pc.index(empty, False).as_py()])
        named = [column for name, column in zip(self._names, rows.columns, strict=True) if name]
        try:
            return self._decimal.rewrite(named)
        except UnclearNumberError as error:
            cause = f"in column {shown(self.columns[error.column])}, {error}"
            raise self._file.error(cause, rows.lines[error.row]) from None
