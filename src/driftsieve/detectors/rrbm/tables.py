"""The kernels' working tables, whose rows are padded with zeros to whole vectors."""

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import kernel, lean_kernel, step_kernel

Floats = NDArray[np.float32]
f32 = np.float32

LANES = 32
NARROW = 16
"""The lanes across features, of which there are often few."""
_LINE_CELLS = 16


@kernel
def blank(rows: int, columns: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    width = (columns + LANES - 1) // LANES * LANES
    cells = np.zeros(rows * width + _LINE_CELLS, f32)
    first = -np.int64(cells.ctypes.data // cells.itemsize) % _LINE_CELLS
    return cells[first : first + rows * width].reshape(rows, width)


@lean_kernel
def copy_cells(source: Floats, target: Floats) -> None:
    """Copy the columns that both tables have."""
    for row in range(len(source)):
        for column in range(min(source.shape[1], target.shape[1])):
            target[row, column] = source[row, column]


@kernel
def padded(table: Floats) -> Floats:
    copy = blank(table.shape[0], table.shape[1])
    copy_cells(table, copy)
    return copy


@step_kernel
def transpose(table: Floats, columns: int, turned: Floats) -> None:
    """Write the first `columns` of `table` as the rows of `turned`."""
    for column in range(columns):
        for row in range(len(table)):
            turned[column, row] = table[row, column]
