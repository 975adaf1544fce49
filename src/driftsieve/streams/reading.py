"""What the readers of all file formats take and give."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

import pyarrow as pa

from driftsieve.errors import InputError
from driftsieve.streams.batch import MAX_COLUMNS, Batch
from driftsieve.streams.input_file import without_gz

UNNAMED_INDEX = "Unnamed: 0"
"""What pandas, too, calls a first column that has no name."""

_FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".arff": "arff",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_LONGEST_SHOWN = 40


@dataclass(frozen=True, slots=True)
class FileRows(Batch):
    """A batch that can also give its rows as the file has them, for writing them out again."""

    whole: Callable[[], Batch]
    """Every column: spellings if the file is text, or else its own types, nested ones too."""
    lines: Callable[[], pa.Array | None] = lambda: None
    """Each row's line, if a writer of the same format may copy it."""


class Reader:
    """Reads the top of a file on creation, and the rest in `batches`."""

    format: str
    columns: list[str]
    has_header = True
    left_out: Collection[str] = ()
    """Fields that the file may have, though they are no columns."""
    declared: Mapping[str, str] = MappingProxyType({})
    """The types of an ARFF file."""

    @property
    def headings(self) -> list[str]:
        """The columns as the file names them."""
        return self.columns

    @property
    def schema(self) -> pa.Schema | None:
        """That of every `FileRows.whole`, unless it can vary."""
        return pa.schema(dict.fromkeys(self.columns, pa.string()))

    def batches(self, spelt: Collection[str] | None) -> Iterator[FileRows]:
        """Columns that are not among the `spelt`, if it is given, may come as floats."""
        raise NotImplementedError


def format_of(path: Path) -> str | None:
    """By its extension."""
    return _FORMATS.get(without_gz(path).suffix.lower())


def check_names(names: Sequence[str], error: Callable[[str], InputError]) -> None:
    """Refuse too many columns, and two of one name."""
    if len(names) > MAX_COLUMNS:
        raise error(f"{len(names):,} columns, but at most {MAX_COLUMNS:,} can be read")
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise error(f"{count} columns are named {shown(name)}; give each its own name")


def shown(text: str) -> str:
    """A piece of the input, fit for a one-line message."""
    return repr(text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "...")
