"""Lets small calls pile up unencoded, because encoding one record costs as much as a hundred."""

import datetime
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from driftsieve.streams.arguments import FewRows
from driftsieve.streams.batch import Batch
from driftsieve.streams.tables import Matrix

_NUMBERS = frozenset(
    (float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32, np.bool_)
)
_MOST_LABELS = 10_000


class Deferral:
    """Holds only records that are sure to be usable, so that no answer is owed for them yet."""

    def __init__(self, label: str, unread: Collection[str]) -> None:
        self.records: list[dict[Any, Any]] = []
        self._matrices: list[Matrix] = []
        self._label, self._unread = label, unread
        self._usable_labels: set[object] = set()

    def take(self, rows: FewRows) -> bool:
        """Keep all these rows if they are such and have the form of the others, or else none."""
        records, matrix, is_table = rows
        if self.records and (matrix or self._matrices):
            is_alike = matrix and self._matrices and matrix.names == self._matrices[0].names
            if not is_alike:
                return False
        for record in records:
            for name in self._unread:
                record.pop(name, None)
            if not _NUMBERS.issuperset(map(type, record.values())):
                for value in record.values():
                    if type(value) not in _NUMBERS and not _is_sure(value, is_table):
                        return False
            if record.get(self._label) not in self._usable_labels:
                return False
        self.records += records
        if matrix:
            self._matrices.append(matrix)
        return True

    def release(self) -> Batch:
        batch = Batch.from_records(self.records)
        if matrices := self._matrices:
            whole = Matrix(matrices[0].names, np.concatenate([each.values for each in matrices]))
            batch = Batch({**whole.columns(), **batch.columns}, len(batch))
        self.records, self._matrices = [], []
        return batch

    def note_usable(self, records: Iterable[dict[Any, Any]]) -> None:
        """Remember the labels of records that were not rejected."""
        if len(self._usable_labels) < _MOST_LABELS:
            # A label under a key that is no text is not found, and its records never wait.
            labels = (record[self._label] for record in records if self._label in record)
            self._usable_labels.update(
                each for each in labels if isinstance(each, str) or type(each) in _NUMBERS
            )

    def forget_labels(self) -> None:
        self._usable_labels.clear()


def _is_sure(value: Any, is_from_table: bool) -> bool:
    if isinstance(value, str):
        # Other text may not be valid Unicode, and that must fail in the call that passed it.
        return value.isascii() or value.isprintable()
    # A table's dates are spelt by their column's unit, which their Python objects have lost.
    is_date = not is_from_table and isinstance(value, datetime.date)
    return is_date and getattr(value, "tzinfo", None) in (None, datetime.UTC)
