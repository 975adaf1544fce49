"""Delimited text as batches of spellings."""

import csv
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch
from driftsieve.streams.comma_numbers import DecimalCommas, UnclearNumberError, refuse_comma_numbers
from driftsieve.streams.csv_header import choose_delimiter, column_names, sample_lines, sample_rows
from driftsieve.streams.text_columns import blank_rows, split_block, transpose
from driftsieve.streams.text_file import MAX_ROW_CHARACTERS, Block, TextFile

_TAB_SPELLINGS = ("\\t", "tab")


class _Rows(NamedTuple):
    columns: list[pa.Array]
    lines: Sequence[int]
    """The line on which each row starts."""


class CsvReader:
    """Reads the header on creation, and the rows when iterated."""

    def __init__(self, file: TextFile, delimiter: str | None, *, header: bool) -> None:
        self._file, self._has_header = file, header
        # The csv module's default is far below what the fast path takes, and the two must agree.
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARACTERS))
        lines = sample_lines(file)
        self._delimiter = choose_delimiter(file, lines) if delimiter is None else _valid(delimiter)
        self._decimal_commas = DecimalCommas() if self._delimiter == ";" else None
        rows = sample_rows(lines, self._delimiter)
        if not rows:
            raise file.error("the file is empty")
        self.columns = column_names(file, rows, header=header)
        self._width = len(rows[0])
        """Cells in a row: more than there are columns if lines end in a delimiter."""
        while header and not "".join(self._next_row(iter(()), file.lines_read + 1)[0]).strip():
            pass

    def __iter__(self) -> Iterator[Batch]:
        for block in self._file.blocks():
            plain = split_block(block, self._width, self._delimiter, '"')
            lines = range(block.first_line, block.first_line + block.line_count)
            rows = self._row_by_row(block) if plain is None else _Rows(plain, lines)
            if self._has_header and not self.columns[0].isdecimal():
                self._refuse_second_header(rows)
            self._refuse_unnamed_cells(rows)
            columns = [self._without_comma_numbers(rows, i) for i in range(len(self.columns))]
            if (blank := blank_rows(columns)) is not None:
                columns = [column.filter(pc.invert(blank)) for column in columns]
            if len(columns[0]):
                yield Batch(dict(zip(self.columns, columns, strict=True)), len(columns[0]))

    def _row_by_row(self, block: Block) -> _Rows:
        rows, starts = [], []
        lines, line = block.lines(), block.first_line
        while line < block.first_line + block.line_count:
            row, line_count = self._next_row(lines, line)
            if len(row) == self._width:
                rows.append(row)
                starts.append(line)
            elif "".join(row).strip():
                raise self._file.error(
                    f"expected {self._width} cells separated by {self._delimiter!r}, found "
                    f"{len(row)}; mend the row, quote cells that hold the delimiter, or pass "
                    "--delimiter",
                    line,
                )
            line += line_count
        return _Rows(transpose(rows, self._width), starts)

    def _next_row(self, lines: Iterator[str], start: int) -> tuple[list[str], int]:
        """A row and how many lines it spans. It may go on in the file after `lines` end."""
        taken: list[str] = []
        unclosed = "a quote opens in this row and is not closed properly"

        def supply() -> Iterator[str]:
            size = 0
            while (line := next(lines, "") or self._file.read_line()) and size < MAX_ROW_CHARACTERS:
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
        same = np.ones(len(rows.lines), np.bool_)
        for name, column in zip(self.columns, rows.columns, strict=False):
            equal = pc.or_(pc.equal(column, name), pc.equal(column, "\ufeff" + name))
            same &= equal.to_numpy(zero_copy_only=False)
            if not same.any():
                return
        raise self._file.error(
            "the header appears again; delete it, or pass --no-header if it is data",
            rows.lines[int(same.argmax())],
        )

    def _refuse_unnamed_cells(self, rows: _Rows) -> None:
        for index in range(len(self.columns), self._width):
            filled = pc.not_equal(pc.utf8_trim_whitespace(rows.columns[index]), "")
            if (row := pc.index(filled, True).as_py()) >= 0:
                cause = f"column {index + 1} has a value here but no name; name it or delete it"
                raise self._file.error(cause, rows.lines[row])

    def _without_comma_numbers(self, rows: _Rows, index: int) -> pa.Array:
        column = rows.columns[index]
        try:
            if self._decimal_commas:
                return self._decimal_commas.rewrite(column)
            refuse_comma_numbers(column)
        except UnclearNumberError as error:
            cause = f"in column {self.columns[index]!r}, {error}"
            raise self._file.error(cause, rows.lines[error.row]) from None
        return column


def _valid(delimiter: str) -> str:
    if delimiter in _TAB_SPELLINGS:
        return "\t"
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise InputError(f"--delimiter must be one ASCII character or 'tab', got {delimiter!r}")
    return delimiter
