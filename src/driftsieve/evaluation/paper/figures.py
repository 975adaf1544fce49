"""The paper's three kinds of figure."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from driftsieve.errors import printable
from driftsieve.evaluation.paper.plan import LEVELS
from driftsieve.evaluation.paper.published import BASELINES, RRBM_DD
from driftsieve.evaluation.paper.results import View
from driftsieve.evaluation.paper.statistics import Ranking
from driftsieve.reports.style import FAINT, INK

PANELS_ACROSS = 3
_STRENGTH = {"instance": "Labels flipped, %", "concept": "Adversarial concepts"}
_ENDS = {"RRBM-DD wins": "#2e8b57", "ties": "#e9c046", "loses": "#c8443c"}


def accuracy_curves(view: View, figure: Figure) -> None:
    methods, streams = view.methods, view.streams
    rows, columns = math.ceil(len(streams) / PANELS_ACROSS), min(len(streams), PANELS_ACROSS)
    for place, curves in enumerate(view.curves(methods).mean(axis=2)):
        axes = figure.add_subplot(rows, columns, place + 1)
        for index, (method, curve) in enumerate(zip(methods, curves, strict=True)):
            is_ours = method == RRBM_DD
            axes.plot(
                (0, *LEVELS[view.attack]),
                100 * curve,
                "-" if method in BASELINES or is_ours else "--",
                color=INK if is_ours else colormaps["tab10"]((index - (index > 5)) % 10),
                linewidth=2.2 if is_ours else 1.2,
                label=method,
            )
        axes.set(title=printable(streams[place]), xlabel=_STRENGTH[view.attack])
        axes.set(xticks=(0, *LEVELS[view.attack]), ylabel="" if place % columns else "Accuracy, %")
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=5, frameon=False)


def critical_difference(
    methods: Sequence[str], rankings: dict[str, Ranking], figure: Figure
) -> None:
    """Methods outside the band around RRBM-DD differ from it."""
    for place, (measure, ranking) in enumerate(rankings.items()):
        axes = figure.add_subplot(1, len(rankings), place + 1)
        ranks, reach = ranking.mean_ranks, ranking.critical_difference
        order, control = np.argsort(ranks, kind="stable"), ranks[methods.index(RRBM_DD)]
        axes.axvspan(control - reach, control + reach, color="#dbe7f5")
        axes.axvline(control, color=FAINT, linewidth=0.8)
        axes.scatter(ranks[order], range(len(order)), color=INK, zorder=3)
        axes.set_yticks(range(len(order)), [f"{methods[i]}  {ranks[i]:.2f}" for i in order])
        axes.set(xlim=(0.8, len(methods) + 0.2), ylim=(len(order) - 0.5, -0.5))
        axes.set(xticks=range(1, len(methods) + 1), xlabel=f"Mean rank by {measure}; 1 is best")
        axes.set_title(f"Friedman p = {ranking.p_value:.2g}, critical difference {reach:.2f}")


def win_tie_loss(duels: dict[str, list[int]], figure: Figure) -> None:
    axes, left = figure.add_subplot(), np.zeros(len(duels))
    for (end, colour), runs in zip(_ENDS.items(), np.array(list(duels.values())).T, strict=True):
        bars = axes.barh(range(len(duels)), runs, left=left, color=colour, label=end)
        axes.bar_label(bars, [str(count or "") for count in runs], label_type="center")
        left += runs
    axes.set_yticks(range(len(duels)), [f"against {rival}" for rival in duels])
    axes.set(xlabel="Runs", ylim=(len(duels) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=len(_ENDS), frameon=False)
