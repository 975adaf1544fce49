"""Rates that are watched for a rise, against a baseline that follows the stream's own habits.

This runs several times for every block, and `min` or `max` costs as much as ten comparisons.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from driftsieve.compiled import kernel
from driftsieve.learners.network import Classes
from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.streams.classes import count_classes

LARGEST_STEP = 2.0
"""The most evidence of a campaign that one block can give, so that no burst adds up to one."""

_RATE_MEMORY = 30
_BLOCKS_TO_WANDER_FROM = 4
_FALLING_MEMORY = 10
_DISPERSION_MEMORY = 100
_WILD = 20
_LEAST_RATE = 0.002
_GREATEST_RATE = 0.97


def log_likelihood_ratio(hits: float, trials: float, rate: float, alternative: float) -> float:
    """How much better `alternative` than `rate` explains `hits` in `trials` coin tosses."""
    return hits * math.log(alternative / rate) + (trials - hits) * math.log(
        (1 - alternative) / (1 - rate)
    )


@kernel
def guessing_error(labels: Classes) -> float:
    """The error rate of guessing each class as often as it occurs."""
    counts, agreeing_pairs = np.zeros(count_classes(labels), np.int64), 0
    for label in labels:
        agreeing_pairs += 2 * counts[label] + 1
        counts[label] += 1
    return 1 - agreeing_pairs / len(labels) ** 2


@dataclass
class Wander:
    """How much more a smoothed rate varies than it would for coin tosses."""

    smoothing: float
    residual: float = 0.0
    spread: float = 1.0
    blocks: int = 3

    def learn(self, residual: float) -> None:
        smoothing, spread = self.smoothing, self.spread
        self.residual = smoothed = self.residual + smoothing * (residual - self.residual)
        # Only excursions upwards count: a model that is still learning is not erratic.
        excursion = 2 * smoothed**2 * (2 - smoothing) / smoothing if smoothed > 0 else 0.0
        if excursion > _WILD:
            excursion = min(excursion, _WILD * max(spread, 1))
        self.blocks += self.blocks < _DISPERSION_MEMORY
        self.spread += (excursion - spread) / self.blocks


@dataclass
class Baseline:
    """A rate over trusted blocks, and how far more it wanders than coin tosses would."""

    rate: float = 0.0
    blocks: int = 0
    wander: Wander = field(default_factory=lambda: Wander(smoothing=0.3))

    @property
    def dispersion(self) -> float:
        """About 1 for independent errors, and 10 or more where they come in runs."""
        return self.wander.spread if self.wander.spread > 1 else 1.0

    @property
    def ceiling(self) -> float:
        """The rate plus its standard error, which is large while it rests on few blocks."""
        rate, trials = _bounded(self.rate), (self.blocks or 1) * BLOCK_ROWS
        return _bounded(rate + math.sqrt(self.dispersion * rate * (1 - rate) / trials))

    def learn(self, hits: int, trials: int) -> None:
        if not trials:
            return
        if self.blocks >= _BLOCKS_TO_WANDER_FROM:
            rate = _bounded(self.rate)
            residual = (hits - trials * rate) / math.sqrt(trials * rate * (1 - rate) + 1)
            self.wander.learn(residual)
            if self.wander.residual < -1 and self.wander.residual < -math.sqrt(self.dispersion):
                # A rate that is clearly falling must not hide the next rise behind its past.
                self.blocks = min(self.blocks, _FALLING_MEMORY)
        self.blocks = self.blocks + 1 if self.blocks < _RATE_MEMORY else _RATE_MEMORY
        self.rate += (hits / trials - self.rate) / self.blocks

    def excess(self, hits: int, trials: int) -> float:
        """The evidence that these trials had a higher rate than usual, whichever rate that is."""
        rate, usual = min(hits / trials, 1 - 1e-9), self.ceiling
        if rate <= usual:
            return 0.0
        return log_likelihood_ratio(hits, trials, usual, rate) / self.dispersion

    def restart(self, rate: float, blocks: int) -> None:
        """Take a new level that was measured over `blocks`, and keep the stream's habits."""
        self.rate, self.blocks, self.wander.residual = rate, blocks, 0.0


def _bounded(rate: float) -> float:
    return _LEAST_RATE if rate < _LEAST_RATE else _GREATEST_RATE if rate > _GREATEST_RATE else rate


@dataclass
class Cusum:
    """Page's cumulative sum: the evidence that has built up since it was last zero."""

    evidence: float = 0.0
    since: int = 0

    def add(self, step: float, stop: int) -> None:
        """Add the evidence of the block that ends before `stop`."""
        self.evidence += step
        if self.evidence <= 0:
            self.evidence, self.since = 0.0, stop

    def clear(self, position: int) -> None:
        self.evidence, self.since = 0.0, position


def rise_evidence(baseline: Baseline, hits: int, trials: int, spoilt: float) -> float:
    """The evidence that a share `spoilt` of the rows that used to be right have gone wrong."""
    rate = baseline.ceiling
    alternative = rate + spoilt * (1 - rate)
    return log_likelihood_ratio(hits, trials, rate, alternative) / baseline.dispersion
