"""Lets small calls pile up unencoded, because encoding one record costs as much as a hundred."""

import datetime
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from driftsieve.streams.batch import Batch

_NUMBERS = frozenset(
    (float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32, np.bool_)
)
_MOST_LABELS = 10_000


class Deferral:
    """Holds only records that are sure to be usable, so that no answer is owed for them yet."""

    def __init__(self, label: str, unread: Collection[str]) -> None:
        self.records: list[dict[Any, Any]] = []
        self._label, self._unread = label, unread
        self._usable_labels: set[object] = set()

    def take(self, records: list[dict[Any, Any]], *, with_dates: bool) -> bool:
        """Keep these records themselves if all are such, or else none of them.

        Dates from a table do not count, since their spelling goes by their column's unit.
        """
        for record in records:
            for name in self._unread:
                record.pop(name, None)
            if not _NUMBERS.issuperset(map(type, record.values())):
                for value in record.values():
                    if type(value) not in _NUMBERS and not _is_sure(value, with_dates):
                        return False
            if record.get(self._label) not in self._usable_labels:
                return False
        self.records += records
        return True

    def release(self) -> Batch:
        batch, self.records = Batch.from_records(self.records), []
        return batch

    def note_usable(self, records: Iterable[dict[Any, Any]]) -> None:
        """Remember the labels of records that were not rejected."""
        if len(self._usable_labels) < _MOST_LABELS:
            labels = (record[self._label] for record in records)
            self._usable_labels.update(
                each for each in labels if isinstance(each, str) or type(each) in _NUMBERS
            )

    def forget_labels(self) -> None:
        self._usable_labels.clear()


def _is_sure(value: Any, with_dates: bool) -> bool:
    if isinstance(value, str):
        # Other text may not be valid Unicode, and that must fail in the call that passed it.
        return value.isascii() or value.isprintable()
    is_date = with_dates and isinstance(value, datetime.date)
    return is_date and getattr(value, "tzinfo", None) in (None, datetime.UTC)
