"""The Hoeffding adaptive tree in the place of a user's model."""

from dataclasses import dataclass, field, replace

import numpy as np

from driftsieve.learners.network import Floats
from driftsieve.learners.tree import HoeffdingAdaptiveTree
from driftsieve.monitor.blocks import Block
from driftsieve.monitor.intake import Rows

_TREE_BYTES = 4 << 20
"""An agent stores the whole tree at every checkpoint."""


@dataclass
class WatchedTree:
    """It predicts each record as it comes, and learns it only once it is routed as clean."""

    tree: HoeffdingAdaptiveTree = field(
        default_factory=lambda: HoeffdingAdaptiveTree(max_bytes=_TREE_BYTES)
    )

    def marked(self, rows: Rows, points: Floats) -> Rows:
        """The rows with the tree's errors."""
        wrong = self.tree.predict(points) != rows.labels
        return replace(rows, user_wrong=wrong.astype(np.float64))

    def learn(self, block: Block, clean: np.ndarray | slice) -> None:
        self.tree.learn(block.points[clean], block.labels[clean])

    def warm_up(self, rows: Rows, points: Floats) -> Rows:
        """Mark trusted rows, and learn them."""
        marked = self.marked(rows, points)
        self.tree.learn(points, rows.labels)
        return marked
