"""Numbers written with commas, which must never pass for texts."""

import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.streams.cells import read_cells
from driftsieve.streams.text_columns import shown

_DECIMAL_COMMA = r"^[+-]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d+)?\s*$"
_GROUPED_BY_COMMAS = r"^[+-]?\d{1,3}(,\d{3})+(\.\d*)?\s*$"
_GROUPED_BY_SPACES = r"^[+-]?\d{1,3}([ '\x{a0}\x{202f}]\d{3})+,\d+\s*$"
_WITH_COMMA = "|".join((_DECIMAL_COMMA, _GROUPED_BY_COMMAS, _GROUPED_BY_SPACES))
_DECIMAL_POINT = r"^[+-]?\d*\.\d+([eE][+-]?\d+)?\s*$"
_FIX = "write numbers with a decimal point and no thousands separator"


class UnclearNumberError(Exception):
    """A cell of a block that could be read as more than one value."""

    def __init__(self, column: pa.Array, marked: pa.Array) -> None:
        self.row: int = pc.index(marked, True).as_py()
        super().__init__(f"{shown(column[self.row].as_py())} is an unclear number; {_FIX}")


class DecimalCommas:
    """Reads `1,5` as `1.5` in a file with semicolons, unless the file also has decimal points."""

    def __init__(self) -> None:
        self._seen_comma = self._seen_point = False

    def rewrite(self, column: pa.Array) -> pa.Array:
        if not self._seen_point and _contains(column, b"."):
            points = pc.match_substring_regex(column, _DECIMAL_POINT)
            self._seen_point = bool(pc.any(points).as_py())
            if self._seen_point and self._seen_comma:
                raise UnclearNumberError(column, points)
        if not _contains(column, b","):
            return column
        commas = pc.match_substring_regex(column, _DECIMAL_COMMA)
        if pc.any(commas).as_py():
            if self._seen_point:
                raise UnclearNumberError(column, commas)
            self._seen_comma = True
            pointed = pc.replace_substring(pc.replace_substring(column, ".", ""), ",", ".")
            column = pc.if_else(commas, pointed, column)
        refuse_comma_numbers(column)
        return column


def refuse_comma_numbers(column: pa.Array) -> None:
    """Stop at a column that would be all numbers but for its commas."""
    if not _contains(column, b","):
        return
    commas = pc.match_substring_regex(column, _WITH_COMMA)
    if pc.any(commas).as_py() and read_cells(column.filter(pc.invert(commas))).texts is None:
        raise UnclearNumberError(column, commas)


def _contains(column: pa.Array, mark: bytes) -> bool:
    """A quick look at the column's bytes. It may also see cells that were sliced off."""
    spellings = column.buffers()[2]
    return spellings is not None and mark in spellings.to_pybytes()
