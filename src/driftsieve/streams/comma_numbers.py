"""Numbers written with commas, which must never pass for texts or for other numbers."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.streams.cells import read_cells
from driftsieve.streams.reading import shown
from driftsieve.streams.text_columns import Columns, holds_text

_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_COMMA_NUMBER = rf"^[+-]?(\d*|\d{{1,3}}([.{_SPACES}]\d{{3}})+),\d+([eE][+-]?\d+)?\s*$"
_POINT_NUMBER = r"^[+-]?\d*\.\d+([eE][+-]?\d+)?\s*$"
_GROUPED_BY_COMMAS = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?\s*$"
_GROUPED_BY_POINTS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+\s*$"
_GROUPED_BY_SPACES = rf"^[+-]?[1-9]\d{{0,2}}([{_SPACES}]\d{{3}})+\s*$"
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

    def __init__(self, given: str | None, delimiter: str) -> None:
        self.mark = given
        self._is_given, self._expects_commas = given is not None, delimiter == ";"
        self._with_commas: set[int] = set()
        """The columns that have had numbers with commas."""

    def rewrite(self, columns: Columns) -> Columns:
        """With a decimal point in every number, and nothing between its thousands."""
        texts = {index: each for index, each in enumerate(columns) if holds_text(each)}
        for index, column in texts.items():
            if index not in self._with_commas and self._has_comma_numbers(column):
                self._with_commas.add(index)
            if not self._is_given:
                self._learn(index, column)
        return [self._pointed(i, each) if i in texts else each for i, each in enumerate(columns)]

    def _has_comma_numbers(self, column: pa.Array) -> bool:
        """Among other texts, `1,2` is more likely a list."""
        if not (_contains(column, b",") and (found := _matches(column, _WITH_COMMA)).true_count):
            return False
        return self._expects_commas or read_cells(column.filter(pc.invert(found))).texts is None

    def _learn(self, index: int, column: pa.Array) -> None:
        signs = []
        if self.mark != "." and _contains(column, b"."):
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
        if self.mark == "," and _contains(column, b"."):
            column = _without(column, _GROUPED_BY_POINTS, ".")
        if index not in self._with_commas:
            return column
        if self.mark == ",":
            column = _without(column, f"{_COMMA_NUMBER}|{_GROUPED_BY_SPACES}", "." + _SPACES)
            pointed = pc.replace_substring(column, ",", ".")
            column = pc.if_else(_matches(column, _COMMA_NUMBER), pointed, column)
        elif self.mark == ".":
            column = _without(column, _GROUPED_BY_COMMAS, ",")
        if _contains(column, b",") and (left := _matches(column, _WITH_COMMA)).true_count:
            fix = "write the file's numbers in one way" if self.mark else _CHOOSE
            raise UnclearNumberError(index, column, left, fix)
        return column


def is_comma_number(cell: str) -> bool:
    return re.match(_WITH_COMMA, cell) is not None


def _matches(column: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(column, pattern)


def _without(column: pa.Array, pattern: str, marks: str) -> pa.Array:
    """Take the marks out of the cells that match."""
    if not any(_contains(column, mark.encode()) for mark in marks):
        return column
    bare = pc.replace_substring_regex(column, f"[{marks}]", "")
    return pc.if_else(_matches(column, pattern), bare, column)


def _contains(column: pa.Array, mark: bytes) -> bool:
    """A quick look at the column's bytes. It may also see cells that were sliced off."""
    spellings = column.buffers()[2]
    return spellings is not None and mark in spellings.to_pybytes()
