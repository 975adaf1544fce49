"""The arguments of a Python call as batches: one record, a table, or a stream of either."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import UNSET

from driftsieve.errors import InputError
from driftsieve.streams.batch import MAX_COLUMNS, Batch
from driftsieve.streams.columns import as_numpy, has, is_scalar
from driftsieve.streams.tables import Matrix, matrix_of, numbered_names, records_of, values_of

_PIECE_ROWS = 8192
_SCALARS = frozenset((float, int, bool, str))


class FewRows(NamedTuple):
    """A copy of a small call's rows, in a form that is cheap to make."""

    records: list[dict[Any, Any]]
    matrix: Matrix | None = None
    """The features, if they are not in the records."""
    is_table: bool = False


class Arguments(NamedTuple):
    """Reads data, and the labels and predictions that come beside it, under these field names."""

    label: str
    prediction: str | None = None
    unread: Collection[str] = ()
    """Fields that may hold anything, since their values are never looked at."""
    spelt: frozenset[str] = frozenset()
    """Fields whose numbers must keep all their digits."""

    def record(self, data: Any, labels: Any, predictions: Any) -> dict[Any, Any] | None:
        """A new dict with all its fields, if `data` is a single record."""
        if type(data) is dict and type(next(iter(data.values()), None)) in _SCALARS:
            record = data.copy()
        elif is_record(data, labels):
            record = _as_record(data)
        else:
            return None
        if labels is None:
            record.setdefault(self.label)  # As River gives a record whose label is missing.
        elif labels is not UNSET:
            record[self.label] = labels if type(labels) in _SCALARS else _one("labels", labels)
        if predictions is not None:
            record[self._prediction_field()] = _one("predictions", predictions)
        return record

    def few_rows(self, data: Any, labels: Any, predictions: Any, most: int) -> FewRows | None:
        """One record, or the rows of a table if there are fewer than `most`."""
        if (record := self.record(data, labels, predictions)) is not None:
            return FewRows([record])
        matrix = None if labels is UNSET else matrix_of(data, most)
        records: list[dict[Any, Any]] | None
        if matrix and self.spelt.isdisjoint(matrix.names):
            records = [{} for _ in range(len(matrix.values))]
        elif type(data) is list:
            are_few = len(data) < most and all(type(each) is dict for each in data)
            records = list(map(dict, data)) if are_few else None
        else:
            matrix, records = None, records_of(data, most)
        if not records:
            return None
        for name, column in self._beside(data, labels, predictions).items():
            values = values_of(column, most)
            if values is None or len(values) != len(records):
                return None
            for record, value in zip(records, values, strict=True):
                record[name] = value
        are_own = type(data) is list and (labels is UNSET or type(labels) is list)
        return FewRows(records, matrix, is_table=not are_own or predictions is not None)

    def batches(self, data: Any, labels: Any = None, predictions: Any = None) -> Iterator[Batch]:
        """All the rows, in order. A stream is read a piece at a time."""
        if isinstance(data, str | os.PathLike):
            raise InputError(f"expected records, got {data!r}; driftsieve.scan reads a file")
        if (record := self.record(data, labels, predictions)) is not None:
            yield Batch.from_records([record], self.unread)
            return
        beside = Batch.from_columns(self._beside(data, labels, predictions))
        if has(data, "tocsr"):
            _check_lengths(data.shape[0], beside)
        start = 0
        for batch in self._pieces(data):
            if beside.columns:
                if (stop := start + len(batch)) > len(beside):
                    _check_lengths(stop, beside)
                batch = Batch({**batch.columns, **beside.slice(start, stop).columns}, len(batch))
                start = stop
            yield batch
        _check_lengths(start, beside)

    def _pieces(self, data: Any) -> Iterator[Batch]:
        if has(data, "tocsr"):
            yield from map(Batch.of, _dense_pieces(data))
        elif not is_stream(data):
            yield Batch.of(data, self.unread)
        else:
            records: list[dict[Any, Any]] = []
            for item in _items_of(data):
                given = (*item, None) if _is_pair(item) else (item, UNSET, None)
                if (record := self.record(*given)) is not None:
                    records.append(record)
                if records and (record is None or len(records) == _PIECE_ROWS):
                    yield Batch.from_records(records, self.unread)
                    records = []
                if record is None:
                    if is_stream(given[0]):
                        raise InputError(f"expected records or tables, got a {type(item).__name__}")
                    yield from self.batches(*given)
            yield Batch.from_records(records, self.unread)

    def _beside(self, data: Any, labels: Any, predictions: Any) -> dict[str, Any]:
        fields = {}
        if labels is not None and labels is not UNSET:
            fields[self.label] = _column("label", labels, data)
        if predictions is not None:
            fields[self._prediction_field()] = _column("prediction", predictions, data)
        return fields

    def _prediction_field(self) -> str:
        if self.prediction is None:
            raise InputError('predictions need a field, as in Monitor(prediction="guess")')
        return self.prediction


