"""The mini-batch of records that the monitor judges at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from driftsieve.learners.network import Classes, Floats

BLOCK_ROWS = 100

Flags = NDArray[np.bool_]


@dataclass
class Block:
    """`BLOCK_ROWS` records from position `start` (fewer at a file's end), and who erred on them."""

    start: int
    points: Floats
    labels: Classes
    sources: list[str]
    """Empty without a source field."""
    wrong: Flags
    """The errors of the built-in network's published version."""
    witness_wrong: Flags
    contradictions: int
    user_errors: int
    user_predictions: int
    """The rows that carry a prediction of the user's model, of which `user_errors` are wrong."""

    @property
    def stop(self) -> int:
        return self.start + len(self.labels)

    @property
    def sure_rows(self) -> int:
        """The rows among which the witness's errors count as contradictions."""
        return (len(self.labels) + 1) // 2


def since(blocks: Sequence[Block], position: int) -> list[Block]:
    """The blocks that hold `position` or later rows."""
    return [block for block in blocks if block.stop > position]


def stack_points(blocks: Sequence[Block]) -> Floats:
    """The points of all blocks, with 0 for inputs that appeared after a block."""
    points = np.zeros((blocks[-1].stop - blocks[0].start, blocks[-1].points.shape[1]), np.float32)
    for block in blocks:
        rows, width = block.points.shape
        start = block.start - blocks[0].start
        points[start : start + rows, :width] = block.points
    return points
