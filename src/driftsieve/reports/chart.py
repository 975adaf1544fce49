"""The report's picture: the verdicts over the signals and every detector's alarms."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from driftsieve.monitor.alarms import RRBM_DD
from driftsieve.reports.report import Report
from driftsieve.reports.style import FAINT, INK, PLOT_STYLE, svg_element

COLOURS = {"drift": "#1769c2", "poisoning": "#cf2e2e", "undecided": "#8a8f98"}

_ALARM = "#b26a00"
_WIDTH_INCHES = 11.0
_LEFT, _RIGHT = 0.105, 0.965
_ADVICE = {"drift": "retrain", "poisoning": "do not retrain"}
_SPELT = {RRBM_DD: "RRBM-DD", "MannWhitneyU": "Mann-Whitney"}
_LABEL_SHARE = 0.11
"""How much of the axis a verdict's label takes."""


def chart_svg(report: Report) -> str:
    """An inline SVG element. It holds no text that came from the data."""
    with rc_context(PLOT_STYLE):  # type: ignore[arg-type]
        page = _Page(report)
        timeline = report.timeline
        positions, error_rate, reconstruction, _ = timeline.signals()
        if report.injections:
            page.injections(page.panel(0.42, "What the demo really did (hidden from the monitor)"))
        page.verdicts(page.panel(0.75, "What driftsieve said"))
        title = "What classic detectors said: the same alarm, whatever the cause"
        page.alarms(timeline.on_errors, timeline.alarms, title)

        axes = page.panel(1.1, f"Error rate of {report.watched_model}")
        axes.plot(positions, error_rate, color=INK, linewidth=1)
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.set_ylim(bottom=0)

        axes = page.panel(0.9, "Reconstruction error: how unfamiliar the records look")
        axes.plot(positions, reconstruction, color=INK, linewidth=1)
        page.alarms([RRBM_DD], timeline.alarms)
        if report.with_epsilon:
            title = (
                f"Epsilon*: how far each error of {report.epsilon_network} lies from its boundary"
            )
            axes = page.panel(1.0, title)
            axes.plot(*report.timeline.epsilon.T, ".", color=INK, markersize=4.5, alpha=0.5, mew=0)
            axes.set_ylim(bottom=0)
            if changes := timeline.network_changes:
                across = axes.get_xaxis_transform()
                axes.vlines(changes, 0, 1, FAINT, label="another version", lw=1, transform=across)
                axes.legend(loc="lower right", bbox_to_anchor=(1, 0.95), frameon=False)
            page.alarms(timeline.on_epsilon, timeline.epsilon_alarms)
        return page.svg()


class _Page:
    """Panels stacked over one axis of positions. Sizes are in inches."""

    def __init__(self, report: Report) -> None:
        self._report, self._rows = report, max(report.rows, 1)
        self._figure = Figure()
        self._panels: list[tuple[Axes, float, float]] = []
        self._height = 0.0

    def panel(self, height: float, title: str | None = None) -> Axes:
        axes = self._figure.add_axes((0, 0, 1, 1))
        self._height += height + (0.4 if title else 0.06)
        self._panels.append((axes, self._height, height))
        if title:
            axes.set_title(title, loc="left", fontsize=11, fontweight="bold", pad=5, y=1)
        axes.set_xlim(0, self._rows)
        axes.set_xticks([])
        axes.locator_params(axis="y", nbins=3)
        axes.axvspan(0, self._report.warm_up, color="#f1f2f4", linewidth=0)
        for kind in ("drift", "poisoning"):
            self._bands(axes, kind, 0, 1, alpha=0.11)
        return axes

    def injections(self, axes: Axes) -> None:
        _as_lanes(axes, [])
        for name, first, last in self._report.injections:
            axes.broken_barh([self._bar(first, last)], (0.08, 0.26), color=INK, linewidth=0)
            axes.text((first + last) / 2, 0.66, name, ha="center", va="center")

    def verdicts(self, axes: Axes) -> None:
        _as_lanes(axes, [])
        for kind in reversed(COLOURS):
            self._bands(axes, kind, 0.05, 0.22, alpha=1)
        room = _LABEL_SHARE * self._rows
        if self._report.warm_up > room / 2:
            middle = min(self._report.warm_up, self._rows) / 2
            axes.text(middle, 0.5, "warm-up", ha="center", va="center", color=FAINT, size=9)
        labelled: list[float] = []
        for case in self._report.cases("poisoning") + self._report.cases("drift"):
            middle = min(sum(case.extent(self._rows)) / 2, self._rows - room / 2)
            if all(abs(middle - other) > room for other in labelled):
                labelled.append(middle)
                kind = case.verdict.type
                write = partial(axes.text, middle, ha="center", va="center", color=COLOURS[kind])
                write(0.76, kind.upper(), weight="bold", size=11)
                write(0.48, _ADVICE[kind], weight="bold")

    def alarms(
        self, detectors: Sequence[str], fired: Mapping[str, Sequence[int]], title: str | None = None
    ) -> None:
        if not detectors:
            return
        axes = self.panel(0.22 * len(detectors), title)
        _as_lanes(axes, [_SPELT.get(name, name) for name in reversed(detectors)])
        pixel = self._rows / 2000
        for lane, name in enumerate(reversed(detectors)):
            positions = np.unique(np.array(fired[name]) // pixel) * pixel
            height = np.full(len(positions), lane + 0.5)
            axes.plot(positions, height, "|", color=_ALARM, markersize=10, markeredgewidth=2)

    def svg(self) -> str:
        total = self._height + 0.5
        self._figure.set_size_inches(_WIDTH_INCHES, total)
        for axes, bottom, height in self._panels:
            axes.set_position((_LEFT, 1 - bottom / total, _RIGHT - _LEFT, height / total))
        last = self._panels[-1][0]
        last.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 4, 5, 10], integer=True))
        last.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        last.set_xlabel("record", color=FAINT)
        return svg_element(self._figure)

    def _bands(self, axes: Axes, kind: str, bottom: float, height: float, alpha: float) -> None:
        bars = [self._bar(*case.extent(self._rows)) for case in self._report.cases(kind)]
        if bars:
            axes.broken_barh(
                bars,
                (bottom, height),
                transform=axes.get_xaxis_transform(),
                color=COLOURS[kind],
                alpha=alpha,
                linewidth=0,
            )

    def _bar(self, first: int, last: int) -> tuple[float, float]:
        return first, max(last - first, self._rows / 300)


def _as_lanes(axes: Axes, names: list[str]) -> None:
    axes.set_ylim(0, max(len(names), 1))
    axes.set_yticks(np.arange(len(names)) + 0.5, names)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
