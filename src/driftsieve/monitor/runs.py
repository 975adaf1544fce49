"""Finds the stretch of rows over which a model's errors were raised."""

import math
from typing import NamedTuple

from driftsieve.compiled import kernel
from driftsieve.monitor.blocks import Flags

_SPOILT_SHARES = (0.04, 0.1, 0.2, 0.35, 0.6, 0.9)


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


def likeliest_run(wrong: Flags, first_position: int, usual_rate: float) -> Run:
    start, stop, evidence, over = _likeliest_run(wrong, usual_rate)
    rate = int(wrong[start:stop].sum()) / (stop - start) if stop > start else usual_rate
    return Run(first_position + start, first_position + stop, rate, evidence, over)


@kernel
def _likeliest_run(wrong: Flags, usual_rate: float) -> tuple[int, int, float, float]:
    """Kadane's greatest sum of log-likelihood ratios, for each of a few raised rates."""
    best_start, best_stop, best, over = 0, 0, 0.0, 0.0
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
            elif total > best:
                best_start, best_stop, best, after, improved = start, row + 1, total, 0.0, True
        if improved:
            over = -after
    return best_start, best_stop, best, over
