"""The top of a delimited file: its delimiter and its column names."""

import csv
from itertools import islice

import numpy as np
import pyarrow as pa

from driftsieve.streams.cells import read_cells
from driftsieve.streams.text_columns import check_names, shown
from driftsieve.streams.text_file import BLOCK_CHARACTERS, TextFile

DELIMITERS = ",;\t|"
_SAMPLED_LINES = 50
_SAMPLED_ROWS = 20


def sample_lines(file: TextFile) -> list[str]:
    """Skip to the first line that holds something, and look at it and the next few."""
    while (line := file.read_line()) and not line.strip(DELIMITERS + " \r\n"):
        pass
    lines: list[str] = []
    size = 0
    while line:
        lines.append(line)
        size += len(line)
        if len(lines) > _SAMPLED_LINES or (size > BLOCK_CHARACTERS and len(lines) > 1):
            break
        line = file.read_line()
    file.unread(lines)
    return lines


def sample_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    """The first rows that hold something."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[list[str]] = []
    try:
        rows.extend(islice((row for row in reader if "".join(row).strip()), _SAMPLED_ROWS))
    except csv.Error:
        return rows
    # The end of the sample may have cut a row that spans lines.
    return rows[:-1] if len(rows) > 1 and rows[-1][-1].endswith(("\n", "\r")) else rows


def choose_delimiter(file: TextFile, lines: list[str]) -> str:
    """The one delimiter that cuts the first rows evenly, or else the likeliest."""
    widths = {mark: [len(row) for row in sample_rows(lines, mark)] or [1] for mark in DELIMITERS}
    even = [mark for mark in DELIMITERS if min(widths[mark]) == max(widths[mark]) > 1]
    if len(even) > 1:
        raise file.error(
            f"both {even[0]!r} and {even[1]!r} could separate the cells; choose with --delimiter",
            file.lines_read + 1,
        )
    if even:
        return even[0]
    return max(DELIMITERS, key=lambda mark: (widths[mark][0], min(widths[mark][1:], default=1)))


def column_names(file: TextFile, rows: list[list[str]], *, header: bool) -> list[str]:
    """The names for a file that starts with these rows."""
    line = file.lines_read + 1
    names = [cell.strip() for cell in rows[0]]
    while header and not names[-1] and not "".join(_cells_at(rows, len(names) - 1)).strip():
        names.pop()  # Each line ends in a delimiter.
    filled = [name for name in names if name]
    widest = max(sum(bool(cell.strip()) for cell in row) for row in rows)
    if not header:
        names = [f"c{number}" for number in range(1, len(names) + 1)]
    elif len(filled) == 1 < widest and not (len(names) == widest and names[-1]):
        cause = "a title or comment; delete the lines above the header, or pass --delimiter"
        raise file.error(f"{shown(filled[0])} looks like {cause}", line)
    elif value := _sign_of_data(
        names, [row[: len(names)] for row in rows[1:] if len(row) >= len(names)]
    ):
        fix = "pass --no-header, or add a row of column names"
        raise file.error(f"the first row looks like data ({shown(value)}); {fix}", line)
    elif "" in names:
        number = names.index("") + 1
        fix = "name it or delete it" + (" (in pandas, save with index=False)" * (number == 1))
        raise file.error(f"column {number} has no name; {fix}", line)
    check_names(file, names, line)
    return names


def _cells_at(rows: list[list[str]], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row)]


def _sign_of_data(names: list[str], rows: list[list[str]]) -> str | None:
    """A cell of the first row that suggests it is no header."""
    if len(names) > 2 and names == [str(index) for index in range(len(names))]:
        return None  # What pandas calls the columns of an array.
    cells = pa.array([cell for row in [names, *rows] for cell in row], pa.string())
    numbers, texts = read_cells(cells)
    is_number = ~np.isnan(numbers).reshape(-1, len(names))
    if texts is not None:
        is_text = (texts.codes >= 0).reshape(-1, len(names))
        if (is_text[0] & is_number[1:].any(axis=0) & ~is_text[1:].any(axis=0)).any():
            return None  # A word above a column of numbers.
    if is_number[0].any():
        return names[int(is_number[0].argmax())]
    others = [row for row in rows if [cell.strip() for cell in row] != names]
    repeated = [name for i, name in enumerate(names) if any(r[i].strip() == name for r in others)]
    return repeated[0] if 2 * len(repeated) > len(names) else None
