"""The lines that `status` prints. Whoever prints them makes them `printable`."""

from collections.abc import Iterator, Sequence

from driftsieve.monitor.events import Event
from driftsieve.operating.deployment import listed
from driftsieve.operating.ledger import Release
from driftsieve.operating.status import MonitorStatus, Status
from driftsieve.reports.moments import moment
from driftsieve.reports.phrases import counted, quoted

_MOST_INCIDENTS = 20
_MOST_RELEASES = 5
_ENDINGS = {"running": ", unfinished", "stopped": ", and stopped early", "done": ""}

Cell = str | int | None


def status_lines(status: Status, with_partitions: bool) -> Iterator[str]:
    titles = "MONITOR", "STATE", "AGENTS", "LAG", "WAITING", "VERIFIER LAG", "OPEN INCIDENTS"
    rows = [
        (m.name, m.state, m.agents, m.lag, m.waiting, m.verifier_lag, len(m.open_incidents))
        for m in status.monitors
    ]
    yield from _table(titles, rows, texts=2)
    for monitor in status.monitors:
        if lines := list(_details(monitor, with_partitions)):
            yield from ("", monitor.name, *(f"  {line}" for line in lines))


def release_line(release: Release) -> str:
    reason = f": {release.reason}" if release.reason else "."
    rows = "at least " * (release.state == "running") + counted(release.total, "row")
    return (
        f"{release.by} released {rows} of {release.of} at {moment(release.time)}"
        f"{_ENDINGS[release.state]}{reason}"
    )


def event_line(event: Event, written: int) -> str:
    sources = f" Suspected sources: {quoted(event.sources)}." if event.sources else ""
    return f"{moment(written)}  {event.id}  {event.summary}{sources}"


def _details(monitor: MonitorStatus, with_partitions: bool) -> Iterator[str]:
    yield from monitor.notes
    if with_partitions and monitor.partitions:
        titles = "TOPIC", "STATE", "PARTITION", "COMMITTED", "END", "LAG", "WAITING"
        rows = [
            (p.topic, p.state, p.partition, p.committed, p.end, p.lag, p.waiting)
            for p in monitor.partitions
        ]
        yield from _table(titles, rows, texts=2)
    elif monitor.state != "stopped":
        for state in ("stalled", "behind"):
            if numbers := sorted({p.partition for p in monitor.partitions if p.state == state}):
                yield f"Partitions that are {state}: {listed(numbers)}."
    for incident in monitor.open_incidents[-_MOST_INCIDENTS:]:
        yield f"Open since {moment(incident.onset_time)}: {incident.id}"
        yield f"  {incident.summary}"
        if incident.sources:
            yield f"  Suspected sources: {quoted(incident.sources)}."
        if incident.released_rows:
            yield f"  {incident.released_rows:,} of its rows have been released."
    if (older := len(monitor.open_incidents) - _MOST_INCIDENTS) > 0:
        yield f"{older:,} older incidents are open too; --json lists them."
    yield from map(release_line, monitor.releases[-_MOST_RELEASES:])


def _table(titles: Sequence[str], rows: Sequence[Sequence[Cell]], texts: int) -> Iterator[str]:
    """Never cut or wrapped, so that `grep` finds whole names. Numbers follow the `texts`."""
    cells = [
        [f"{cell:,}" if isinstance(cell, int) else cell or "-" for cell in row]
        for row in (titles, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(
            (cell.ljust if index < texts else cell.rjust)(widths[index])
            for index, cell in enumerate(row)
        )
