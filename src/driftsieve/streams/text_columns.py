"""Steps that the CSV and ARFF readers share: from lines or rows to columns."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import MISSING_WORDS, spells_numbers
from driftsieve.streams.reading import FileRows, Reader
from driftsieve.streams.text_file import Block, TextFile

Columns = list[pa.Array]

_BYTE_ORDER_MARK = "\ufeff".encode()
_MISSING_CELLS = [space + word for space in ("", " ") for word in MISSING_WORDS]
_TEXT, _FLOAT = pa.string(), pa.float64()
# Each column of a block has a fixed cost, so a wide file comes in larger blocks.
_LEAST_GROWTH, _COLUMNS_A_GROWTH = 4, 128


class TextReader(Reader):
    """Has Arrow parse a column as numbers for as long as all its earlier cells were numbers."""

    _file: TextFile

    def batches(self, spelt: Collection[str] | None) -> Iterator[FileRows]:
        numeric = [] if spelt is None else [name for name in self.columns if name not in spelt]
        growth = max(1 if spelt is None else _LEAST_GROWTH, len(self.columns) // _COLUMNS_A_GROWTH)
        is_tried = False
        for block in self._file.blocks(growth):
            if is_tried and numeric and (columns := self._with_numbers(block, set(numeric))):
                yield self._rows(columns, block, is_spelt=False)
                continue
            for columns in self._spellings(block):
                if len(rows := self._rows(columns, block, is_spelt=True)):
                    numeric = [name for name in numeric if spells_numbers(rows.columns[name])]
                    is_tried = True
                    yield rows

    def _spellings(self, block: Block) -> Iterator[Columns]:
        """The cells of the rows that start in the block."""
        raise NotImplementedError

    def _with_numbers(self, block: Block, numeric: set[str]) -> Columns | None:
        """A row for each line, with floats in those columns, or None unless all is plain."""
        raise NotImplementedError

    def _lines(self, block: Block, rows: int) -> pa.Array | None:
        return None

    def _rows(self, columns: Columns, block: Block, *, is_spelt: bool) -> FileRows:
        batch = self._batch(columns)
        whole = (lambda: batch) if is_spelt else lambda: self._batch(next(self._spellings(block)))
        lines = partial(self._lines, block, len(batch))
        return FileRows(batch.columns, len(batch), cache(whole), cache(lines))

    def _batch(self, columns: Columns) -> Batch:
        return Batch(dict(zip(self.columns, columns, strict=True)), len(columns[0]))


def split_block(
    block: Block, floats: Sequence[bool], delimiter: str, quote: str, decimal: str = "."
) -> Columns | None:
    """The fast path: for each line one row, whose cells are floats or else texts.

    Spaces after delimiters are dropped, and an empty line gives empty cells. The result is None
    if the block is anything less plain, and the caller then reads it row by row, which can also
    name a faulty line.
    """
    if block.line_count * len(floats) > 4 * len(block.data):
        return None  # Mostly empty lines, which Arrow would pad out to full rows in memory.
    types = {str(index): _FLOAT if each else _TEXT for index, each in enumerate(floats)}
    has_quotes = quote.encode() in block.data
    # An empty line at each end: the first keeps Arrow from dropping a byte order mark, and a
    # quote left open swallows the last, which the count of rows then shows.
    is_padded = has_quotes or block.data.startswith(_BYTE_ORDER_MARK)
    data = b"".join((b"\n", block.data, b"\r\n")) if is_padded else block.data
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=types, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char=has_quotes and quote, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=_MISSING_CELLS,
                decimal_point=decimal,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != block.line_count + 2 * is_padded:
        return None
    columns = [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table]
    columns = [column[1:-1] for column in columns] if is_padded else columns
    if not all(floats) and b" " in block.data:
        for index, column in enumerate(columns):
            if not floats[index] and pc.any(pc.starts_with(column, " ")).as_py():
                if has_quotes:
                    return None  # Arrow takes a quote after a space for part of the cell.
                columns[index] = pc.ascii_ltrim(column, " ")
    return columns


def transpose(rows: Sequence[Sequence[str]], width: int) -> Columns:
    """Rows of `width` cells as columns."""
    columns = zip(*rows, strict=True) if rows else [()] * width
    return [pa.array(column, _TEXT) for column in columns]


def holds_text(column: pa.Array) -> bool:
    return bool(column.type == _TEXT)


def empty_cells(column: pa.Array) -> pa.Array:
    """Among floats, a word for a missing value cannot be told from an empty cell."""
    if not holds_text(column):
        return column.is_null()
    return pc.or_(pc.invert(pc.binary_length(column).cast(pa.bool_())), pc.utf8_is_space(column))


def blank_rows(columns: Columns) -> pa.Array | None:
    """Which rows hold only `empty_cells`, or None if no row does."""
    blank = None
    for column in columns:
        blank = empty_cells(column) if blank is None else pc.and_(blank, empty_cells(column))
        if not blank.true_count:
            return None
    return blank


def without_blank_rows(columns: Columns) -> Columns:
    if (blank := blank_rows(columns)) is None:
        return columns
    return [column.filter(pc.invert(blank)) for column in columns]
