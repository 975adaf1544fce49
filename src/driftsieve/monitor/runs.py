"""Finds the stretch of rows over which a model's errors were raised."""

import math
from typing import NamedTuple

import numpy as np

from driftsieve.compiled import kernel
from driftsieve.monitor.blocks import Flags

OVER_EVIDENCE = 6.0
SEARCH_COST = 8.0
"""What it is worth in evidence to pick a run's start, end and rate after the fact."""

_QUIET_ROWS = 200
_SPOILT_SHARES = (0.01, 0.04, 0.1, 0.2, 0.35, 0.6, 0.9)
_COST_OF_AN_END = 4.0
"""A run that stops has one more free choice than one that goes on, and must earn it."""


class Run(NamedTuple):
    """The likeliest stretch of raised errors. Evidence is a log-likelihood ratio."""

    start: int
    stop: int
    error_rate: float
    evidence: float
    """For the stretch, against the usual rate."""
    over: float
    """For the usual rate in the rows after it, against the stretch going on."""

    @property
    def rows(self) -> int:
        return self.stop - self.start

    def is_over(self, now: int) -> bool:
        return now - self.stop >= _QUIET_ROWS and self.over >= OVER_EVIDENCE


def likeliest_run(wrong: Flags, first_position: int, usual_rate: float, shortest: int = 40) -> Run:
    start, stop, evidence, over = _likeliest_run(wrong, usual_rate, shortest)
    rate = int(np.count_nonzero(wrong[start:stop])) / (stop - start) if stop > start else usual_rate
    return Run(first_position + start, first_position + stop, rate, evidence, over)


@kernel
def _likeliest_run(wrong: Flags, usual_rate: float, shortest: int) -> tuple[int, int, float, float]:
    """Kadane's greatest sum of log-likelihood ratios, for each of a few raised rates."""
    best_start, best_stop, best, over = 0, 0, 0.0, 0.0
    lasting_start, lasting = 0, 0.0
    for spoilt in _SPOILT_SHARES:
        if_wrong = math.log1p(spoilt * (1 - usual_rate) / usual_rate)
        if_right = math.log1p(-spoilt)
        start, total, after, improved = 0, 0.0, 0.0, False
        for row in range(len(wrong)):
            step = if_wrong if wrong[row] else if_right
            total += step
            after += step
            if total <= 0:
                start, total = row + 1, 0.0
            elif total > best and row + 1 - start >= shortest:
                best_start, best_stop, best, after, improved = start, row + 1, total, 0.0, True
        if improved:
            over = -after
        if total > lasting and len(wrong) - start >= shortest:
            lasting_start, lasting = start, total
    if lasting > max(best - _COST_OF_AN_END, 0):
        return lasting_start, len(wrong), lasting, 0.0
    return best_start, best_stop, best, over
