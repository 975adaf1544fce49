"""The paper's measure of robustness, and its tests between methods.

Demsar, "Statistical Comparisons of Classifiers over Multiple Data Sets", 2006.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

ALPHA = 0.05


def relative_loss(
    clean: float, attacked: ArrayLike, weights: Sequence[float] | None = None
) -> float:
    """RLR: the weighted mean over attack levels of the share of the clean accuracy that is lost.

    Eq. 44 divides once more by the number of levels, which a mean has done already.

    >>> round(relative_loss(0.8, [0.8, 0.4], weights=[1, 3]), 3)
    0.375
    """
    if not clean:
        return 0.0
    return float(np.average(1 - np.asarray(attacked) / clean, weights=weights))


class Ranking(NamedTuple):
    """Methods ranked on each of several streams, with 1 for the best."""

    mean_ranks: NDArray[np.float64]
    statistic: float
    """Friedman's chi-squared, corrected for ties."""
    p_value: float
    critical_difference: float
    """Bonferroni-Dunn: a method differs from the control if their mean ranks do by this much."""


def mean_ranks(scores: ArrayLike) -> NDArray[np.float64]:
    """Of the columns of a table with a row for each stream, in which higher is better."""
    return np.asarray(stats.rankdata(-np.asarray(scores, float), axis=1).mean(axis=0))


def rank(scores: ArrayLike) -> Ranking:
    """Test a table of streams by at least three methods."""
    table = np.asarray(scores, float)
    streams, methods = table.shape
    is_all_ties = (table == table[:, :1]).all()
    statistic, p_value = (0.0, 1.0) if is_all_ties else stats.friedmanchisquare(*table.T)
    spread = math.sqrt(methods * (methods + 1) / (6 * streams))
    difference = stats.norm.isf(ALPHA / 2 / (methods - 1)) * spread
    return Ranking(mean_ranks(table), float(statistic), float(p_value), float(difference))


def duel(first: ArrayLike, second: ArrayLike) -> int:
    """1 if `first` is significantly higher, -1 if lower, else 0, by an F test on paired values."""
    gaps = np.subtract(first, second)
    gaps = gaps[np.isfinite(gaps)]
    if len(gaps) < 2:
        return 0
    critical = stats.f.isf(ALPHA, 1, len(gaps) - 1)
    return int(np.sign(gaps.mean())) * bool(
        len(gaps) * gaps.mean() ** 2 > critical * gaps.var(ddof=1)
    )
