"""Opens a file of any format, or standard input, as a stream of batches."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from difflib import get_close_matches
from pathlib import Path
from typing import Literal, Self

from driftsieve.errors import InputError
from driftsieve.streams.arff_reader import ArffReader
from driftsieve.streams.csv_reader import CsvReader
from driftsieve.streams.input_file import InputFile, without_gz
from driftsieve.streams.json_lines_reader import JsonLinesReader
from driftsieve.streams.paths import Choice
from driftsieve.streams.reading import FileRows, Reader, format_of, shown
from driftsieve.streams.text_file import TextFile

_OTHER_FORMATS = (".feather", ".arrow", ".avro", ".xlsx", ".xls", ".ods")
_OTHER_ARCHIVES = (".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z")
_DECIMAL_MARKS = {None: None, "comma": ",", "point": "."}
_MOST_COMMENT_LINES = 10_000
_LISTED_COLUMNS = 12


class FileStream:
    """An open file. Iterate once over its batches. The cells of CSV and ARFF are as spelt."""

    def __init__(
        self, source: InputFile, reader: Reader, spelt: Collection[str] | None, resources: ExitStack
    ) -> None:
        self.path, self.reader, self.columns = source.path, reader, reader.columns
        self.notes = source.notes
        """What was skipped or assumed, for the user to see. Reading may add more."""
        self._source, self._batches, self._resources = source, reader.batches(spelt), resources

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[FileRows]:
        return self._batches

    @property
    def fraction_read(self) -> float:
        """How much of the file has been read, from 0 to 1. A pipe stays at 0."""
        return getattr(self.reader, "fraction_read", self._source.fraction_read)

    def require(self, *names: str) -> None:
        """Raise an `InputError` unless the file has all these columns."""
        for name in names:
            if name not in self.columns and name not in self.reader.left_out:
                cause = no_column(name, self.columns, is_csv=self.reader.format == "csv")
                raise self._source.error(". ".join([cause, *self.notes[:1]]))

    def close(self) -> None:
        self._resources.close()


def no_column(wanted: str, columns: Collection[str], *, is_csv: bool = False) -> str:
    """Says that a column is absent, and which there are."""
    by_folded = {name.casefold(): name for name in columns}
    close = [by_folded[name] for name in get_close_matches(wanted.casefold(), by_folded, n=1)]
    names = [shown(name) for name in columns]
    if len(names) > _LISTED_COLUMNS:
        # The label is most often last, so the end of the list stays.
        names[_LISTED_COLUMNS - 2 : -2] = [f"... {len(names) - _LISTED_COLUMNS} more ..."]
    guess = f"no column {wanted!r}; " + (f"did you mean {close[0]!r}? The" if close else "the")
    if len(names) == 1 and is_csv:
        return f"{guess} only column is {names[0]}; if that is several, pass --delimiter"
    return f"{guess} columns are {', '.join(names) or 'none'}"


def open_stream(
    path: Path | str,
    *,
    delimiter: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    decimal: Literal["comma", "point"] | None = None,
    skip_lines: int | None = None,
    choice: Choice | None = None,
) -> FileStream:
    """Open delimited text, ARFF, JSON Lines or Parquet, plain or gzipped. `-` is standard input.

    The first rows of delimited text decide whichever of `delimiter`, `header`, `decimal` and
    `skip_lines` is not given. Without a header, the columns are `c1`, `c2` and so on. A fault
    raises an `InputError`, here or during iteration, that names the file and the line.

    Give the `choice` of fields if only the meaning of the others matters. They may then come as
    floats, which is faster.
    """
    suffix = without_gz(Path(path)).suffix.lower()
    if suffix in _OTHER_FORMATS + _OTHER_ARCHIVES:
        fix = "unpack it first" if suffix in _OTHER_ARCHIVES else "save the data as CSV or Parquet"
        raise InputError(f"{path}: {suffix} files cannot be read; {fix}")
    if decimal not in _DECIMAL_MARKS:
        raise InputError(f"--decimal must be comma or point, got {decimal!r}")
    spelt = None if choice is None else {*choice.named, *choice.ignore}
    with ExitStack() as resources:
        source, kind = InputFile(Path(path), resources), format_of(Path(path))
        reader: Reader
        if kind == "parquet" or (kind is None and source.starts_with(b"PAR1\x15")):
            # Only this format needs Arrow's Parquet library loaded.
            from driftsieve.streams.parquet_reader import ParquetReader

            reader = ParquetReader(source, choice or Choice(), resources)
        else:
            file = TextFile(source, encoding)
            kind = kind or ("csv" if delimiter else _format_by_start(file))
            if kind == "csv":
                reader = CsvReader(file, delimiter, header, _DECIMAL_MARKS[decimal], skip_lines)
            elif kind == "arff":
                reader = ArffReader(file)
            else:
                reader = JsonLinesReader(file, choice or Choice())
        return FileStream(source, reader, spelt, resources.pop_all())


def _format_by_start(file: TextFile) -> str:
    lines = [file.read_line()]
    while lines[-1] and lines[-1].strip()[:1] in ("", "%") and len(lines) < _MOST_COMMENT_LINES:
        lines.append(file.read_line())
    file.unread([line for line in lines if line])
    start = "".join(lines[-1][:100].lower().split())
    if start.startswith(("@relation", "@attribute")):
        return "arff"
    return "jsonl" if start.startswith(('{"', "{}", "[{")) or start in ("{", "[") else "csv"
