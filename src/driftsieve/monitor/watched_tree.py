"""The Hoeffding adaptive tree in the place of a user's model."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from driftsieve.learners.tree import HoeffdingAdaptiveTree
from driftsieve.monitor.intake import Rows

_TREE_BYTES = 4 << 20
"""An agent stores the whole tree at every checkpoint."""


@dataclass
class WatchedTree:
    """It predicts each record as it comes, and learns it only once it is routed as clean.

    It sees numbers unscaled, because a running scale would move them under its thresholds.
    """

    tree: HoeffdingAdaptiveTree = field(
        default_factory=lambda: HoeffdingAdaptiveTree(max_bytes=_TREE_BYTES)
    )
    held: list[NDArray[np.float64]] = field(default_factory=list)
    """The inputs of each block that has no route yet, oldest first."""

    def marked(self, rows: Rows, is_number: NDArray[np.bool_]) -> Rows:
        """The next block's rows, with the tree's errors."""
        points = np.where(is_number, rows.values, rows.values == 1)
        self.tree.nominal = tuple(np.flatnonzero(~is_number).tolist())
        self.held.append(points)
        wrong = self.tree.predict(points) != rows.labels
        return replace(rows, user_wrong=wrong.astype(np.float64))

    def learn_oldest(self, labels: NDArray[np.int64], clean: np.ndarray | slice) -> None:
        self.tree.learn(self.held.pop(0)[clean], labels[clean])

    def warm_up(self, rows: Rows, is_number: NDArray[np.bool_]) -> Rows:
        """Mark trusted rows, and learn them."""
        marked = self.marked(rows, is_number)
        self.learn_oldest(rows.labels, slice(None))
        return marked
