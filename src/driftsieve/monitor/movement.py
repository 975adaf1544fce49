"""Which inputs and classes differ between quiet rows and those of a verdict."""

import numpy as np
from numpy.typing import NDArray

from driftsieve.monitor.blocks import Stretch

_MOST_NAMED = 5
_LEAST_CLASS_ROWS = 10
_VARIANCE_FLOOR = 1e-3

Table = NDArray[np.float64]


def moved_inputs(before: Stretch, held: Stretch, rows: slice, *, by_class: bool) -> tuple[int, ...]:
    """The inputs whose mean or spread changed, over all rows or, if asked, within a class."""
    new = held.points[rows].astype(np.float64)
    old = np.pad(
        before.points.astype(np.float64), ((0, 0), (0, new.shape[1] - before.points.shape[1]))
    )
    shifts = [_z(old, new), _z(np.abs(old), np.abs(new))]
    for label in np.unique(held.labels[rows]) if by_class else ():
        pair = old[before.labels == label], new[held.labels[rows] == label]
        if min(map(len, pair)) >= _LEAST_CLASS_ROWS:
            shifts.append(_z(*pair))
    return _foremost(np.abs(shifts).max(axis=0), least=4.0)


def moved_classes(before: Stretch, held: Stretch, rows: slice) -> tuple[int, ...]:
    """The classes that the model expects and is contradicted on more than it was."""
    classes = np.arange(max(before.nimble_classes.max(), held.nimble_classes.max()) + 1)

    def errors_by_class(stretch: Stretch, rows: slice) -> Table:
        expected = stretch.nimble_classes[rows, None] == classes
        return np.asarray(expected & (stretch.nimble_doubts[rows, None] > 0), np.float64)

    return _foremost(
        _z(errors_by_class(before, slice(None)), errors_by_class(held, rows)), least=3.0
    )


def _z(old: Table, new: Table) -> Table:
    """Welch's statistic for the rise in each column's mean."""
    (old_mean, old_doubt), (new_mean, new_doubt) = _mean_and_doubt(old), _mean_and_doubt(new)
    return np.asarray((new_mean - old_mean) / np.sqrt(old_doubt + new_doubt))


def _mean_and_doubt(table: Table) -> tuple[Table, Table]:
    """Each column's mean, and its variance. `einsum` is quick on narrow tables; `var` is not."""
    mean = np.einsum("ij->j", table) / len(table)
    offsets = table - mean
    variance = np.einsum("ij,ij->j", offsets, offsets) / len(table)
    return mean, (variance + _VARIANCE_FLOOR) / len(table)


def _foremost(z: Table, least: float) -> tuple[int, ...]:
    order = np.argsort(-z.round(6), kind="stable")[:_MOST_NAMED]
    return tuple(order[z[order] >= least].tolist())
