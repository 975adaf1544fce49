"""Holds a learner's rows back until the monitor has routed them."""

from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec import UNSET

from driftsieve.errors import InputError
from driftsieve.monitor.core import Monitor
from driftsieve.monitor.events import Event
from driftsieve.monitor.output import Output, quarantine_mask
from driftsieve.streams.arguments import is_one_label, is_record, is_stream
from driftsieve.streams.tables import take_rows


@dataclass(slots=True)
class Released:
    """Rows that have got their route, oldest first, as `(data, labels)` in the form they came in.

    `labels` is None where they were not passed separately. No pair is empty.
    """

    clean: list[tuple[Any, Any]]
    quarantined: list[tuple[Any, Any]]
    output: Output
    """All that the monitor said."""

    @property
    def events(self) -> list[Event]:
        return self.output.events


class _Held(NamedTuple):
    data: Any
    labels: Any
    rows: int | None
    """None for a single record."""

    def take(self, rows: Any) -> "_Held":
        labels = None if self.labels is None else take_rows(self.labels, rows)
        return _Held(take_rows(self.data, rows), labels, len(rows))


class Guard:
    """Feeds a monitor, keeps a copy of each row, and hands it back once it is clean or quarantined.

    Rows come back once each and in order, apart from the rejected ones, which never do.

    >>> guard = Guard(Monitor())
    >>> guard.update({"amount": 12.5}, "ok").clean
    []
    >>> guard.finish().clean
    [({'amount': 12.5}, 'ok')]
    """

    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor
        self._held: deque[_Held] = deque()
        self._position = monitor.routed
        self._check_in_step()

    def __repr__(self) -> str:
        return f"<Guard of {self.monitor!r}>"

    def update(self, data: Any, labels: Any = UNSET, *, predictions: Any = None) -> Released:
        """As `Monitor.update`, for one record or one table."""
        self._check_in_step()
        is_single = is_record(data, labels) or is_one_label(labels)
        if not is_single and is_stream(data):
            raise InputError(
                f"a guard takes one record or one table a call, got a {type(data).__name__}; "
                "pass its pieces one by one"
            )
        output = self.monitor.update(data, labels, predictions=predictions)
        labels = None if labels is UNSET else labels
        if usable := self.monitor.position - self._position:
            self._position += usable
            if is_single:
                self._held.append(_Held(_copy(data), _copy(labels), None))
            else:
                rejected = [each.row for each in output.rejected]
                rows = np.delete(np.arange(usable + len(rejected)), rejected)
                self._held.append(_Held(data, labels, usable).take(rows))
        return self._release(output)

    def finish(self) -> Released:
        """At the end of the data, release the rest."""
        self._check_in_step()
        return self._release(self.monitor.finish())

    def _check_in_step(self) -> None:
        if unseen := self.monitor.position - self._position:
            raise InputError(
                f"the monitor has taken {unseen:,} records that this guard does not hold; pass "
                "all records through the guard, and to carry on later, pickle the guard"
            )

    def _release(self, output: Output) -> Released:
        released = Released([], [], output)
        if not output.routes:
            return released
        is_held, start = quarantine_mask(output.routes), 0
        while start < len(is_held):
            held = self._held.popleft()
            if held.rows is None:
                (released.quarantined if is_held[start] else released.clean).append(held[:2])
                start += 1
                continue
            flags = is_held[start : start + held.rows]
            for pairs, chosen in ((released.clean, ~flags), (released.quarantined, flags)):
                if len(rows := np.flatnonzero(chosen)):
                    pairs.append((held if len(rows) == held.rows else held.take(rows))[:2])
            if len(flags) < held.rows:
                self._held.appendleft(held.take(np.arange(len(flags), held.rows)))
            start += len(flags)
        return released


def _copy(value: Any) -> Any:
    """The caller may fill the same dict or buffer with the next record."""
    if hasattr(value, "detach") and hasattr(value, "clone"):
        return value.detach().clone()
    return value.copy() if hasattr(value, "copy") else value