def is_record(data: Any, labels: Any) -> bool:
    """Whether `data` is one record: a mapping of values, or a single row with its label."""
    if isinstance(data, Mapping) and not has(data, "tocsr"):
        return any(map(is_scalar, data.values())) if data else is_one_label(labels)
    if isinstance(data, list | tuple):
        return is_one_label(labels) and bool(data) and all(map(is_scalar, data))
    if getattr(data, "ndim", None) == 1:
        return is_scalar(labels) if has(data, "iloc") else is_one_label(labels)
    return isinstance(data, np.void)


def is_one_label(labels: Any) -> bool:
    return labels is not None and labels is not UNSET and is_scalar(labels)


def is_stream(data: Any) -> bool:
    """Whether `data` gives its rows in pieces, and so cannot be indexed by row."""
    if isinstance(data, Sequence):
        first = data[0] if len(data) and not is_scalar(data) else None
        return _is_pair(first) or isinstance(first, Batch) or len(getattr(first, "shape", ())) > 1
    if isinstance(data, Batch | Mapping) or has(data, "tocsr"):
        return False
    if has(data, "shape") and has(data, "__len__") and not has(data, "to_arrow_table"):
        return False
    return isinstance(data, Iterable) or any(
        has(data, method) for method in ("collect_batches", "to_batches", "__arrow_c_stream__")
    )


def _items_of(stream: Any) -> Iterable[Any]:
    if has(stream, "collect_batches"):
        return stream.collect_batches()  # type: ignore[no-any-return]
    if has(stream, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(stream)  # type: ignore[no-any-return]
    return stream.to_batches() if has(stream, "to_batches") else stream  # type: ignore[no-any-return]


def _is_pair(item: Any) -> bool:
    """Whether it is `(x, y)`, as River's datasets and torch's loaders yield."""
    if not (isinstance(item, tuple | list) and len(item) == 2):
        return False
    return type(item[0]) is dict or has(item[0], "tocsr") or not is_scalar(item[0])


def _as_record(row: Any) -> dict[Any, Any]:
    if isinstance(row := as_numpy(row), Mapping) or has(row, "iloc"):
        return dict(row.items())
    if isinstance(row, np.void):
        return {name: row[name] for name in row.dtype.names or ()}
    values = row.tolist() if isinstance(row, np.ndarray) else row
    return dict(zip(numbered_names(len(values)), values, strict=True))


def _one(name: str, value: Any) -> Any:
    if not is_scalar(value):
        raise InputError(f"{name} of one record must be one value, got a {type(value).__name__}")
    return value.item() if has(value, "detach") or isinstance(value, np.ndarray) else value


def _column(part: str, values: Any, data: Any) -> Any:
    if is_scalar(values):
        if getattr(data, "shape", ())[:1] == (1,):
            return [_one(part, values)]
        raise InputError(
            f"{part}s must have a value for each row, got {values!r}; "
            f"a column is named with the setting {part}="
        )
    if has(values, "iloc") and has(data, "iloc") and _is_reordered(values.index, data.index):
        raise InputError(
            f"{part}s have the data's index in another order; pass {part}s.loc[data.index], "
            f"or {part}s.to_numpy() to go by position"
        )
    return values


def _is_reordered(index: Any, other: Any) -> bool:
    return len(index) == len(other) and not index.equals(other) and bool(other.isin(index).all())


def _check_lengths(rows: int, beside: Batch) -> None:
    if beside.columns and rows != len(beside):
        raise InputError(
            f"the data and {' and '.join(map(repr, beside.columns))} differ in length: "
            f"{rows:,} rows and {len(beside):,}"
        )


def _dense_pieces(matrix: Any) -> Iterator[Any]:
    if matrix.ndim != 2 or matrix.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"a sparse matrix must have rows of at most {MAX_COLUMNS:,} features, "
            f"got shape {matrix.shape}; reduce it first, as with TruncatedSVD"
        )
    matrix = matrix.tocsr()
    for start in range(0, matrix.shape[0], _PIECE_ROWS):
        yield matrix[start : start + _PIECE_ROWS].toarray()
