"""Self-tuning by the Nelder-Mead method (Veloso, Gama and Malheiro, 2018)."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

Parameters = dict[str, float]

_FIRST_STEP = 0.5


class Range(NamedTuple):
    """Whole numbers if both ends are."""

    low: float
    high: float
    is_logarithmic: bool = False

    def at(self, share: float) -> float:
        low, high = self._ends()
        value = low + share * (high - low)
        value = 10**value if self.is_logarithmic else value
        is_whole = isinstance(self.low, int) and isinstance(self.high, int)
        return round(value) if is_whole else float(f"{value:.4g}")

    def share_of(self, value: float) -> float:
        low, high = self._ends()
        value = np.log10(value) if self.is_logarithmic else value
        return float(np.clip((value - low) / ((high - low) or 1), 0, 1))

    def _ends(self) -> tuple[float, float]:
        return (np.log10(self.low), np.log10(self.high)) if self.is_logarithmic else self[:2]


def self_tune(
    loss: Callable[[Parameters], float],
    ranges: Mapping[str, Range],
    defaults: Mapping[str, float],
    trials: int,
) -> tuple[Parameters, Parameters]:
    """The defaults moved into their ranges, and the best parameters of at most `trials`.

    The search ends early once all corners of the simplex are equally good.

    >>> self_tune(lambda p: (p["width"] - 70) ** 2, {"width": Range(25, 100)}, {"width": 10}, 30)
    ({'width': 25}, {'width': 70})
    """

    def parameters(shares: NDArray[np.float64]) -> Parameters:
        pairs = zip(ranges.items(), shares.tolist(), strict=True)
        return {name: span.at(share) for (name, span), share in pairs}

    tried: dict[tuple[float, ...], float] = {}

    def loss_at(shares: NDArray[np.float64]) -> float:
        candidate = parameters(shares)
        if (values := tuple(candidate.values())) not in tried:
            tried[values] = loss(candidate)
        return tried[values]

    start = np.array([span.share_of(defaults[name]) for name, span in ranges.items()])
    if not ranges or not trials:
        return parameters(start), parameters(start)
    steps = np.diag(np.where(start > 0.5, -_FIRST_STEP, _FIRST_STEP))
    simplex = np.vstack([start, start + steps])
    minimize(
        loss_at,
        start,
        method="Nelder-Mead",
        bounds=[(0, 1)] * len(start),
        options={"initial_simplex": simplex, "maxfev": trials, "xatol": 1, "fatol": 0},
    )
    # The first of equals, so that the defaults yield only to something better.
    best = min(tried, key=tried.__getitem__)
    return parameters(start), dict(zip(ranges, best, strict=True))
