"""Numbers written with commas, which must never pass for texts or for other numbers."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.streams.cells import read_cells
from driftsieve.streams.reading import shown
from driftsieve.streams.text_columns import Columns, holds_text

_SURE_GROUPERS = "'\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
"""What Swiss and French spreadsheets put between thousands. A plain space may be a telephone's."""
_SPACES = " " + _SURE_GROUPERS
_SIGN = "^\\s*[+\N{MINUS SIGN}-]?"
_COMMA_NUMBER = rf"{_SIGN}(\d*|\d{{1,3}}([.{_SPACES}]\d{{3}})+),\d+([eE][+-]?\d+)?\s*$"
_POINT_NUMBER = rf"{_SIGN}\d*\.\d+([eE][+-]?\d+)?\s*$"
# India groups by twos above the thousands.
_GROUPED_BY_COMMAS = rf"{_SIGN}[1-9](\d{{0,2}}(,\d{{3}})*|\d?(,\d\d)+),\d{{3}}(\.\d*)?\s*$"
_GROUPED_BY_POINTS = rf"{_SIGN}[1-9]\d{{0,2}}(\.\d{{3}})+\s*$"
_GROUPED_BY_SPACES = rf"{_SIGN}[1-9]\d{{0,2}}([{_SPACES}]\d{{3}})+\s*$"
_SURELY_GROUPED = rf"{_SIGN}[1-9]\d{{0,2}}([{_SURE_GROUPERS}]\d{{3}})+(\.\d+)?\s*$"
_IP_ADDRESS = r"^(25[0-5]|2[0-4]\d|1?\d?\d)(\.(25[0-5]|2[0-4]\d|[01]\d\d)){3}\s*$"
_WITH_COMMA = f"{_COMMA_NUMBER}|{_GROUPED_BY_COMMAS}"
_CHOOSE = "say with --decimal comma or --decimal point which comes before the decimals"


class UnclearNumberError(Exception):
    """A cell of a block that could be read as more than one value."""

    def __init__(self, index: int, column: pa.Array, marked: pa.Array, fix: str) -> None:
        self.column, self.row = index, int(pc.indices_nonzero(marked)[0].as_py())
        super().__init__(f"{shown(column[self.row].as_py())} is an unclear number; {fix}")


class DecimalMark:
    """A file has one: it is given, or else the first number that shows it decides.

    `1,5` shows a comma, and `1.5` and `1,234.5` a point. `1,234` shows a comma only between
    semicolons, which are what a spreadsheet writes where commas come before decimals.
    """

    def __init__(self, given: str | None, delimiter: str, notes: list[str]) -> None:
        self.mark, self._notes = given, notes
        self._is_given, self._expects_commas = given is not None, delimiter == ";"
        self._with_commas: set[int] = set()
        """The columns that have had numbers with commas."""
        self._with_spaces: set[int] = set()
        """Likewise those with plain spaces between thousands."""

    def rewrite(self, columns: Columns) -> Columns:
        """With a decimal point in every number, and nothing between its thousands."""
        texts = {i: self._ungrouped(i, each) for i, each in enumerate(columns) if holds_text(each)}
        was_unknown = self.mark is None
        for index, column in texts.items():
            if index not in self._with_commas and self._has_comma_numbers(column):
                self._with_commas.add(index)
            if not self._is_given:
                self._learn(index, column)
        if was_unknown and self.mark == "." and self._expects_commas:
            self._note_doubtful_points(pa.chunked_array(texts.values()))
        return [self._pointed(i, texts[i]) if i in texts else it for i, it in enumerate(columns)]

    def _ungrouped(self, index: int, column: pa.Array) -> pa.Array:
        """`612 345 678` is a number only among others that have no spaces."""
        column = _without(column, _SURELY_GROUPED, _SURE_GROUPERS)
        is_open = index not in self._with_spaces and (self._expects_commas or self.mark == ",")
        if is_open and (bare := _without(column, _GROUPED_BY_SPACES, " ")) is not column:
            numbers, texts = read_cells(column.filter(pc.equal(column, bare)))
            if texts is None and not np.isnan(numbers).all():
                self._with_spaces.add(index)
        return _without(column, _GROUPED_BY_SPACES, " ") if index in self._with_spaces else column

    def _note_doubtful_points(self, cells: pa.ChunkedArray) -> None:
        pointed = cells.filter(_matches(cells, _POINT_NUMBER))
        if pc.all(_matches(pointed, _GROUPED_BY_POINTS)).as_py():
            self._notes.append(
                f"The point in numbers such as {shown(pointed[0].as_py())} is read as a decimal "
                "point; if it separates thousands, pass --decimal comma."
            )

    def _has_comma_numbers(self, column: pa.Array) -> bool:
        """Among other texts, `1,2` is more likely a list."""
        if not (_contains(column, ",") and (found := _matches(column, _WITH_COMMA)).true_count):
            return False
        return self._expects_commas or read_cells(column.filter(pc.invert(found))).texts is None

    def _learn(self, index: int, column: pa.Array) -> None:
        signs = []
        if self.mark != "." and _contains(column, "."):
            signs.append((".", _matches(column, _POINT_NUMBER)))
        if index in self._with_commas:
            decimal, grouped = (_matches(column, it) for it in (_COMMA_NUMBER, _GROUPED_BY_COMMAS))
            signs.append((",", decimal if self._expects_commas else pc.and_not(decimal, grouped)))
            signs.append((".", pc.and_not(grouped, decimal)))
        for mark, cells in signs:
            if cells.true_count and self.mark not in (None, mark):
                fix = f"the file has numbers with points and with commas, so {_CHOOSE}"
                raise UnclearNumberError(index, column, cells, fix)
            self.mark = mark if cells.true_count else self.mark

    def _pointed(self, index: int, column: pa.Array) -> pa.Array:
        if self.mark == "," and _contains(column, "."):
            bare = _without(column, _GROUPED_BY_POINTS, ".")
            if bare is not column:
                column = pc.if_else(_matches(column, _IP_ADDRESS), column, bare)
        if index not in self._with_commas:
            return column
        if self.mark == ",":
            column = _without(column, f"{_COMMA_NUMBER}|{_GROUPED_BY_SPACES}", "." + _SPACES)
            pointed = pc.replace_substring(column, ",", ".")
            column = pc.if_else(_matches(column, _COMMA_NUMBER), pointed, column)
        elif self.mark == ".":
            column = _without(column, _GROUPED_BY_COMMAS, ",")
        if _contains(column, ",") and (left := _matches(column, _WITH_COMMA)).true_count:
            fix = "write the file's numbers in one way" if self.mark else _CHOOSE
            raise UnclearNumberError(index, column, left, fix)
        return column


def is_comma_number(cell: str) -> bool:
    return re.match(_WITH_COMMA, cell) is not None


def _matches(column: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(column, pattern)


def _without(column: pa.Array, pattern: str, marks: str) -> pa.Array:
    """Take the marks out of the cells that match."""
    if not (_contains(column, marks) and (found := _matches(column, pattern)).true_count):
        return column
    return pc.if_else(found, pc.replace_substring_regex(column, f"[{marks}]", ""), column)


def _contains(column: pa.Array, marks: str) -> bool:
    """A quick look at the column's bytes, which may also see sliced-off cells and other marks."""
    spellings = (column.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    return any(mark.encode()[-1] in spellings for mark in marks)
