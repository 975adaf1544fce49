"""Epsilon* for a file of points, as a CSV table and a closing line."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import read_cells
from driftsieve.streams.writers import RowWriter
from driftsieve.verifier import EpsilonStar

_FIGURES = ("epsilon", "lower", "upper")
# Enough to turn a grid radius such as 0.009000000000000001 into its name.
_DECIMALS = 12
_FORMULA = r"^\s*[=+\-@]"


class DistanceTable:
    """Writes the header at once, and a row for each point. Only totals stay in memory."""

    def __init__(
        self,
        file: BinaryIO,
        kept: Sequence[str],
        features: Sequence[str],
        labels: Sequence[str] | None,
    ) -> None:
        self._kept = list(kept)
        self._labels = None if labels is None else _as_text(pa.array(labels))
        copied = _as_text(pa.array(kept, pa.string())).to_pylist()
        witness = [f"witness_{name}" for name in features]
        self._columns = ["row", *copied, "predicted", *_FIGURES, "exact", *witness]
        for name in copied:
            if self._columns.count(name) > 1:
                raise InputError(f"--keep {name}: the output already has a column of that name")
        self._writer = RowWriter(file, self._columns)
        self._rows = self._exact = self._usable = 0
        self._total = 0.0

    def add(self, batch: Batch, predicted: NDArray[np.intp], result: EpsilonStar) -> None:
        """`result` has witnesses."""
        values = [
            np.arange(len(batch)) + self._rows + 1,
            *(_as_text(batch.column(name)) for name in self._kept),
            predicted if self._labels is None else self._labels.take(predicted),
            *(getattr(result, figure).round(_DECIMALS) for figure in _FIGURES),
            result.exact,
            *np.asarray(result.witness).T,
        ]
        self._writer.write(Batch.from_columns(dict(zip(self._columns, values, strict=True))))
        self._rows += len(batch)
        self._exact += int(result.exact.sum())
        self._usable += int(result.usable.sum())
        self._total += float(result.epsilon.sum())

    def summary(self, outside: int) -> str:
        """`outside` counts the points that are outside their ranges."""
        parts = [f"{self._rows:,} point{'s' * (self._rows != 1)}", f"{self._exact:,} exact"]
        if self._usable:
            parts.append(f"mean epsilon* {self._total / self._usable:.4f}")
        if unknown := self._rows - self._usable:
            parts.append(f"{unknown:,} unknown and left out of the mean")
        if outside:
            parts.append(f"{outside:,} outside the ranges")
        return ", ".join(parts) + "."


def _as_text(cells: pa.Array) -> pa.Array:
    """An apostrophe before each text that a spreadsheet would run as a formula."""
    cells = cells.cast(pa.string())
    is_text = pa.array(np.isnan(read_cells(cells).numbers))
    risky = pc.and_(is_text, pc.match_substring_regex(cells, _FORMULA))
    return pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)
