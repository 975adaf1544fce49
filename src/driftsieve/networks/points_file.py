"""The columns of a file as the inputs of a network."""

from collections.abc import Collection

import numpy as np

from driftsieve.errors import InputError
from driftsieve.networks.ranges import Ranges, columns_named, first_unscaled
from driftsieve.networks.steps import Numbers
from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import read_cells
from driftsieve.streams.files import FileStream
from driftsieve.streams.reading import UNNAMED_INDEX, shown

_LISTED_COLUMNS = 8


def input_columns(
    stream: FileStream, inputs: int, names: tuple[str, ...] | None, others: Collection[str]
) -> list[str]:
    """The column for each input: by the `names` if any, or else all but the `others`, in order."""
    stream.require(*others)
    if names is not None:
        columns = columns_named(names, stream.columns)
        stream.require(*columns)
        return columns
    columns = [name for name in stream.columns if name not in (*others, UNNAMED_INDEX)]
    if len(columns) != inputs:
        listed = [shown(name) for name in columns]
        if len(listed) > _LISTED_COLUMNS:
            listed[_LISTED_COLUMNS - 2 : -2] = ["..."]
        fix = "; leave out the others with --ignore or --keep" * (len(columns) > inputs)
        raise InputError(
            f"{stream.path}: the network takes {inputs} inputs, but {len(columns)} columns would "
            f"feed it ({', '.join(listed)}){fix}"
        )
    return columns


class PointReader:
    """Turns consecutive batches into points, and names the row of any that cannot be measured."""

    def __init__(
        self, stream: FileStream, columns: list[str], ranges: Ranges | None, *, clip: bool
    ) -> None:
        self._path, self._columns, self._ranges, self._clip = stream.path, columns, ranges, clip
        self.rows = 0
        self.outside = 0
        """Points with a feature outside its range."""

    def read(self, batch: Batch) -> Numbers:
        points = np.column_stack([read_cells(batch.column(c)).numbers for c in self._columns])
        if np.isnan(points).any():
            row, column = np.argwhere(np.isnan(points))[0].tolist()
            name = self._columns[column]
            cell = shown(str(batch.column(name)[row].as_py() or ""))
            raise self._error(row, f"{shown(name)} is {cell}, but the network needs a number")
        if self._ranges is not None:
            if fault := self._ranges.first_misfit(points):
                raise self._error(*fault)
        elif self._clip and (place := first_unscaled(points)):
            raise self._error(
                place[0],
                f"{shown(self._columns[place[1]])} is {points[place]:g}, far outside [0, 1]; give "
                "the features' --ranges, or pass --no-clip for radii in the file's own units",
            )
        if self._ranges is not None or self._clip:
            shares = points if self._ranges is None else self._ranges.to_unit(points)
            self.outside += int(((shares < 0) | (shares > 1)).any(axis=1).sum())
        self.rows += len(batch)
        return points

    def _error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self._path}, row {self.rows + row + 1}: {cause}")
