"""The distributions of epsilon* before and after a drift, as in the thesis's Figures 9 to 13."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from driftsieve.evaluation.thesis.plan import Distances, Job
from driftsieve.evaluation.thesis.streams import DRIFT_ROW, TRAINING_ROWS
from driftsieve.reports.chart import COLOURS
from driftsieve.reports.study import Plot, Section
from driftsieve.reports.style import INK

_CLASSES = {"Upper class": 1, "Lower class": 0}
_PERIODS = {"before the drift": COLOURS["undecided"], "after": COLOURS["drift"]}
_ROWS_BEFORE = DRIFT_ROW - TRAINING_ROWS

Pair = list[NDArray[np.float64]]


def distributions_section(found: Mapping[Job, Distances]) -> Section:
    halves = next(each for job, each in found.items() if job.stream == "Two halves")
    sea = {job.noise: each for job, each in found.items() if each is not halves}
    epsilon, labels, wrong = map(np.array, (halves.epsilon, halves.labels, halves.wrong))
    zeroed, classes = np.where(wrong, 0, epsilon), {n: labels == c for n, c in _CLASSES.items()}
    correct = {"Both classes": _split(epsilon, ~wrong)}
    correct |= {name: _split(epsilon, rows & ~wrong) for name, rows in classes.items()}
    with_zeros = {name: _split(zeroed, rows) for name, rows in classes.items()}
    return Section(
        "Distributions",
        [
            "The thesis's example: the class is whether the second of two features exceeds 0.5, "
            "and after the drift 0.53. Correct rows say little. Only the upper class loses its "
            "smallest distances, and counting an error as 0 merely shows the error rate again.",
            Plot(
                "boxes",
                "By class, an error as 0 (Figure 9)",
                partial(_boxes, with_zeros),
                (11, 2.2),
            ),
            Plot("correct", "Correct rows (Figures 10 and 11)", partial(_curves, correct), (11, 3)),
            Plot("zeros", "An error as 0 (Figure 12)", partial(_curves, with_zeros), (11, 3)),
            "The errors say more. Without noise they lie at the boundary until the drift. Flipped "
            "labels lie at every distance, and then the drift shows only as a denser band.",
            Plot("errors", "Each error's epsilon* on SEA 8 to 9", partial(_errors, sea), (11, 3.6)),
        ],
    )


def _split(values: NDArray[np.float64], chosen: NDArray[np.bool_]) -> Pair:
    before = np.arange(len(values)) < _ROWS_BEFORE
    return [values[chosen & before], values[chosen & ~before]]


def _panels(figure: Figure, titles: list[str]) -> list[Axes]:
    panels = list(figure.subplots(1, len(titles), sharex=True, sharey=True))
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_xlabel("epsilon*")
    return panels


def _boxes(samples: Mapping[str, Pair], figure: Figure) -> None:
    for axes, pair in zip(_panels(figure, list(samples)), samples.values(), strict=True):
        axes.boxplot(pair, orientation="horizontal", widths=0.5, medianprops={"color": INK})
    axes.set_yticks([1, 2], list(_PERIODS))
    axes.invert_yaxis()


def _curves(samples: Mapping[str, Pair], figure: Figure) -> None:
    panels = _panels(figure, list(samples))
    for axes, pair in zip(panels, samples.values(), strict=True):
        for values, (period, colour) in zip(pair, _PERIODS.items(), strict=True):
            levels, counts = np.unique(values, return_counts=True)
            axes.ecdf(levels, counts, color=colour, label=period)
    panels[0].set_ylabel("share of rows up to here")
    panels[0].legend(frameon=False)


def _errors(by_noise: Mapping[float, Distances], figure: Figure) -> None:
    panels = _panels(figure, [f"{noise:.0%} label noise" for noise in by_noise])
    for axes, found in zip(panels, by_noise.values(), strict=True):
        rows = np.flatnonzero(found.wrong)
        axes.plot(TRAINING_ROWS + rows, np.array(found.epsilon)[rows], ".", color=INK, ms=3, mew=0)
        axes.axvline(DRIFT_ROW, color=COLOURS["drift"], linewidth=1, label="the drift")
        axes.axhline(0.015, color=COLOURS["poisoning"], linewidth=1, label="the thesis's threshold")
        axes.set_xlabel("row")
    panels[0].set_ylabel("epsilon*")
    panels[0].legend(frameon=False, loc="upper left")
