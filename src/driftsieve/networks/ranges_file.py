"""Reads the ranges of a network's features from a small table."""

from pathlib import Path

import numpy as np

from driftsieve.errors import InputError
from driftsieve.networks.ranges import Ranges
from driftsieve.streams.batch import MAX_COLUMNS
from driftsieve.streams.cells import read_cells
from driftsieve.streams.files import FileStream, open_stream
from driftsieve.streams.reading import shown

_HEADINGS = (("feature", "name"), ("low", "min"), ("high", "max"))


def read_ranges(path: Path, *, encoding: str = "utf-8") -> Ranges:
    """A CSV file with the columns `feature,low,high`, and a row for each input, in their order."""
    ends: dict[str, np.ndarray] = {}
    with open_stream(path, encoding=encoding) as stream:
        feature, low, high = (_column(stream, spellings) for spellings in _HEADINGS)
        for batch in stream:
            if len(ends) + len(batch) > MAX_COLUMNS:
                raise InputError(f"{path}: at most {MAX_COLUMNS:,} features can have a range")
            pairs = np.column_stack([read_cells(batch.column(end)).numbers for end in (low, high)])
            for cell, pair in zip(batch.column(feature).to_pylist(), pairs, strict=True):
                name = "" if cell is None else str(cell).strip()
                if not name:
                    raise InputError(f"{path}: feature {len(ends) + 1} has no name")
                if name in ends:
                    raise InputError(f"{path}: {shown(name)} has two rows")
                if np.isnan(pair).any():
                    raise InputError(f"{path}: {shown(name)} needs a number for {low} and {high}")
                ends[name] = pair
    if not ends:
        raise InputError(f"{path}: there are no ranges; add a row for each input of the network")
    try:
        return Ranges.of(ends)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _column(stream: FileStream, spellings: tuple[str, ...]) -> str:
    found = [name for name in stream.columns if name.casefold() in spellings]
    if len(found) != 1:
        raise InputError(
            f"{stream.path}: expected one column named {' or '.join(spellings)}, found "
            f"{len(found)}; ranges have the header feature,low,high and a row for each input"
        )
    return found[0]
