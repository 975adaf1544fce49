"""One run of the benchmark: its options, its tables and its targets."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from pipe_tables import head, line
from timing import ONE_THREAD, Cost, cost_of, rounded

AS_INSTALLED = dict.fromkeys((*ONE_THREAD, "PYTHONDONTWRITEBYTECODE"))
"""A user sets no number of threads, and an installed package has its bytecode."""


@dataclass
class Run:
    folder: Path
    quick: bool
    moa: Path | None
    data: Path | None
    bootstrap: str | None
    _targets: list[tuple[str, str, str, str]] = field(default_factory=list)

    def rows(self, usual: int) -> int:
        return usual // 20 if self.quick else usual

    def command(self, *arguments, passes: int = 1, variables=None, **options) -> Cost:
        """The cheapest of some runs of a driftsieve command."""
        command = (sys.executable, "-m", "driftsieve", *arguments)
        options |= {"cwd": self.folder, "environment": AS_INSTALLED | (variables or {})}
        return min(cost_of(*command, **options) for _ in range(1 if self.quick else passes))

    def scan(self, file, *options, label: str = "label", **keywords) -> Cost:
        """A scan that had to compile is run again, unless it was given its own cache."""
        arguments = ("scan", file, "--label", label, "--report", "report.html", *options)
        cost = self.command(*arguments, **keywords)
        is_warm = "variables" in keywords or "is compiling" not in cost.output
        return cost if is_warm else self.command(*arguments, **keywords)

    def at_most(self, what: str, figure: float, limit: float, *, needs_size: bool = False) -> None:
        self._note(what, f"at most {limit:g}", figure, figure <= limit, needs_size)

    def at_least(self, what: str, figure: float, limit: float, *, needs_size: bool = False) -> None:
        self._note(what, f"at least {limit:g}", figure, figure >= limit, needs_size)

    def conclude(self) -> bool:
        """Print the targets, and say whether all were met."""
        if self._targets:
            head("Target", "Needed", "Measured", "Met")
        for cells in self._targets:
            line(*cells)
        return all(met != "NO" for *_, met in self._targets)

    def _note(self, what: str, needed: str, figure: float, is_met: bool, needs_size: bool) -> None:
        met = "not judged" if self.quick and needs_size else "yes" if is_met else "NO"
        self._targets.append((what, needed, rounded(figure), met))


class Table:
    """Costs, and where there is a `peer` its rate divided into each row's."""

    def __init__(self, title: str, peer: str | None = None, memory: str = "Peak MB") -> None:
        self._against = [f"Times {peer}"] if peer else []
        figures = ("Rows", "CPU seconds", "Wall seconds", memory, "Rows per CPU-second")
        head(title, *figures, *self._against)

    def add(self, name: str, rows: int | None, cost: Cost, peer_rate: float | None = None) -> float:
        """Returns its rows per CPU-second."""
        rate = (rows or 0) / cost.cpu_seconds
        seconds = rounded(cost.cpu_seconds), rounded(cost.wall_seconds)
        ratio = [rounded(rate / peer_rate) if peer_rate else "" for _ in self._against]
        count, speed = (f"{rows:,}", rounded(rate)) if rows else ("", "")
        line(name, count, *seconds, f"{cost.peak_mb:,.0f}", speed, *ratio)
        return rate

    def add_peer(self, name: str, rate: float, peer_rate: float) -> None:
        """A peer that is timed without its start-up."""
        line(name, "", "", "", "", rounded(rate), rounded(rate / peer_rate))
