"""Vectors against numpy, to the last bit."""

import numba
import numpy as np
import pytest

from driftsieve.vectors import filled, lane, load, part, square_root, store, where, widened


def test_every_operation_rounds_as_numpy_does():
    @numba.njit
    def compute(table, narrow, wide):
        a, b = load(table, 0, 3, 16), load(table, 1, 5, 16)
        store(narrow, 0, 0, a * b + a)
        store(narrow, 1, 0, np.float32(3) / (a - b))
        store(narrow, 2, 0, where(a > b, square_root(a), np.float32(7)))
        store(narrow, 3, 0, where(a < b, filled(lane(b, 9), 16), a))
        store(narrow, 4, 8, part(a, 1, 8, 2))
        store(wide, 0, 0, widened(a) * widened(b) / 3.0)

    table = np.random.default_rng(0).random((2, 21), np.float32)
    table[0, 4] = np.nan
    narrow, wide = np.zeros((5, 16), np.float32), np.zeros((1, 16))
    compute(table, narrow, wide)
    a, b = table[0, 3:19], table[1, 5:21]
    expected = [a * b + a, 3 / (a - b), np.where(a > b, np.sqrt(a), 7), np.where(a < b, b[9], a)]
    np.testing.assert_array_equal(narrow, [*expected, np.r_[np.zeros(8), a[1::2]]])
    np.testing.assert_array_equal(wide[0], a.astype(float) * b / 3)


def test_a_table_with_gaps_between_its_cells_is_refused():
    first = numba.njit(lambda table: lane(load(table, 0, 0, 16), 0))
    with pytest.raises(numba.TypingError):
        first(np.zeros((2, 32), np.float32)[:, ::2])
