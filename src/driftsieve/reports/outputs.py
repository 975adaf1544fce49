"""The events file and the report, as `scan` and `demo` both write them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import BinaryIO

import msgspec

from driftsieve.errors import InputError
from driftsieve.monitor.events import Event
from driftsieve.reports.html import render
from driftsieve.reports.report import Report
from driftsieve.reports.terminal import Terminal
from driftsieve.streams.writers import atomic_output


@dataclass
class Audience:
    """Everyone who is told of an event: the terminal, the events file and the report."""

    terminal: Terminal
    report: Report
    _events_file: BinaryIO

    def tell(self, events: Sequence[Event]) -> None:
        self.show(events)
        self.write(events)

    def show(self, events: Sequence[Event]) -> None:
        self.terminal.show(events)
        self.report.timeline.add_events(events)

    def write(self, events: Sequence[Event]) -> None:
        self._events_file.write(msgspec.json.Encoder().encode_lines(events))


@contextmanager
def audience(
    activity: str, report: Report, events: Path, page: Path, others: Sequence[Path | None] = ()
) -> Iterator[Audience]:
    """Opens both files at once, so that a bad path fails before the work and not after it."""
    with atomic_output(events) as events_file, atomic_output(page) as page_file:
        with Terminal(activity, to_stderr=any(map(is_stdout, (events, page, *others)))) as terminal:
            yield Audience(terminal, report, events_file)
        page_file.write(render(report))
    terminal.conclude(report)
    terminal.say(f"Events: {events}")
    terminal.say(f"Report: {page}")


def is_stdout(path: Path | None) -> bool:
    return path is not None and path.exists() and os.path.samestat(path.stat(), os.fstat(1))


def check_distinct(paths: dict[str, Path | None]) -> None:
    """Refuse to write one output over another, or over the input."""
    files = {role: p for role, p in paths.items() if p and (p.is_file() or not p.exists())}
    for (role, path), (other_role, other) in combinations(files.items(), 2):
        both_exist = path.exists() and other.exists()
        if path.samefile(other) if both_exist else path.resolve() == other.resolve():
            raise InputError(f"{role} and {other_role} are the same file, {other}")
