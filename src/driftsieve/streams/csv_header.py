"""The top of a delimited file: its delimiter, any title, and its column names.

Whatever is skipped or assumed goes into the file's notes, and what is unclear is refused.
"""

import csv
import re
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from driftsieve.errors import InputError
from driftsieve.streams.cells import read_cells
from driftsieve.streams.comma_numbers import is_comma_number
from driftsieve.streams.reading import UNNAMED_INDEX, check_names, shown
from driftsieve.streams.text_file import TextFile

_DELIMITERS = ",;\t|"
_SAMPLED_LINES = 50
_SAMPLED_CHARACTERS = 1 << 18
_EXCELS_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t|]*\s*', re.IGNORECASE)
_LEAST_SERIES = 6
"""So many rising fractions are hardly chance, and may be headings such as wavelengths."""


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    """For each cell of a row. It is empty for a column with neither a name nor values."""
    has_header: bool
    has_index: bool


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def read_layout(
    file: TextFile, delimiter: str | None, header: bool | None, skip_lines: int | None
) -> Layout:
    """Leaves the file at the header, or at the first row if there is none."""
    _skip_to(file, (skip_lines or 0) + 1)
    lines = _sample_lines(file)
    if lines and (hint := _EXCELS_HINT.fullmatch(lines[0])):
        file.read_line()
        delimiter, lines = delimiter or hint[1], _sample_lines(file)
    delimiter = _choose_delimiter(file, lines) if delimiter is None else _valid(delimiter)
    if not (rows := _sample_rows(file, lines, delimiter)):
        raise file.error("the file is empty")
    if skip_lines is None and header is not False:
        rows = _below_title(file, rows)
    _skip_to(file, rows[0].line)
    if header is None:
        header = _has_header(file, rows)
    names = _names(file, rows) if header else [f"c{n + 1}" for n in range(len(rows[0].cells))]
    check_names([name for name in names if name], partial(file.error, line=rows[0].line))
    if header and len(rows) > 2 and _kind(rows[1:]) == "names" and len(rows[1].filled) > 1:
        file.notes.append(
            f"Line {rows[1].line} has words above numbers, and is read as a record. If it is the "
            f"header, pass --skip-lines {rows[1].line - 1}; if it holds units, delete it."
        )
    return Layout(delimiter, names, header, header and bool(names[0]) and not rows[0].cells[0])


def _skip_to(file: TextFile, line: int) -> None:
    while file.lines_read + 1 < line and file.read_line():
        pass


def _sample_lines(file: TextFile) -> list[str]:
    """Skip to the first line that holds something, and look at it and the next few."""
    while (line := file.read_line()) and not line.strip(_DELIMITERS + " \r\n"):
        pass
    lines: list[str] = []
    size = 0
    while line:
        lines.append(line)
        size += len(line)
        if len(lines) > _SAMPLED_LINES or (size > _SAMPLED_CHARACTERS and len(lines) > 1):
            break
        line = file.read_line()
    file.unread(lines)
    return lines


