"""What a run found, as the HTML report and the terminal tell it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from driftsieve.monitor.panel import names_for
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.reports.phrases import counted
from driftsieve.reports.timeline import Case, Timeline

_JUDGED_ROWS_NEEDED = 1000
"""Fewer than these after the warm-up are too few for a verdict on a campaign."""


class Injection(NamedTuple):
    """Ground truth that the demo shows beside the verdicts. No monitor sees it."""

    name: str
    first: int
    last: int


@dataclass
class Report:
    subject: str
    """The file or topic."""
    warm_up: int
    with_epsilon: bool = True
    timeline: Timeline = field(default_factory=Timeline)
    rows: int = 0
    quarantined: int = 0
    notes: list[str] = field(default_factory=list)
    injections: Sequence[Injection] = ()
    watched_model: str = "the watched model"
    epsilon_network: str = "the built-in network"

    @classmethod
    def under(cls, settings: MonitorSettings, subject: str) -> "Report":
        """An empty report on a monitor with these settings."""
        timeline = Timeline(
            names_for("errors", settings.error_detectors),
            names_for("epsilon", settings.epsilon_detectors),
        )
        report = cls(subject, settings.warm_up, settings.epsilon_sample > 0, timeline)
        if settings.learner == "tree":
            report.watched_model = "the adaptive tree"
        if settings.epsilon_of == "user":
            report.epsilon_network = "your network"
        return report

    def cases(self, *kinds: str) -> list[Case]:
        return [case for case in self.timeline.cases if case.verdict.type in kinds]

    @property
    def label_noise(self) -> float | None:
        """The lower quartile of the estimates, which campaigns and their wake do not move."""
        *_, estimates = self.timeline.signals()
        return float(np.quantile(estimates, 0.25)) if len(estimates) else None

    @property
    def headline(self) -> str:
        drifts, attacks = len(self.cases("drift")), len(self.cases("poisoning"))
        found = [counted(drifts, "drift")] * bool(drifts)
        found += [counted(attacks, "poisoning attack")] * bool(attacks)
        if found:
            return f"Found {' and '.join(found)}."
        if self.rows < self.warm_up + _JUDGED_ROWS_NEEDED:
            return (
                f"Too short to judge: {counted(self.rows, 'record')}, where the warm-up takes "
                f"{self.warm_up:,} and a verdict up to {_JUDGED_ROWS_NEEDED:,} more."
            )
        if undecided := len(self.cases("undecided")):
            return (
                f"Found no drift and no poisoning; {counted(undecided, 'change')} left undecided."
            )
        return "Found no drift and no poisoning."
