"""Progress and verdicts in the terminal, as they happen."""

from collections.abc import Iterable
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Table
from rich.text import Text

from driftsieve.errors import printable
from driftsieve.monitor.events import Event
from driftsieve.reports.phrases import counted, quoted
from driftsieve.reports.report import Report

_STYLES = {"warning": "yellow", "drift": "bold blue", "poisoning": "bold red", "ended": "green"}
_COLUMNS_WIDTH = 70


class Terminal:
    """A progress bar while it is entered, where the output is a terminal."""

    def __init__(self, activity: str, *, to_stderr: bool = False) -> None:
        self._console = console = Console(
            stderr=to_stderr, highlight=False, markup=False, emoji=False
        )
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[rows]:,} records"),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._task = self._progress.add_task(printable(activity), total=1, rows=0)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._progress.disable:
            self._progress.stop()

    def advance(self, rows: int, fraction: float, activity: str | None = None) -> None:
        self._progress.update(self._task, completed=fraction, rows=rows, description=activity)

    def say(self, line: str, style: str | None = None) -> None:
        self._console.print(Text(printable(line), style or ""), soft_wrap=True)

    def show(self, events: Iterable[Event]) -> None:
        """A line for each warning, verdict and end. Alarms are too many to list."""
        for event in events:
            if event.type == "alarm":
                continue
            kind = f"{event.type} ({event.attack})" if event.type == "poisoning" else event.type
            summary = event.summary
            if event.features:
                summary += f" Features that moved: {quoted(event.features)}."
            if event.sources:
                summary += f" Suspected sources: {quoted(event.sources)}."
            cells = (f"{event.position:>9,}", f"{kind:<20}", printable(summary))
            if self._console.is_terminal and self._console.width >= _COLUMNS_WIDTH:
                row = Table.grid(padding=(0, 2))
                for width in (9, 20):
                    row.add_column(min_width=width, no_wrap=True)
                row.add_row(cells[0], Text(kind, _STYLES.get(event.type, "dim")), Text(cells[2]))
                self._console.print(row)
            else:
                self.say("  ".join(cells))

    def conclude(self, report: Report) -> None:
        for note in report.notes:
            self.say(f"Note: {note}", "yellow")
        self.say(report.headline, "bold")
        self.say(f"{counted(report.rows, 'record')} read, {report.quarantined:,} quarantined.")
        if report.label_noise is not None:
            self.say(f"Standing label noise: about {report.label_noise:.0%}.")
