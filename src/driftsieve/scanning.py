"""Drives a Monitor over a file, or over data in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

import msgspec
import numpy as np
import pyarrow as pa

from driftsieve.errors import InputError
from driftsieve.monitor.core import Monitor
from driftsieve.monitor.events import Event
from driftsieve.monitor.held import HeldRows, usable_rows
from driftsieve.monitor.intake import NO_LABEL, TOO_MANY_CLASSES
from driftsieve.monitor.output import Output, Rejected, Route
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.reports.phrases import counted
from driftsieve.reports.report import Report
from driftsieve.streams.batch import Batch
from driftsieve.streams.files import FileStream
from driftsieve.streams.input_file import on_disk, without_gz
from driftsieve.streams.paths import Choice
from driftsieve.streams.reading import FileRows

if TYPE_CHECKING:
    from driftsieve.monitor.user_network import UserNetwork
    from driftsieve.verifier_workers.meter import EpsilonMeter, Measured

EVENT_COLUMN = "driftsieve_event"


class Stream(Protocol):
    """What a scan needs of a `FileStream`."""

    columns: list[str]
    notes: list[str]

    @property
    def path(self) -> Path | str: ...
    @property
    def fraction_read(self) -> float: ...
    def __iter__(self) -> Iterator[Batch]: ...
    def require(self, *names: str) -> None: ...


class Destination(Protocol):
    """Likewise of `RoutedFiles`."""

    def hold(self, batch: Batch, rejected: Sequence[Rejected]) -> None: ...
    def write(self, routes: list[Route]) -> None: ...


class Progress(Protocol):
    def advance(self, rows: int, fraction: float) -> None: ...


class Listener(Protocol):
    """Likewise of an `Audience`."""

    report: Report

    @property
    def terminal(self) -> Progress: ...
    def tell(self, events: Sequence[Event]) -> None: ...


class RoutedFiles:
    """Holds the rows of a file until their routes come, then writes them out."""

    def __init__(
        self,
        stream: FileStream,
        settings: MonitorSettings,
        paths: tuple[Path | None, Path | None],
        resources: ExitStack,
    ) -> None:
        """`paths` are those of the clean rows and of the quarantine."""
        self._event_column = EVENT_COLUMN
        while self._event_column in stream.columns:
            self._event_column += "_"
        self._clean = self._quarantine = None
        self._held: HeldRows[FileRows] = HeldRows()
        if any(paths):
            # A scan that writes no rows need not load the writers.
            from driftsieve.streams.row_files import Parts, row_file

            parts = Parts(settings.label, [*filter(None, [settings.model_version])])
            self._clean, self._quarantine = (
                resources.enter_context(row_file(path, stream.reader, each)) if path else None
                for path, each in zip(
                    paths, (parts, parts._replace(added=[self._event_column])), strict=True
                )
            )

    def hold(self, batch: Batch, rejected: Sequence[Rejected]) -> None:
        if self._clean or self._quarantine:
            self._held.hold(cast(FileRows, batch), usable_rows(len(batch), rejected))

    def write(self, routes: list[Route]) -> None:
        if not (routes and (self._clean or self._quarantine)):
            return
        ids = pa.array([route.event_id for route in routes], pa.string())
        is_clean = np.array([route.event_id is None for route in routes])
        for batch, rows, route_of_row in self._held.release(routes):
            stays = is_clean[route_of_row]
            if self._clean:
                self._clean.write(batch, rows[stays])
            if self._quarantine:
                self._quarantine.write(batch, rows[~stays], ids.take(route_of_row[~stays]))


@dataclass
class Scan:
    stream: Stream
    monitor: Monitor
    files: Destination
    audience: Listener
    epsilon_budget: int
    meter: "EpsilonMeter | None" = None
    on_measured: "Callable[[Measured], None] | None" = None

    def run(self) -> None:
        report, label = self.audience.report, self.monitor.settings.label
        rows_read = 0
        for batch in self.stream:
            position, output = self.monitor.position, self.monitor.update(batch)
            # A monitor merges rare labels, so it would take a column of prices for one class.
            if (surplus := self.monitor.surplus_label_at) is not None:
                unlabelled = [each for each in output.rejected if each.reason == NO_LABEL]
                row = rows_read + usable_rows(len(batch), unlabelled)[surplus - position]
                raise InputError(
                    f"{self.stream.path}, record {row + 1:,}: {TOO_MANY_CLASSES}; is {label!r} "
                    "really a column of classes?"
                )
            rows_read += len(batch)
            self.files.hold(batch, output.rejected)
            self._deliver(output, at_end=False)
            self.audience.terminal.advance(rows_read, self.stream.fraction_read)
        self._deliver(self.monitor.finish(), at_end=True)

        report.rows = self.monitor.position
        if not rows_read:
            raise InputError(f"{self.stream.path}: there are no records, so nothing can be judged")
        if not report.rows:
            raise InputError(f"{self.stream.path}: no record has a label in the column {label!r}")
        report.notes += self.stream.notes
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
        if self.on_measured:
            self.on_measured(measured)
        return measured.events


def choice_of(settings: MonitorSettings) -> Choice:
    """What `open_stream` must know to read a file for this monitor."""
    named = tuple(name for name in settings.non_features if name not in settings.ignore)
    return Choice(named, ignore=settings.ignore)


def name_of(path: Path) -> str:
    """What the monitor of a file is called."""
    return without_gz(on_disk(path)).stem.encode(errors="replace").decode()


def fitted(settings: MonitorSettings, stream: Stream) -> MonitorSettings:
    """The settings for a monitor of this stream, which must have the columns that they name."""
    settings = ignoring_below(settings, stream.columns)
    stream.require(*settings.non_features, *settings.keep_features)
    if set(stream.columns) <= set(settings.non_features):
        raise InputError(f"{stream.path}: no column is left to be a feature")
    return settings


def ignoring_below(settings: MonitorSettings, columns: Sequence[str]) -> MonitorSettings:
    """As on a topic, an ignored path covers the columns below it. Any other name stays as it is."""
    keeps = choice_of(settings).keeps
    covered = [name for name in columns if not keeps(name)]
    others = [
        path
        for path in settings.ignore
        if path not in covered and not any(name.startswith(f"{path}.") for name in columns)
    ]
    return msgspec.structs.replace(settings, ignore=(*covered, *others))


def meter_of(
    networks: Mapping[Any, "UserNetwork"], stream: Stream, monitor: Monitor, budget: int
) -> "EpsilonMeter | None":
    """For the user's networks by version, whose inputs the stream must have."""
    if not (networks and monitor.settings.epsilon_sample):
        return None
    meter = new_meter(monitor, budget)
    for version, network in networks.items():
        stream.require(*network.ranges.names)
        meter.add_network(network, version)
    return meter


def new_meter(monitor: Monitor, budget: int) -> "EpsilonMeter":
    # torch takes a second to import, which a scan without epsilon* need not pay.
    from driftsieve.verifier_workers.meter import EpsilonMeter

    return EpsilonMeter(monitor, budget=budget)
