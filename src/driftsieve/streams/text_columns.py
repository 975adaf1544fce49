"""Steps that the CSV and ARFF readers share: from lines or rows to columns of spellings."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from driftsieve.streams.batch import MAX_COLUMNS
from driftsieve.streams.text_file import Block, TextFile

_LONGEST_SHOWN = 40


def split_block(block: Block, width: int, delimiter: str, quote: str) -> list[pa.Array] | None:
    """The fast path: one row of `width` cells for each line, without spaces after delimiters.

    An empty line gives empty cells. The result is None if the block is anything less plain, and
    the caller then reads it row by row, which can also name a faulty line.
    """
    if block.line_count * width > 4 * len(block.data):
        return None  # Mostly empty lines, which Arrow would pad out to full rows in memory.
    names = [str(index) for index in range(width)]
    # An empty line at each end: the first keeps Arrow from dropping a byte order mark, and a
    # quote left open swallows the last, which the count of rows then shows.
    data = b"".join((b"\n", block.data, b"\r\n"))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data)),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char=quote, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != block.line_count + 2:
        return None
    columns = [
        (column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())[1:-1]
        for column in table.columns
    ]
    if b" " in block.data:
        has_quotes = quote.encode() in block.data
        for index, column in enumerate(columns):
            if pc.any(pc.starts_with(column, " ")).as_py():
                if has_quotes:
                    return None  # Arrow takes a quote after a space for part of the cell.
                columns[index] = pc.ascii_ltrim(column, " ")
    return columns


def transpose(rows: Sequence[Sequence[str]], width: int) -> list[pa.Array]:
    """Rows of `width` cells as columns."""
    columns = zip(*rows, strict=True) if rows else [()] * width
    return [pa.array(column, pa.string()) for column in columns]


def blank_rows(columns: Sequence[pa.Array]) -> pa.Array | None:
    """Which rows hold nothing but white space, or None if no row does."""
    blank = pa.scalar(True)
    for column in columns:
        blank = pc.and_(blank, pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)))
        if not pc.any(blank).as_py():
            return None
    return blank


def check_names(file: TextFile, names: Sequence[str], line: int) -> None:
    """Refuse too many columns, and two of one name."""
    if len(names) > MAX_COLUMNS:
        raise file.error(f"{len(names):,} columns, but at most {MAX_COLUMNS:,} can be read", line)
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise file.error(f"{count} columns are named {shown(name)}; give each its own name", line)


def shown(text: str) -> str:
    """A piece of the input, fit for a one-line message."""
    return repr(text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "...")
