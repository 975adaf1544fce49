"""A test on epsilon* values that label noise does not blind."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import step_kernel
from driftsieve.detectors.base import LARGEST_WINDOW, Indices, Records, ScalarDetector, Values
from driftsieve.detectors.parameters import number, whole
from driftsieve.detectors.state import Arrays, record
from driftsieve.detectors.stepping import Step

_STATE = record(count=np.int64, drift=np.bool_)
# Bin 0 holds the zeros. The others end at these distances, and the last has no end.
_EDGES = np.append(0.0, 0.002 * np.sqrt(2) ** np.arange(16))
_BINS = len(_EDGES) + 1
_SHORTEST_STRETCH = 4
# Shorter stretches get more independent looks at the stream, and pay for them.
_FULL_STRETCH = 512
# A drift seldom fills only the far bands, so they must show more.
_FAR_HANDICAP = 2.0


class Crowding(ScalarDetector):
    """Alarms when the errors crowd into a band of distances from the decision boundary.

    Flipped labels lie as far from the boundary as any row does, so under label noise one large
    epsilon* means nothing. But they fill every band at a steady rate, whereas a drift adds errors
    between the old border and the new. For each band (above 0 and up to an edge, or beyond an
    edge) and each stretch of the newest 4, 8, 16, ... values, the band's share of the stretch is
    set against its share of the older values, of which it keeps up to `window_size` in all. A rise
    whose log-likelihood ratio passes `threshold`, plus a handicap for a short stretch or a far
    band, is an alarm, after which it starts afresh.

    The stream may hold the errors alone, or also a 0 for each correct row, which is quicker. The
    edges suit distances between 0.001 and 0.4. Noise that sets in or grows is a change too.

    >>> rng = np.random.default_rng(0)
    >>> flips, drift = rng.uniform(0, 0.4, 1200), rng.uniform(0, 0.05, 1200)
    >>> is_drift = (np.arange(1200) >= 1000) & (rng.random(1200) < 0.4)
    >>> Crowding().update_many(np.where(is_drift, drift, flips)).tolist()
    [1022]
    """

    def __init__(self, threshold: float = 9.0, window_size: int = 8192) -> None:
        self.threshold = number("threshold", threshold, 0)
        self.window_size = whole("window_size", window_size, 2 * _SHORTEST_STRETCH, LARGEST_WINDOW)
        doublings = (self.window_size // (2 * _SHORTEST_STRETCH)).bit_length()
        self._lengths = np.append(_SHORTEST_STRETCH << np.arange(doublings), self.window_size)
        self._state = np.zeros(1, _STATE)
        self._bins = np.zeros(self.window_size, np.uint8)
        self._tallies = np.zeros((len(self._lengths), _BINS), np.int64)

    def _arrays(self) -> Arrays:
        return {"state": self._state, "bins": self._bins, "tallies": self._tallies}

    def _is_consistent(self) -> bool:
        return bool(self._bins.max() < _BINS and self._state["count"][0] >= 0)

    def _kernel(self) -> Step:
        limits = self.threshold + np.log(np.maximum(_FULL_STRETCH / self._lengths, 1))
        return partial(_step, self._state, self._bins, self._tallies, self._lengths, limits)


@step_kernel
def _fit(hits: int, total: int) -> float:
    """The log-likelihood of `hits` in `total` at their own rate."""
    if hits <= 0 or hits >= total:
        return 0.0
    return hits * math.log(hits / total) + (total - hits) * math.log(1 - hits / total)


@step_kernel
def _has_risen(new_hits: int, new: int, hits: int, total: int, threshold: float) -> bool:
    """Whether the newest `new` of `total` values hold too many of a band's `hits`."""
    excess = float(new_hits * total - hits * new)
    # Pearson's statistic is never below the log-likelihood ratio, and needs no logarithm.
    spread = float(hits * (total - hits)) * (new * (total - new))
    if excess <= 0 or excess * excess * total <= threshold * spread:
        return False
    return _fit(new_hits, new) + _fit(hits - new_hits, total - new) - _fit(hits, total) > threshold


@step_kernel
def _is_crowded(tallies: Indices, lengths: Indices, total: int, place: int, limits: Values) -> bool:
    """Tests the bands that hold the bin `place`, since no other's share has just risen."""
    for stretch in range(len(lengths) - 1):
        if lengths[stretch] >= total:
            break
        for first, stop, step in ((1, _BINS, 1), (_BINS - 1, 0, -1)):
            new_hits = hits = 0
            limit = limits[stretch] + _FAR_HANDICAP * (step < 0)
            for last in range(first, stop, step):
                new_hits += tallies[stretch, last]
                hits += tallies[-1, last]
                holds_place = (last - place) * step >= 0
                if holds_place and _has_risen(new_hits, lengths[stretch], hits, total, limit):
                    return True
    return False


@step_kernel
def _step(
    states: Records,
    bins: NDArray[np.uint8],
    tallies: Indices,
    lengths: Indices,
    limits: Values,
    value: float,
) -> None:
    """`bins` is a ring of the window's values, and `tallies` counts its newest `lengths`."""
    state = states[0]
    if state.drift:
        state.count = 0
        for stretch in range(len(lengths)):
            for place in range(_BINS):
                tallies[stretch, place] = 0
        state.drift = False
    if not math.isfinite(value):
        return
    place = 0
    while place < len(_EDGES) and value > _EDGES[place]:
        place += 1
    slot = state.count % len(bins)
    for stretch in range(len(lengths)):
        tallies[stretch, place] += 1
        if state.count >= lengths[stretch]:
            tallies[stretch, bins[slot - lengths[stretch]]] -= 1
    bins[slot] = place
    state.count += 1
    if place:
        state.drift = _is_crowded(tallies, lengths, min(state.count, len(bins)), place, limits)
