"""Published data sets as streams: where their files are, and the reading that they share."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pooch
import pyarrow as pa

from driftsieve.errors import DriftsieveError, InputError
from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import read_cells
from driftsieve.streams.files import open_stream
from driftsieve.streams.generators import LABEL

Batches = Generator[Batch, None, None]
Reader = Callable[[Path, int], Batches]
"""Given a file and the number of features that it must have, its batches with `label` last."""


@dataclass(frozen=True)
class Source:
    file: str
    url: str
    direct: bool = True
    """Whether the address is that of the file itself, and not of a page about it."""

    def locate(self, name: str, data: Path | None, *, download: bool) -> Path:
        """`data` if it is a file, or else this one in that folder, as published or unpacked."""
        folder = Path(pooch.os_cache("driftsieve") if data is None else data)
        if folder.is_file():
            return folder
        for path in (folder / self.file, folder / Path(self.file).stem):
            if path.exists():
                return path
        if not (download and self.direct):
            fix = "pass --download, or get it" if self.direct else "get it by hand"
            raise InputError(
                f"{name} needs {folder / self.file}; {fix} from {self.url} and name it with --data"
            )
        try:
            # The publishers give no checksums. The gzip and zip formats carry their own.
            return Path(pooch.retrieve(self.url, None, fname=self.file, path=folder))
        except OSError as error:
            raise DriftsieveError(f"cannot download {self.url} to {folder}: {error}") from None


@dataclass(frozen=True)
class RecordedStream:
    """Up to `rows` rows of a data set, read anew at each iteration. Its drifts are unknown."""

    read: Callable[[], Batches]
    rows: int
    drifts: tuple[int, ...] = ()
    adversarial_rows: None = None

    def __iter__(self) -> Iterator[Batch]:
        wanted = self.rows
        with closing(self.read()) as batches:
            for batch in batches:
                yield batch.slice(0, wanted)
                wanted -= len(batch)
                if wanted <= 0:
                    return


def read_table(path: Path, features: int, label: int) -> Batches:
    """ARFF, or CSV with or without a header. The features are renamed `x0`, `x1` and so on."""
    with open_stream(path, header=False) as stream:
        require_columns(path, len(stream.columns), features + 1)
        for number, read in enumerate(stream):
            batch = read if number else _below_header(path, read, label)
            if not len(batch):
                continue
            columns = list(batch.columns.values())
            labels = columns.pop(label)
            named = {f"x{index}": column for index, column in enumerate(columns)}
            yield Batch(named | {LABEL: labels}, len(batch))


def _below_header(path: Path, batch: Batch, label: int) -> Batch:
    """Every benchmark has numbers in each row. pandas calls unnamed columns 0, 1 and so on."""
    for row in range(len(batch)):
        cells = [str(column[row].as_py() or "") for column in batch.columns.values()]
        numbers = read_cells(pa.array(cells)).numbers
        if not np.isnan(numbers).all() and cells != [str(at) for at in range(len(cells))]:
            return batch.slice(row)
        del cells[label]
        if not {cell.casefold() for cell in cells}.isdisjoint((LABEL, "class", "target")):
            place = "first" if label == 0 else "last"
            raise InputError(f"{path}: this benchmark has its class in the {place} column")
    return batch.slice(len(batch))


def require_columns(place: object, found: int, expected: int) -> None:
    if found != expected:
        raise InputError(f"{place}: this benchmark has {expected} columns, found {found}")
