"""How the stream behaves when nothing is wrong, learned from the blocks that were trusted."""

from dataclasses import dataclass, field

import numpy as np

from driftsieve.monitor.blocks import Block
from driftsieve.monitor.signals import Baseline


@dataclass
class Habits:
    """They follow a named campaign too, so that a drift or a burst on top of it is noticed."""

    errors: Baseline = field(default_factory=Baseline)
    """Of the built-in network."""
    user_errors: Baseline = field(default_factory=Baseline)
    """Of the user's model, where there is one."""
    witness_errors: Baseline = field(default_factory=Baseline)
    contradictions: Baseline = field(default_factory=Baseline)

    def learn(self, block: Block) -> None:
        rows = len(block.labels)
        self.errors.learn(int(np.count_nonzero(block.wrong)), rows)
        self.user_errors.learn(block.user_errors, block.user_predictions)
        self.witness_errors.learn(int(np.count_nonzero(block.witness_wrong)), rows)
        self.contradictions.learn(block.contradictions, block.sure_rows)

    def take_level_of(self, blocks: list[Block]) -> None:
        """Accept the rates in these blocks as the usual ones."""
        level = Habits()
        for block in blocks:
            level.learn(block)
        for name, baseline in vars(level).items():
            if baseline.blocks:
                getattr(self, name).restart(baseline.rate, baseline.blocks)
