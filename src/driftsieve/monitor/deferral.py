"""Lets single records pile up unencoded, because encoding one costs as much as a hundred."""

from typing import Any

_PLAIN = frozenset((float, int, bool, str, type(None)))
_MOST_LABELS = 10_000


class Deferral:
    """Takes only records that are sure to be usable, so that no answer is owed for them yet."""

    def __init__(self, label: str) -> None:
        self.records: list[dict[str, Any]] = []
        self._label = label
        self._usable_labels: set[object] = set()

    def take(self, data: Any, room: int) -> bool:
        """Keep `data` if it is a list of such records, and leaves the pile short of `room`."""
        if type(data) is not list or len(self.records) + len(data) >= room:
            return False
        if not all(
            _is_plain(each) and each.get(self._label) in self._usable_labels for each in data
        ):
            return False
        self.records += map(dict, data)
        return True

    def note_usable(self, data: Any) -> None:
        """Remember the label of a single record that was not rejected."""
        is_single = type(data) is list and len(data) == 1 and _is_plain(data[0])
        if is_single and len(self._usable_labels) < _MOST_LABELS:
            self._usable_labels.add(data[0][self._label])


def _is_plain(record: Any) -> bool:
    if type(record) is not dict or not _PLAIN.issuperset(map(type, record.values())):
        return False
    # Other text may not be valid Unicode, and that must fail in the call that passed it.
    return all(value.isascii() for value in record.values() if type(value) is str)
