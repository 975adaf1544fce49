"""The page on a running monitor: its incidents, its partitions, and one of them in full."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from driftsieve.monitor.incidents import Incident
from driftsieve.reports.html import render
from driftsieve.reports.moments import moment
from driftsieve.reports.phrases import counted
from driftsieve.reports.report import Report

MOST_INCIDENTS = 200

_MOST_LIVES = 256
_MOST_RELEASES = 100
_STRIP_POINTS = 120
_STRIP_WIDTH, _STRIP_HEIGHT = 360, 26


@dataclass
class Life:
    """A partition between two resets, as far as it lies in the period."""

    partition: int
    era: int
    report: Report
    verdicts: Counter[str] = field(default_factory=Counter)
    """All of them. The report may keep fewer."""

    @property
    def records(self) -> int:
        return self.report.rows - self.report.timeline.start

    @property
    def weight(self) -> tuple[int, ...]:
        """Which are most worth showing."""
        told = self.verdicts["poisoning"], self.verdicts["drift"], self.report.quarantined
        return self.records > 0, *told, self.era, -self.partition


class Told(NamedTuple):
    incident: Incident
    has_paged: bool
    released: int


class Released(NamedTuple):
    time: int
    by: str
    of: str
    rows: int
    state: str
    reason: str


@dataclass
class Overview:
    monitor: str
    since: int | None
    until: int
    lives: list[Life] = field(default_factory=list)
    detail: Life | None = None
    incidents: list[Told] = field(default_factory=list)
    """Up to `MOST_INCIDENTS`."""
    incident_counts: Counter[str] = field(default_factory=Counter)
    """All of them, by type, and those that are `open`."""
    releases: list[Released] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def headline(self) -> str:
        counts = self.incident_counts
        found = [counted(counts["drift"], "drift")] * bool(counts["drift"])
        found += [counted(counts["poisoning"], "poisoning incident")] * bool(counts["poisoning"])
        if found:
            still = f"; {counts['open']:,} still open" if counts["open"] else ""
            return f"Found {' and '.join(found)}{still}."
        if any(life.verdicts["drift"] or life.verdicts["poisoning"] for life in self.lives):
            return "Found verdicts, but no incident in this period."
        if not self.records:
            return "No records were judged in this period."
        return "Found no drift and no poisoning."

    @property
    def records(self) -> int:
        return sum(life.records for life in self.lives)

    @property
    def totals(self) -> str:
        partitions = counted(len({life.partition for life in self.lives}), "partition")
        quarantined = sum(life.report.quarantined for life in self.lives)
        released = sum(release.rows for release in self.releases)
        return (
            f"{counted(self.records, 'record')} judged on {partitions}, "
            f"{quarantined:,} quarantined, {released:,} released."
        )


class _Strip(NamedTuple):
    """A life's error rate over its verdicts, in pixels."""

    points: str
    bands: dict[str, str]
    error_rate: float | None


def render_overview(overview: Overview) -> bytes:
    lives = sorted(overview.lives, key=lambda life: life.weight, reverse=True)[:_MOST_LIVES]
    lives.sort(key=lambda life: (life.partition, life.era))
    curves = [_curve(life.report) for life in lives]
    # One scale for all, so that the partitions can be compared.
    top = max((float(curve[1].max(initial=0)) for curve in curves), default=0) or 1.0
    return render(
        overview.detail.report if overview.detail else Report("", 0),
        "deployment.html",
        overview=overview,
        lives=[(life, _strip(life.report, c, top)) for life, c in zip(lives, curves, strict=True)],
        top=top,
        strip_size=(_STRIP_WIDTH, _STRIP_HEIGHT),
        releases=overview.releases[-_MOST_RELEASES:],
        moment=moment,
        events_are_in="topic",
    )


def _curve(report: Report) -> np.ndarray:
    signals = report.timeline.signals()[:2]
    known = signals[:, np.isfinite(signals[1])]
    parts = np.array_split(known, max(min(known.shape[1], _STRIP_POINTS), 1), axis=1)
    return np.array([part.mean(axis=1) for part in parts if part.size]).reshape(-1, 2).T


def _strip(report: Report, curve: np.ndarray, top: float) -> _Strip:
    start, rows = report.timeline.start, report.rows

    def x(position: float) -> int:
        return round(_STRIP_WIDTH * min(max(position - start, 0) / max(rows - start, 1), 1))

    def band(kind: str) -> str:
        extents = (case.extent(rows) for case in report.cases(kind))
        edges = sorted({(x(first), x(last)) for first, last in extents})
        merged: list[list[int]] = []
        for left, right in edges:
            if merged and left <= merged[-1][1]:
                merged[-1][1] = max(merged[-1][1], right)
            else:
                merged.append([left, max(right, left + 2)])
        return "".join(f"M{left} 0H{right}v{_STRIP_HEIGHT}H{left}z" for left, right in merged)

    room = _STRIP_HEIGHT - 2
    points = (f"{x(at)},{1 + room * (1 - rate / top):.1f}" for at, rate in curve.T.tolist())
    error_rate = float(curve[1].mean()) if curve.size else None
    return _Strip(" ".join(points), {k: band(k) for k in ("drift", "poisoning")}, error_rate)
