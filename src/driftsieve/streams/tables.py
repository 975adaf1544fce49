"""The columns and rows of a table in memory, whichever library holds it."""

import reprlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from driftsieve.errors import InputError
from driftsieve.streams.columns import as_numpy, has, is_scalar

MAX_COLUMNS = 2000

_ARROW_TABLES = (pa.Table, pa.RecordBatch)
_UNCHANGING = frozenset((float, int, bool, str, type(None), np.float64, np.int64))
_COLUMNS_IN_BULK = 16
_ROWS_TURNED = 512
"""How many rows of a matrix are transposed at a time, so that they stay in the cache."""


class Matrix(NamedTuple):
    names: tuple[str, ...]
    values: NDArray[np.float64]

    def columns(self) -> dict[str, pa.Array]:
        return dict(zip(self.names, _float_columns(self.values), strict=True))


def columns_of(data: Any) -> Mapping[Any, Any]:
    """By name. Those of a matrix are `x0`, `x1` and so on. A data frame's index is no column."""
    if isinstance(data, Mapping):
        return data
    if isinstance(data, _ARROW_TABLES):
        return dict(zip(names_of(data.column_names), data.columns, strict=True))
    if has(data, "iloc") and data.ndim == 2:
        return dict(zip(names_of(data.columns.tolist()), _of_pandas(data), strict=True))
    if has(data, "columns") or (hasattr(data, "columns") and not has(data, "iloc")):
        return dict(zip(names_of(data.columns), (data[n] for n in data.columns), strict=True))
    if isinstance(data, Sequence) and not is_scalar(data):
        return _of_rows(data)
    if isinstance(array := as_numpy(data), np.ndarray):
        return _of_array(array)
    raise InputError(
        "expected a data frame, a two-dimensional array, a mapping of columns or a list of "
        f"records, got {type(data).__name__}"
    )


def matrix_of(data: Any, fewer_than: int) -> Matrix | None:
    """A copy of the rows, if they are few and hold only numbers."""
    shape: Sequence[int] = getattr(data, "shape", ())
    if len(shape) != 2 or shape[0] >= fewer_than or shape[1] > MAX_COLUMNS:
        return None
    is_frame = has(data, "iloc")
    values = data.to_numpy() if is_frame else as_numpy(data)
    if type(values) is not np.ndarray or values.dtype.kind not in "fiub":
        return None
    names = names_of(data.columns.tolist()) if is_frame else numbered_names(shape[1])
    return Matrix(names, values.astype(float))


def records_of(data: Any, fewer_than: int) -> list[dict[str, Any]] | None:
    """The rows as new dicts, if they are few and the library is quick at that."""
    if type(data) is np.ndarray:
        if data.ndim != 2 or len(data) >= fewer_than or data.dtype.kind not in "fiubUO":
            return None
        names, rows = numbered_names(data.shape[1]), data.tolist()
    elif has(data, "iloc") and data.ndim == 2 and len(data) < fewer_than:
        names, rows = names_of(data.columns.tolist()), data.to_numpy(object).tolist()
    elif has(data, "iter_rows") and len(data) < fewer_than:
        names, rows = data.columns, data.rows()
    elif isinstance(data, _ARROW_TABLES) and data.num_columns and len(data) < fewer_than:
        names = names_of(data.schema.names)
        rows = zip(*(column.to_pylist() for column in data.columns), strict=True)
    elif type(data) is dict:
        lists = [values_of(column, fewer_than) for column in data.values()]
        if None in lists or len({len(each or ()) for each in lists}) != 1:
            return None
        names, rows = names_of(data), zip(*lists, strict=True)
    else:
        return None
    return [dict(zip(names, row, strict=True)) for row in rows]


def values_of(column: Any, fewer_than: int) -> list[Any] | None:
    """Likewise the values of one column."""
    if is_scalar(column) or has(column, "tocsr") or len(column) >= fewer_than:
        return None
    if type(column) is list:
        return column
    if isinstance(column, np.ndarray) and column.dtype.kind not in "fiubUO":
        return None
    for method in ("to_pylist", "tolist", "to_list"):
        if has(column, method):
            return list(getattr(column, method)())
    return None


