"""The kernels' working tables, whose rows are padded with zeros to whole vectors."""

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import kernel, step_kernel
from driftsieve.vectors import Vector, where

Floats = NDArray[np.float32]
f32 = np.float32

LANES = 32
NARROW = 16
"""The lanes across features, of which there are often few."""


@kernel
def blank(rows: int, columns: int) -> Floats:
    return np.zeros((rows, (columns + LANES - 1) // LANES * LANES), f32)


@kernel
def padded(table: Floats) -> Floats:
    copy = blank(table.shape[0], table.shape[1])
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            copy[row, column] = table[row, column]
    return copy


@step_kernel
def transpose(table: Floats, columns: int, turned: Floats) -> None:
    """Write the first `columns` of `table` as the rows of `turned`."""
    for column in range(columns):
        for row in range(len(table)):
            turned[column, row] = table[row, column]


@step_kernel
def at_least(values: Vector, floor: Vector) -> Vector:
    return where(values > floor, values, floor)


@step_kernel
def at_most(values: Vector, ceiling: Vector) -> Vector:
    return where(values < ceiling, values, ceiling)