def _sample_rows(file: TextFile, lines: list[str], delimiter: str) -> list[_Row]:
    """The rows that hold something."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, start, is_cut = [], 0, False
    with suppress(csv.Error):
        for cells in reader:
            if "".join(cells).strip():
                rows.append(_Row(file.lines_read + 1 + start, [cell.strip() for cell in cells]))
                is_cut = cells[-1].endswith(("\n", "\r"))
            start = reader.line_num
    # The end of the sample may have cut a row that spans lines.
    return rows[:-1] if len(rows) > 1 and is_cut else rows


def _table_width(rows: list[_Row]) -> int:
    """The commonest among the later rows, since the earlier ones may be a title."""
    counts = Counter(len(row.cells) for row in rows[(len(rows) - 1) // 2 :])
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _choose_delimiter(file: TextFile, lines: list[str]) -> str:
    """The one that cuts the largest share of the first rows evenly."""
    tables = {mark: _sample_rows(file, lines, mark) for mark in _DELIMITERS}
    even = {}
    for mark, rows in tables.items():
        if (width := _table_width(rows)) > 1:
            even[mark] = sum(len(row.cells) == width for row in rows) / len(rows)
    best = [mark for mark in even if even[mark] == max(even.values())]
    if len(best) == 2 and best[0] == ",":
        rows = [row for row in tables[best[1]] if len(row.cells) > 1]
        cells = (cell for row in rows for cell in row.cells if "," in cell)
        best = best[1:] if all(map(is_comma_number, cells)) else best
    if len(best) > 1:
        raise file.error(
            f"both {best[0]!r} and {best[1]!r} could separate the cells; choose with --delimiter",
            file.lines_read + 1,
        )
    return best[0] if best else ","


def _valid(delimiter: str) -> str:
    if delimiter in ("\\t", "tab"):
        return "\t"
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise InputError(f"--delimiter must be one ASCII character or 'tab', got {delimiter!r}")
    return delimiter


def _below_title(file: TextFile, rows: list[_Row]) -> list[_Row]:
    """Rows are a title only if a header follows them, so that no record is ever taken for one."""
    width = _table_width(rows)
    fullest = max((len(row.filled) for row in rows if len(row.cells) == width), default=0)

    def may_be_title(row: _Row) -> bool:
        is_sparse = len(row.filled) < fullest and not (all(row.cells[1:]) and width > 1)
        return len(row.cells) != width or is_sparse or row.cells[0].startswith("# ")

    count = next((index for index, row in enumerate(rows) if not may_be_title(row)), 0)
    if not count:
        return rows
    kind, first = _kind(rows[count:]), rows[0]
    is_prose = all(len(row.filled) == 1 for row in rows[:count])
    if (kind == "names" and _kind([first, *rows[count + 1 :]]) != "data") or (
        kind == "words" and is_prose
    ):
        file.notes.append(
            f"Skipped the title {shown(first.filled[0])}: the header is on line {rows[count].line}."
        )
        return rows[count:]
    if is_prose and len(first.cells) == 1 < width:
        fix = f"pass --skip-lines {rows[count].line - 1} if it is a title, or else --delimiter"
        raise file.error(f"{shown(first.filled[0])} is no header for the rows; {fix}", first.line)
    return rows


def _has_header(file: TextFile, rows: list[_Row]) -> bool:
    kind, first = _kind(rows), rows[0]
    if kind == "unclear":
        cause = f"the first row ({shown(', '.join(first.cells))}) could be names or data"
        raise file.error(f"{cause}; pass --header or --no-header", first.line)
    if kind == "data":
        file.notes.append(
            f"The first row looks like data, so the columns are named c1 to c{len(first.cells)}; "
            "if it is a header, pass --header."
        )
    return kind != "data"


def _kind(rows: list[_Row]) -> Literal["names", "words", "unclear", "data"]:
    """The first row: surely names, words that may well be, either, or data."""
    first = rows[0].cells
    below = [row.cells for row in rows[1:] if len(row.cells) == len(first) and row.cells != first]
    is_repeated = [
        bool(cell) and any(row[at] == cell for row in below) for at, cell in enumerate(first)
    ]
    cells = [cell for row in [first, *below] for cell in row]
    cells = ["0.5" if "," in cell and is_comma_number(cell) else cell for cell in cells]
    numbers, texts = read_cells(pa.array(cells, pa.string()))
    is_number = ~np.isnan(numbers).reshape(-1, len(first))
    is_text = (
        np.zeros_like(is_number) if texts is None else texts.codes.reshape(-1, len(first)) >= 0
    )
    values = numbers[: len(first)][is_number[0]]
    is_rising = bool((np.diff(values) > 0).all())

    is_numbered = len(values) > 2 and (values == np.arange(len(values))).all()
    if is_numbered and not (is_text[0] & is_repeated).any():
        return "names"  # What pandas calls the columns of an array.
    has_numbers = is_number[1:].sum(axis=0) > 2 * is_text[1:].sum(axis=0)
    if words := (is_text[0] & has_numbers).sum():
        return "names" if is_rising or 2 * words > len(values) else "unclear"
    if 2 * sum(is_repeated) > len(first) or ("?" in first and not len(values)):
        return "data"
    if not len(values):
        return "words"
    is_series = is_rising and (len(values) >= _LEAST_SERIES or not (values % 1).any())
    return "unclear" if is_series else "data"


def _names(file: TextFile, rows: list[_Row]) -> list[str]:
    names = rows[0].cells.copy()
    for index in (index for index, name in enumerate(names) if not name):
        if any(row.cells[index] for row in rows if index < len(row.cells)):
            if index:
                cause = f"column {index + 1} has no name; name it or delete it"
                raise file.error(cause, rows[0].line)
            names[0] = UNNAMED_INDEX
            while names[0] in names[1:]:  # Saved with its index, read back and saved again.
                names[0] += ".1"
    return names
