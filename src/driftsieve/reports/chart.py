"""The report's picture: the verdicts over the signals and every detector's alarms.

This file turns records and values into pixels, and `templates/chart.svg` draws them. A plotting
library would take longer to import than a small scan takes to run.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftsieve.monitor.alarms import RRBM_DD
from driftsieve.reports.report import Report
from driftsieve.reports.templating import fill

COLOURS = {"drift": "#1769c2", "poisoning": "#cf2e2e", "undecided": "#8a8f98"}

_WIDTH = 910
_LABEL_WIDTH = 100
_SPELT = {RRBM_DD: "RRBM-DD", "MannWhitneyU": "Mann-Whitney"}
_MOST_BANDS = 30
"""More verdicts than this would stripe the signals out of sight. They get a lane for each kind."""


class _Plot(NamedTuple):
    points: str
    ticks: list[tuple[float, float]]
    """The value and the height of each."""


def chart_svg(report: Report) -> str:
    """An inline SVG element, with every text escaped."""
    axis = _Axis(max(report.rows, 1), report.timeline.start)
    extents = {kind: [c.extent(axis.rows) for c in report.cases(kind)] for kind in COLOURS}
    is_crowded = len(report.cases("drift", "poisoning")) > _MOST_BANDS
    svg = fill(
        "chart.svg",
        report=report,
        width=_WIDTH,
        axis=axis,
        extents=extents,
        is_crowded=is_crowded,
        labels={} if is_crowded else _labels(report, axis),
        signals=report.timeline.signals(),
        colours=COLOURS,
        spelt=_SPELT,
        rrbm_dd=RRBM_DD,
    )
    return svg.decode().strip()


class _Axis(NamedTuple):
    """Records across the width. No path has more parts than there are pixels or points."""

    rows: int
    start: int = 0

    def x(self, positions: ArrayLike) -> NDArray[np.float64]:
        shown = np.maximum(np.asarray(positions) - self.start, 0)
        return np.asarray(np.round(shown * (_WIDTH / (self.rows - self.start)), 1))

    def ticks(self) -> list[int]:
        return sorted({int(tick) for tick in _round_values(self.start, self.rows, 8)})

    def marks(self, positions: ArrayLike) -> str:
        """A path of upright strokes, one unit high."""
        return "".join(f"M{x:g} 0v1" for x in np.unique(self.x(positions).round()).tolist())

    def bars(self, extents: Iterable[tuple[int, int]], least_width: int = 3) -> str:
        """A path of rectangles, one unit high."""
        edges = np.unique(self.x(list(extents)).round().reshape(-1, 2), axis=0).tolist()
        return "".join(f"M{a:g} 0H{max(b, a + least_width):g}v1H{a:g}z" for a, b in edges)

    def plot(
        self, positions: ArrayLike, values: ArrayLike, height: int, *, from_zero: bool = True
    ) -> _Plot:
        """The known values as pairs of coordinates, scaled to fill `height`."""
        is_known = np.isfinite(values)
        across, known = self.x(positions)[is_known], np.asarray(values)[is_known]
        low = 0.0 if from_zero or not len(known) else 0.95 * known.min()
        high = 1.05 * known.max(initial=0) or 1.0
        ticks = _round_values(low, high, 3.5)
        down = np.round(height * (high - np.array([*ticks, *known])) / (high - low), 1).tolist()
        pairs = zip(across.tolist(), down[len(ticks) :], strict=True)
        return _Plot(
            " ".join(f"{x:g},{y:g}" for x, y in pairs), list(zip(ticks, down, strict=False))
        )


def _round_values(low: float, high: float, most_steps: float) -> list[float]:
    least = (high - low) / most_steps
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * digit for digit in (1, 2, 4, 5, 10) if power * digit >= least)
    return [step * count for count in range(math.ceil(low / step), int(high / step) + 1)]


def _labels(report: Report, axis: _Axis) -> dict[float, str]:
    """The place and kind of each verdict that has room for its name. Attacks come first."""
    labels: dict[float, str] = {}
    for case in report.cases("poisoning") + report.cases("drift"):
        middle = min(float(axis.x(case.extent(axis.rows)).mean()), _WIDTH - _LABEL_WIDTH / 2)
        if all(abs(middle - other) > _LABEL_WIDTH for other in labels):
            labels[middle] = case.verdict.type
    return labels
