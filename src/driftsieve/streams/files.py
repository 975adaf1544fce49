"""Opens a CSV or ARFF file as a stream of batches."""

from collections.abc import Iterator
from contextlib import ExitStack
from difflib import get_close_matches
from pathlib import Path
from typing import Self

from driftsieve.errors import InputError
from driftsieve.streams.arff_reader import ArffReader
from driftsieve.streams.batch import Batch
from driftsieve.streams.csv_reader import CsvReader
from driftsieve.streams.text_columns import shown
from driftsieve.streams.text_file import TextFile, is_gzipped

_OTHER_FORMATS = (
    ".parquet",
    ".feather",
    ".arrow",
    ".json",
    ".jsonl",
    ".ndjson",
    ".xlsx",
    ".xls",
    ".ods",
)
_OTHER_ARCHIVES = (".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z")
_LISTED_COLUMNS = 12


class FileStream:
    """An open file. Iterate once over its batches, whose cells are strings as spelt."""

    def __init__(
        self, file: TextFile, reader: CsvReader | ArffReader, resources: ExitStack
    ) -> None:
        self.path = file.path
        self.columns: list[str] = reader.columns
        self._file, self._batches, self._resources = file, iter(reader), resources

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Batch]:
        return self._batches

    @property
    def fraction_read(self) -> float:
        """How much of the file on disk has been read, from 0 to 1."""
        return self._file.fraction_read

    def require(self, *names: str) -> None:
        """Raise an `InputError` unless the file has all these columns."""
        for name in names:
            if name not in self.columns:
                raise self._file.error(f"no column {name!r}; {self._choices(name)}")

    def close(self) -> None:
        self._resources.close()

    def _choices(self, wanted: str) -> str:
        by_folded = {name.casefold(): name for name in self.columns}
        close = [by_folded[name] for name in get_close_matches(wanted.casefold(), by_folded, n=1)]
        names = [shown(name) for name in self.columns]
        if len(names) > _LISTED_COLUMNS:
            # The label is most often last, so the end of the list stays.
            names[_LISTED_COLUMNS - 2 : -2] = [f"... {len(names) - _LISTED_COLUMNS} more ..."]
        guess = f"did you mean {close[0]!r}? The" if close else "the"
        if len(names) == 1:
            return f"{guess} only column is {names[0]}; if that is several, pass --delimiter"
        return f"{guess} columns are {', '.join(names)}"


def open_stream(
    path: Path, *, delimiter: str | None = None, header: bool = True, encoding: str = "utf-8"
) -> FileStream:
    """Open an `.arff` file, or any other as delimited text; either may be gzipped (`.gz`).

    Without a `delimiter`, the first rows decide among comma, semicolon, tab and bar. Without a
    `header`, the columns are `c1`, `c2` and so on. ARFF has no use for these two. A fault raises
    an `InputError`, here or during iteration, that names the file and the line.
    """
    path = Path(path)
    suffix = (Path(path.stem) if is_gzipped(path) else path).suffix.lower()
    if suffix in _OTHER_FORMATS + _OTHER_ARCHIVES:
        fix = "unpack it first" if suffix in _OTHER_ARCHIVES else "save the data as CSV or ARFF"
        raise InputError(f"{path}: {suffix} files cannot be read; {fix}")
    with ExitStack() as resources:
        file = TextFile(path, encoding, resources)
        reader = (
            ArffReader(file) if suffix == ".arff" else CsvReader(file, delimiter, header=header)
        )
        return FileStream(file, reader, resources.pop_all())
