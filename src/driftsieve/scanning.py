"""Drives a Monitor over a file."""

from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa

from driftsieve.errors import InputError
from driftsieve.monitor.core import Monitor
from driftsieve.monitor.events import Event
from driftsieve.monitor.intake import NO_LABEL, TOO_MANY_CLASSES
from driftsieve.monitor.output import Output, Route
from driftsieve.reports.outputs import Audience
from driftsieve.reports.report import counted
from driftsieve.streams.batch import Batch, concat
from driftsieve.streams.cells import read_classes
from driftsieve.streams.encoding import UNKNOWN, ClassEncoder
from driftsieve.streams.files import FileStream
from driftsieve.streams.writers import RowWriter

if TYPE_CHECKING:
    from driftsieve.verifier_workers.meter import EpsilonMeter

EVENT_COLUMN = "driftsieve_event"


class RoutedFiles:
    """Holds rows as they were spelt until their routes come, then writes them out."""

    def __init__(self, columns: list[str], clean: BinaryIO | None, quarantine: BinaryIO | None):
        self._event_column = EVENT_COLUMN
        while self._event_column in columns:
            self._event_column += "_"
        self._clean = RowWriter(clean, columns) if clean else None
        with_event = [*columns, self._event_column]
        self._quarantine = RowWriter(quarantine, with_event) if quarantine else None
        self._held: list[Batch] = []

    def hold(self, batch: Batch) -> None:
        if self._clean or self._quarantine:
            self._held.append(batch)

    def write(self, routes: list[Route]) -> None:
        if not (self._held and routes):
            return
        held = concat(self._held)
        lengths = [route.stop - route.start for route in routes]
        self._held = [held.slice(sum(lengths))]
        route_of_row = np.repeat(np.arange(len(routes)), lengths)
        is_clean = np.array([route.event_id is None for route in routes])[route_of_row]
        if self._clean:
            self._clean.write(held.take(np.flatnonzero(is_clean)))
        if self._quarantine and len(rows := np.flatnonzero(~is_clean)):
            ids = pa.array([route.event_id for route in routes]).take(route_of_row[rows])
            self._quarantine.write(
                Batch({**held.take(rows).columns, self._event_column: ids}, len(rows))
            )


@dataclass
class Scan:
    stream: FileStream
    monitor: Monitor
    files: RoutedFiles
    audience: Audience
    epsilon_budget: int
    meter: "EpsilonMeter | None" = None

    def run(self) -> None:
        report, label = self.audience.report, self.monitor.settings.label
        rows_read, classes = 0, ClassEncoder()
        for batch in self.stream:
            output = self.monitor.update(batch)
            # A monitor merges rare labels, so it would take a column of prices for one class.
            is_surplus = classes.encode(read_classes(batch.column(label))) == UNKNOWN
            is_surplus[[row for row, reason in output.rejected if reason != NO_LABEL]] = True
            if is_surplus.any():
                raise InputError(
                    f"{self.stream.path}, record {rows_read + is_surplus.argmax() + 1:,}: "
                    f"{TOO_MANY_CLASSES}; is {label!r} really a column of classes?"
                )
            rows_read += len(batch)
            if output.rejected:
                rejected = [each.row for each in output.rejected]
                batch = batch.take(np.delete(np.arange(len(batch)), rejected))
            self.files.hold(batch)
            self._deliver(output, at_end=False)
            self.audience.terminal.advance(rows_read, self.stream.fraction_read)
        self._deliver(self.monitor.finish(), at_end=True)

        report.rows = self.monitor.position
        if not report.rows:
            raise InputError(f"{self.stream.path}: no record has a label in the column {label!r}")
        if skipped := rows_read - report.rows:
            report.notes.append(
                f"Skipped {counted(skipped, 'record')} with no label. Positions do not count "
                "them, and they are in neither the clean file nor the quarantine."
            )
        report.notes += self.monitor.remarks() + (self.meter.remarks() if self.meter else [])

    def _deliver(self, output: Output, *, at_end: bool) -> None:
        report = self.audience.report
        alarms = [msgspec.structs.replace(each, at_end=at_end) for each in self._measure(output)]
        self.audience.tell(sorted(output.events + alarms, key=attrgetter("position")))
        report.timeline.add_readings(output.readings)
        report.quarantined += sum(r.stop - r.start for r in output.routes if r.event_id)
        self.files.write(output.routes)

    def _measure(self, output: Output) -> list[Event]:
        if not (output.misclassified or output.user_errors):
            return []
        self.meter = self.meter or new_meter(self.monitor, self.epsilon_budget)
        measured, timeline = self.meter.update(output), self.audience.report.timeline
        timeline.add_epsilon(measured.positions, measured.values)
        timeline.network_changes += measured.restarts
        return measured.events


def new_meter(monitor: Monitor, budget: int) -> "EpsilonMeter":
    # torch takes a second to import, which a scan without epsilon* need not pay.
    from driftsieve.verifier_workers.meter import EpsilonMeter

    return EpsilonMeter(monitor, budget=budget)
