"""Notices a lasting change in the features alone, so it needs no label.

Each block of rows is summed up as shares: for each input, how often it is present, and how often
it lies below or above a few quantiles. A share has moved if several blocks in a row all lie to one
side of the earlier blocks, by more than those differed among themselves. So a stream that wanders
or has seasons is measured against its own restlessness, and no scale or distribution is assumed.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftsieve.monitor.vetting import Vetting
from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import Cells, read_cells
from driftsieve.streams.encoding import FeatureEncoder

BLOCK = 250

_VETTED_ROWS = BLOCK // 10
"""So many rows at most are encoded while stray fields take up the room for inputs."""
_LASTING_BLOCKS = 4
_LEAST_USUAL_BLOCKS = 8
_LEAST_BLOCKS_IF_SLOW = 60
"""An input that wanders needs far longer to show its range."""
_SLOW = 0.3
_MOST_USUAL_BLOCKS = 200
"""Then the usual is settled, or it would follow a slow change for ever."""
_DEVIATIONS = 3.0
_LEAST_SHIFT = 0.06
_MOST_NAMED = 5
_QUANTILES = (0.1, 0.5, 0.9)
_SHARES = 5

Table = NDArray[np.float64]


class Shift(NamedTuple):
    row: int
    """The index of the row at which it was noticed, among all the rows so far."""
    onset: int
    features: tuple[str, ...]
    size: float
    """The largest change in a share of the rows."""


@dataclass
class FeatureShift:
    """Its output depends only on the order of the rows, never on how they were batched."""

    encoder: FeatureEncoder = field(default_factory=FeatureEncoder)
    vetting: Vetting = field(default_factory=Vetting)
    rows: int = 0
    waiting: Table = field(default_factory=lambda: np.zeros((0, 0)))
    """The rows of the unfinished block."""
    cuts: Table = field(default_factory=lambda: np.zeros((len(_QUANTILES), 0)))
    has_cuts: bool = False
    slow_inputs: list[int] = field(default_factory=list)
    recent: Table = field(default_factory=lambda: np.zeros((0, _SHARES, 0)))
    """The counts of the latest blocks, which are not yet part of the usual."""
    usual_blocks: int = 0
    usual: Table = field(default_factory=lambda: np.zeros((2, _SHARES, 0)))
    """The sums of the usual blocks' counts and of their squares: whole numbers, and so exact."""

    def update(self, features: Batch) -> list[Shift]:
        cells = {name: read_cells(column) for name, column in features.columns.items()}
        shifts: list[Shift] = []
        start, length, newcomers = 0, len(features), None
        while start < length:
            stop = start
            if self.vetting.vetted is None:
                if newcomers is None:
                    found = self.encoder.newcomers(cells, length)
                    newcomers = [*np.flatnonzero(found).tolist(), length]
                stop = newcomers[bisect_left(newcomers, start)]
            if admits := stop == start:
                stop = min(start + _VETTED_ROWS - self.rows % _VETTED_ROWS, length)
            stretch = {name: each.take(slice(start, stop)) for name, each in cells.items()}
            self._append(stretch, stop - start, admits)
            if self._vet():
                newcomers = None
            shifts += self._take_whole_blocks()
            start = stop
        return shifts

    def _append(self, cells: dict[str, Cells], length: int, admits: bool) -> None:
        if admits:
            self.encoder.admit(cells, self.rows)
        values, width = self.encoder.look_up(cells, length), self.waiting.shape[1]
        if more := values.shape[1] - width:
            self.waiting = _widen(self.waiting, more, np.nan)
            self.vetting.vetted = self.vetting.vetted or (width, 0)
        self.rows, self.waiting = self.rows + length, np.concatenate([self.waiting, values])

    def _vet(self) -> bool:
        """Vet the newcomers if it is time. True if there are more inputs for good."""
        if self.vetting.vetted is None or self.rows % _VETTED_ROWS:
            return False
        (first, _), self.vetting.vetted = self.vetting.vetted, None
        values = self.waiting[-_VETTED_ROWS:]
        stays = self.vetting.vet_inputs(self.encoder, first, values, self.rows <= BLOCK)
        self.encoder.keep(stays)
        self.waiting = np.ascontiguousarray(self.waiting[:, stays])
        return bool(stays[first:].any())

    def _take_whole_blocks(self) -> Iterator[Shift]:
        values, first = self.waiting, self.rows - len(self.waiting)
        if not (whole := len(values) - len(values) % BLOCK):
            return
        if more := values.shape[1] - self.cuts.shape[1]:
            self.cuts = _widen(self.cuts, more, np.nan)
            self.recent, self.usual = (_widen(t, more, 0) for t in (self.recent, self.usual))
        self.waiting = values[whole:].copy()
        for start in range(0, whole, BLOCK):
            yield from self._take(values[start : start + BLOCK], first + start + BLOCK)

    def _take(self, block: Table, stop: int) -> Iterator[Shift]:
        present = ~np.isnan(block)
        if len(new := np.flatnonzero(np.isnan(self.cuts[0]) & present.any(axis=0))):
            self.cuts[:, new] = np.nanquantile(block[:, new], _QUANTILES, axis=0, method="lower")
        low, middle, high = self.cuts
        tests = np.stack([present, block < low, block < middle, block > middle, block > high])
        if not self.has_cuts:
            # This block fits its own quantiles better than any other will, so it is not counted.
            self.has_cuts, self.slow_inputs = True, _slow_inputs(tests)
            return
        self.recent = np.concatenate([self.recent, tests.sum(axis=1, dtype=np.uint8)[None]])
        if len(self.recent) < _LASTING_BLOCKS:
            return
        if self.usual_blocks >= _LEAST_USUAL_BLOCKS and (sizes := self._moved()).any():
            inputs = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
            names = tuple(dict.fromkeys(map(self.encoder.field_of, inputs)))[:_MOST_NAMED]
            yield Shift(stop - 1, stop - _LASTING_BLOCKS * BLOCK, names, float(sizes.max()))
            self._start_afresh()
            return
        oldest, self.recent = self.recent[0], self.recent[1:]
        if self.usual_blocks < _MOST_USUAL_BLOCKS:
            self.usual_blocks += 1
            self.usual += oldest, oldest**2

    def _moved(self) -> Table:
        """For each input, the largest lasting change in one of its shares, or 0."""
        mean, mean_square = self.usual / self.usual_blocks
        # A few blocks may agree by luck, but independent rows vary at least this much.
        variance = np.maximum(mean_square - mean**2, mean * (1 - mean / BLOCK))
        margin = np.maximum(_DEVIATIONS * np.sqrt(variance), _LEAST_SHIFT * BLOCK)
        changes = self.recent - mean
        has_moved = (changes.min(axis=0) > margin) | (changes.max(axis=0) < -margin)
        if self.usual_blocks < _LEAST_BLOCKS_IF_SLOW:
            has_moved[:, self.slow_inputs] = False
        return np.asarray((has_moved * np.abs(changes.mean(axis=0))).max(axis=0) / BLOCK)

    def _start_afresh(self) -> None:
        self.cuts[:], self.has_cuts = np.nan, False
        self.recent, self.usual[:], self.usual_blocks = self.recent[:0], 0, 0


def _slow_inputs(tests: NDArray[np.bool_]) -> list[int]:
    """Those that cross their quantiles far less often than independent rows would."""
    counts = tests.sum(axis=1)
    by_chance = (2 * counts * (BLOCK - counts)).sum(axis=0) / BLOCK
    crossings = np.diff(tests, axis=1).sum(axis=(0, 1))
    return list(np.flatnonzero(crossings < _SLOW * by_chance).tolist())


def _widen(table: Table, more: int, value: float) -> Table:
    return np.concatenate([table, np.full((*table.shape[:-1], more), value)], axis=-1)
