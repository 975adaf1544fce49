"""What `driftsieve.scan` returns, and how it shows in a notebook."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from driftsieve.errors import printable
from driftsieve.monitor.events import VERDICTS, Event
from driftsieve.reports.html import render
from driftsieve.reports.outputs import check_distinct
from driftsieve.reports.phrases import counted
from driftsieve.reports.report import Report
from driftsieve.streams.writers import atomic_output

_SHOWN_VERDICTS = 10
_FRAME_PIXELS = 900


@dataclass(frozen=True, eq=False, repr=False)
class ScanResult:
    """The events of a scan, and a route for each row. Its arrays are as long as the input."""

    events: list[Event]
    clean: NDArray[np.bool_]
    """The rows to train on. A row with no label is neither clean nor quarantined."""
    quarantined: NDArray[np.bool_]
    event_ids: NDArray[np.object_]
    """The id of the verdict that holds each quarantined row, and None for the others."""
    epsilon: NDArray[np.float64]
    """The epsilon* of each sampled error, and NaN for the other rows."""
    _report: Report
    _input: Path | None

    @property
    def verdicts(self) -> list[Event]:
        """The events of the types `drift`, `poisoning` and `undecided`."""
        return [event for event in self.events if event.type in VERDICTS]

    @property
    def headline(self) -> str:
        return self._report.headline

    @property
    def notes(self) -> list[str]:
        """What was skipped, and whatever looks like a mistake in the settings."""
        return list(self._report.notes)

    def row_of(self, position: int) -> int:
        """The row of the input at an event's `position` or `onset`, which skip unlabelled rows."""
        return int(self._routed_rows[position])

    def save_report(self, path: str | PathLike[str]) -> None:
        """Write the HTML report, which is one file with no scripts."""
        path = Path(path).expanduser()
        check_distinct({"the input": self._input, "the report": path})
        with atomic_output(path) as file:
            file.write(self._page)

    def __repr__(self) -> str:
        report, verdicts = self._report, self.verdicts
        lines = [
            self.headline,
            f"{counted(report.rows, 'record')} read, {report.quarantined:,} quarantined.",
        ]
        for event in verdicts[:_SHOWN_VERDICTS]:
            kind = f"{event.type} ({event.attack})" if event.attack else event.type
            lines.append(f"{event.position:>9,}  {kind:<20}  {event.summary}")
        if len(verdicts) > _SHOWN_VERDICTS:
            lines.append(f"And {len(verdicts) - _SHOWN_VERDICTS:,} more, in .verdicts")
        return "\n".join(map(printable, lines + [f"Note: {note}" for note in self.notes]))

    def _repr_html_(self) -> str:
        # The frame keeps the notebook's styles and the report's apart, and runs no script. With
        # an origin of its own it would load late, and be blank in a headless export. A viewer
        # that strips frames, as an untrusted notebook does, still shows the headline.
        return (
            f"<details open><summary>driftsieve: {escape(self.headline)}</summary>"
            '<iframe sandbox="allow-same-origin" title="driftsieve report" '
            f'srcdoc="{escape(self._page.decode())}" '
            f'style="width:100%;height:{_FRAME_PIXELS}px;box-sizing:border-box;resize:vertical;'
            'border:1px solid #dfe2e7;background:#fff"></iframe></details>'
        )

    @cached_property
    def _page(self) -> bytes:
        return render(self._report)

    @cached_property
    def _routed_rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.clean | self.quarantined)
