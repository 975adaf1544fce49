"""`driftsieve.scan`: the driver of the command, with its findings kept in memory."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from msgspec import UNSET

from driftsieve.api.result import ScanResult
from driftsieve.api.table_stream import TableStream
from driftsieve.errors import InputError
from driftsieve.monitor.core import Monitor
from driftsieve.monitor.events import Event
from driftsieve.monitor.held import usable_rows
from driftsieve.monitor.keywords import Keywords, arguments_under, settings_of
from driftsieve.monitor.output import Rejected, Route
from driftsieve.monitor.settings import STREAM_BUDGET
from driftsieve.monitor.user_network import UserNetwork
from driftsieve.reports.report import Report
from driftsieve.scanning import Scan, Stream, choice_of, fitted, meter_of, name_of
from driftsieve.streams.batch import Batch
from driftsieve.streams.columns import has, to_arrow
from driftsieve.streams.files import open_stream

if TYPE_CHECKING:
    from driftsieve.verifier_workers.meter import Measured

_PREDICTION = "prediction"
_FILE_OPTIONS = [name for name in open_stream.__kwdefaults__ or () if name != "choice"]


def scan(
    data: Any,
    labels: Any = None,
    *,
    predictions: Any = None,
    name: str | None = None,
    networks: UserNetwork | Mapping[Any, UserNetwork] | None = None,
    epsilon_budget: int = STREAM_BUDGET,
    file_options: Mapping[str, Any] | None = None,
    **keywords: Unpack[Keywords],
) -> ScanResult:
    """Look for drift and poisoning in a file, a table, or an iterable of records or tables.

    Give `labels` and `predictions` if they are not columns of `data`. The other keywords are the
    fields of `MonitorSettings`, such as `label`, `source` and `ignore`. With `networks`, from
    `read_network`, epsilon* is that of your model's errors. `epsilon_sample=0` does without it.

    >>> from driftsieve.streams.generators import GeneratedStream
    >>> result = scan(GeneratedStream("sea", rows=6000, drifts=[4000]), epsilon_sample=0)
    >>> result.headline, int(result.clean.sum())
    ('Found 1 drift.', 6000)
    """
    path = Path(data).expanduser() if isinstance(data, str | PathLike) else None
    if path and not (labels is None and predictions is None):
        raise InputError("the labels and predictions of a file are columns; name them with label=")
    if file_options and not path:
        raise InputError("file_options are only for a file")
    if unknown := [option for option in file_options or () if option not in _FILE_OPTIONS]:
        raise InputError(f"file_options has no {unknown[0]!r}; it takes {', '.join(_FILE_OPTIONS)}")
    labels, predictions = _as_series(labels), _as_series(predictions)
    if column := _column_named_by(labels, data):
        keywords.setdefault("label", column)
    if predictions is not None:
        keywords.setdefault("prediction", _column_named_by(predictions, data) or _PREDICTION)
    if networks:
        keywords.setdefault("epsilon_of", "user")
    settings = settings_of(None, keywords)

    with ExitStack() as stack:
        stream: Stream
        if path:
            opened = open_stream(path, choice=choice_of(settings), **(file_options or {}))
            stream, subject = stack.enter_context(opened), name or path.name
            name = name or name_of(path)
        else:
            subject = name = name or "data"
            given = (data, UNSET if labels is None else labels, predictions)
            stream = TableStream(name, arguments_under(settings).batches(*given))
            twin = str(getattr(labels, "name", None))
            if twin in stream.columns and twin not in settings.non_features:
                stream.notes.append(
                    f"{twin!r} is a feature, though the labels have its name; if they were made "
                    "from it, ignore it."
                )
        settings = fitted(settings, stream)
        monitor = Monitor(settings, name=name)
        meter = meter_of(_by_version(networks), stream, monitor, epsilon_budget)
        found = _Findings(Report.under(settings, subject))
        Scan(stream, monitor, found, found, epsilon_budget, meter, found.measured.append).run()
    return found.result(path)


def _by_version(networks: Any) -> Mapping[Any, UserNetwork]:
    if not isinstance(networks, Mapping):
        networks = {} if networks is None else {None: networks}
    for each in networks.values():
        if not isinstance(each, UserNetwork):
            raise InputError(f"networks must come from read_network, got a {type(each).__name__}")
    return dict(networks)


def _as_series(values: Any) -> Any:
    """The column of a data frame that has only one, as `frame[["fraud"]]` has."""
    is_narrow = _is_frame(values) and values.shape[1:] == (1,)
    return values[values.columns[0]] if is_narrow else values


def _is_frame(data: Any) -> bool:
    return has(data, "iloc") or has(data, "iter_rows")


def _column_named_by(series: Any, data: Any) -> str | None:
    """The column of `data` that was passed again, and which must not stay a feature."""
    name = getattr(series, "name", None)
    if name is None or not _is_frame(data):
        return None
    if list(getattr(data, "columns", ())).count(name) != 1:
        return None
    return str(name) if to_arrow(name, data[name]).equals(to_arrow(name, series)) else None


class _Findings:
    """Stands in for the command's output files and its terminal."""

    def __init__(self, report: Report) -> None:
        self.report, self.terminal = report, self
        self.measured: list[Measured] = []
        self._events: list[Event] = []
        self._routes: list[Route] = []
        self._rejected: list[Rejected] = []
        self._rows = 0

    def hold(self, batch: Batch, rejected: Sequence[Rejected]) -> None:
        self._rejected += [each._replace(row=self._rows + each.row) for each in rejected]
        self._rows += len(batch)

    def write(self, routes: list[Route]) -> None:
        self._routes += routes

    def tell(self, events: Sequence[Event]) -> None:
        self.report.timeline.add_events(events)
        self._events += events

    def advance(self, rows: int, fraction: float) -> None:
        """A call prints nothing."""

    def result(self, path: Path | None) -> ScanResult:
        rows = usable_rows(self._rows, self._rejected)
        clean, quarantined = np.zeros((2, self._rows), np.bool_)
        event_ids = np.full(self._rows, None, object)
        for route in self._routes:
            routed = rows[route.start : route.stop]
            if route.event_id is None:
                clean[routed] = True
            else:
                quarantined[routed], event_ids[routed] = True, route.event_id
        epsilon = np.full(self._rows, np.nan)
        for measured in self.measured:
            epsilon[rows[measured.positions]] = measured.values
        return ScanResult(self._events, clean, quarantined, event_ids, epsilon, self.report, path)