def take_rows(data: Any, rows: ArrayLike) -> Any:
    """A copy of these rows of a table or a column, of the same kind."""
    rows = np.asarray(rows, np.intp)
    if isinstance(data, np.ndarray) or has(data, "gather_every"):
        return data[rows]
    if has(data, "tocsr"):
        return data.tocsr()[rows]
    if has(data, "detach"):
        return data.detach().to_dense()[rows]
    if isinstance(data, Mapping):
        return {name: take_rows(values, rows) for name, values in data.items()}
    if has(data, "take"):
        try:
            return data.take(rows)
        except pa.ArrowNotImplementedError:
            return _take_runs(data, rows)
    return [copy_of(data[row]) for row in rows.tolist()]


def copy_of(row: Any) -> Any:
    """Of one record or label, and of its cells: the caller may fill them with the next one."""
    if type(row) is dict and not _UNCHANGING.issuperset(map(type, row.values())):
        return {name: _shallow_copy(cell) for name, cell in row.items()}
    if type(row) in (list, tuple):
        return type(row)(map(_shallow_copy, row))
    return row if type(row) in _UNCHANGING else _shallow_copy(row)


def names_of(columns: Iterable[Any]) -> tuple[str, ...]:
    names = tuple(map(str, columns))
    if not "".join(names).isascii():
        # Half a surrogate pair could not be written to a snapshot or an event.
        names = tuple(name.encode(errors="backslashreplace").decode() for name in names)
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"column names must differ from each other, but {twice!r} is repeated")
    return names


@lru_cache(maxsize=8)
def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(count))


def _shallow_copy(value: Any) -> Any:
    if has(value, "detach"):
        return value.detach().clone()
    return value.copy() if has(value, "copy") else value


def _take_runs(data: Any, rows: NDArray[np.intp]) -> Any:
    """Arrow cannot take from string views, which is how polars hands over its texts."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    parts = [data.slice(run[0], len(run)) for run in runs]
    if isinstance(data, pa.RecordBatch):
        return pa.concat_batches(parts)
    whole = pa.concat_tables(parts) if isinstance(data, pa.Table) else pa.chunked_array(parts)
    return whole.combine_chunks()


def _of_pandas(frame: Any) -> list[Any]:
    """Making a series of a column is slow, so those that share a numeric type go together."""
    by_type = defaultdict(list)
    for index, kind in enumerate(frame.dtypes.tolist()):
        if isinstance(kind, np.dtype) and kind.kind in "fiub":
            by_type[kind].append(index)
    found: dict[int, Any] = {}
    for indices in by_type.values():
        if len(indices) == frame.shape[1]:
            return list(frame.to_numpy().T)
        if len(indices) >= _COLUMNS_IN_BULK:
            found |= zip(indices, frame.take(indices, axis=1).to_numpy().T, strict=True)
    if not found:
        return [series for _, series in frame.items()]
    return [found[at] if at in found else frame.iloc[:, at] for at in range(frame.shape[1])]


def _of_rows(rows: Sequence[Any]) -> dict[str, Any]:
    for number, row in enumerate(rows):
        if is_scalar(row) or isinstance(row, Mapping) or len(row) != len(rows[0]):
            raise InputError(
                "expected a list of records, or of equally long rows, "
                f"got {reprlib.repr(row)} at index {number:,}"
            )
    columns = list(map(list, zip(*map(as_numpy, rows), strict=True)))
    return dict(zip(numbered_names(len(columns)), columns, strict=True))


def _of_array(array: np.ndarray[Any, Any]) -> dict[str, Any]:
    if array.dtype.names and array.ndim == 1:
        return {name: array[name] for name in array.dtype.names}
    if array.ndim != 2:
        raise InputError(
            f"expected an array of rows by features, got shape {array.shape}; "
            "reshape(len(array), -1) gives one"
        )
    columns: Any = array.T
    if array.dtype.kind == "f" and not np.ma.isMaskedArray(array):
        columns = _float_columns(array)
    elif isinstance(array, np.matrix):
        columns = np.asarray(columns)
    return dict(zip(numbered_names(array.shape[1]), columns, strict=True))


def _float_columns(array: np.ndarray[Any, Any]) -> list[pa.Array]:
    """Through one copy that Arrow takes as it is: far quicker than a column at a time."""
    turned = np.empty(array.shape[::-1])
    for start in range(0, len(array), _ROWS_TURNED):
        turned[:, start : start + _ROWS_TURNED] = array[start : start + _ROWS_TURNED].T
    cells = pa.array(turned.reshape(-1))
    return [cells.slice(index * len(array), len(array)) for index in range(len(turned))]
