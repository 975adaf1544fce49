"""Would retraining help? A copy of the model retrains on the doubtful rows and is then tested."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from driftsieve.learners.averaged import AveragedNetwork
from driftsieve.monitor.blocks import Block

_REHEARSED_BLOCKS = 3
_AVERAGING_SHARE = 0.25


class Round(NamedTuple):
    """One block on which the challenger was tested before it learned from it."""

    start: int
    rows: int
    errors: int
    contradictions: int
    wins: int
    """Rows that it got right and the incumbent got wrong."""
    losses: int


class Contest(NamedTuple):
    """The challenger against the incumbent over several rounds."""

    rows: int
    error_rate: float
    contradiction_rate: float
    lead: float
    """The incumbent's error rate minus the challenger's."""
    z: float
    """McNemar's statistic for that lead."""


@dataclass
class Challenger:
    """Random flips raise every model's error alike, so only a real change lets it win."""

    learner: AveragedNetwork
    noise: float
    rounds: list[Round] = field(default_factory=list)

    def face(self, blocks: Sequence[Block]) -> None:
        """Be tested on the newest of `blocks`, then learn it with a few of the earlier ones."""
        block = blocks[-1]
        opinion = self.learner.average.assess(block.points, block.labels)
        both = int(np.count_nonzero(opinion.doubts * block.built_in.doubts))
        wins, losses = block.built_in.errors - both, opinion.errors - both
        counts = opinion.errors, opinion.contradictions, wins, losses
        self.rounds.append(Round(block.start, block.rows, *counts))
        stride = max(len(blocks) // (_REHEARSED_BLOCKS + 1), 1)
        # Early on it must move fast, and later it must be precise.
        share = _AVERAGING_SHARE / (1 + len(blocks) / 10)
        for lesson in reversed(blocks[::-stride][: _REHEARSED_BLOCKS + 1]):
            self.learner.learn(lesson.points, lesson.labels, share, self.noise)

    def contest(self, first_position: int) -> Contest:
        """The result of the rounds that start at `first_position` or later."""
        rounds = [round_[1:] for round_ in self.rounds if round_.start >= first_position]
        if not rounds:
            return Contest(0, 0.0, 0.0, 0.0, 0.0)
        rows, errors, contradictions, wins, losses = map(sum, zip(*rounds, strict=True))
        z = (wins - losses) / math.sqrt(max(wins + losses, 1))
        return Contest(rows, errors / rows, contradictions / rows, (wins - losses) / rows, z)
