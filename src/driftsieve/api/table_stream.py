"""Data in memory, as a scan reads a file."""

from collections.abc import Iterator
from itertools import chain

from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch
from driftsieve.streams.files import no_column

_PIECE_ROWS = 65_536


class TableStream:
    """Its columns are those of the first batch that has rows. Iterate once."""

    fraction_read = 0.0

    def __init__(self, name: str, batches: Iterator[Batch]) -> None:
        if (first := next(filter(len, batches), None)) is None:
            raise InputError(f"{name}: there are no records, so nothing can be judged")
        self.path, self.columns = name, list(first.columns)
        self.notes: list[str] = []
        self._batches = chain([first], batches)

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._batches:
            for start in range(0, len(batch), _PIECE_ROWS):
                yield batch.slice(start, start + _PIECE_ROWS)

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self.columns:
                raise InputError(f"{self.path}: {no_column(name, self.columns)}")
