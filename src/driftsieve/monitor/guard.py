"""Holds a learner's rows back until the monitor has routed them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec import UNSET

from driftsieve.errors import InputError
from driftsieve.monitor.core import Monitor
from driftsieve.monitor.events import Event
from driftsieve.monitor.held import HeldRows, Rows, usable_rows
from driftsieve.monitor.output import Output
from driftsieve.streams.arguments import is_one_label, is_record, is_stream
from driftsieve.streams.tables import copy_of, take_rows

_ONE_ROW = np.arange(1)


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


class _Part(NamedTuple):
    data: Any
    labels: Any
    length: int | None
    """None for a single record."""

    def take(self, rows: Rows) -> tuple[Any, Any]:
        labels = None if self.labels is None else take_rows(self.labels, rows)
        return take_rows(self.data, rows), labels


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
        self._held: HeldRows[_Part] = HeldRows()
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
                self._held.hold(_Part(copy_of(data), copy_of(labels), None), _ONE_ROW)
            else:
                rows = usable_rows(usable + len(output.rejected), output.rejected)
                copied = _Part(data, labels, usable).take(rows)
                self._held.hold(_Part(*copied, usable), np.arange(usable))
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
        is_clean = np.array([route.event_id is None for route in output.routes])
        for part, rows, route_of_row in self._held.release(output.routes):
            if part.length is None:
                pairs = released.clean if is_clean[route_of_row[0]] else released.quarantined
                pairs.append((part.data, part.labels))
                continue
            stays = is_clean[route_of_row]
            for pairs, some in (
                (released.clean, rows[stays]),
                (released.quarantined, rows[~stays]),
            ):
                if len(some):
                    pairs.append(part[:2] if len(some) == part.length else part.take(some))
        return released
