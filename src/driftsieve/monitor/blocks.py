"""The mini-batch of records that the monitor judges at a time, and stretches of them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from driftsieve.learners.network import Classes, Floats, Opinion
from driftsieve.learners.witness import Testimony

BLOCK_ROWS = 100
GROUPS = 1024
"""Sources share these by hash, so a million of them take no more memory than ten."""

Flags = NDArray[np.bool_]


@dataclass
class Block:
    """`BLOCK_ROWS` records from position `start` (fewer at a file's end), and the opinions of them.

    Where records are independent there is no witness, and the built-in network plays its parts.
    """

    start: int
    points: Floats
    labels: Classes
    sources: list[str]
    """Empty without a source field."""
    built_in: Opinion
    testimony: Testimony | None
    user_errors: int
    user_predictions: int

    def __post_init__(self) -> None:
        self.rows = len(self.labels)
        self.stop = self.start + self.rows

    @cached_property
    def source_groups(self) -> Classes:
        groups = {source: zlib.crc32(source.encode()) % GROUPS for source in set(self.sources)}
        return np.fromiter(map(groups.__getitem__, self.sources), np.int64, len(self.sources))

    @property
    def steady(self) -> Opinion:
        """The best opinion that a short run cannot sway, in which bursts show."""
        return self.testimony.lagging if self.testimony else self.built_in

    @property
    def nimble(self) -> Opinion:
        """The best opinion that follows natural regimes, in which scattered poison shows."""
        return self.testimony.live if self.testimony else self.built_in


class Stretch:
    """Some blocks, seen as arrays with an entry for each row."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks
        self.start, self.stop = blocks[0].start, blocks[-1].stop

    def rows(self, start: int, stop: int | None = None) -> slice:
        """The entries for the positions from `start` to `stop`."""
        return slice(max(start - self.start, 0), None if stop is None else stop - self.start)

    @cached_property
    def wrong(self) -> Flags:
        """The built-in network's errors."""
        return np.concatenate([block.built_in.doubts for block in self.blocks]) > 0

    @cached_property
    def steady_doubts(self) -> Floats:
        return np.concatenate([block.steady.doubts for block in self.blocks])

    @cached_property
    def nimble_doubts(self) -> Floats:
        if len(self.blocks) == 1:  # As for each block under a campaign.
            return self.blocks[0].nimble.doubts
        return np.concatenate([block.nimble.doubts for block in self.blocks])

    @cached_property
    def nimble_classes(self) -> Classes:
        return np.concatenate([block.nimble.classes for block in self.blocks])

    @cached_property
    def labels(self) -> Classes:
        return np.concatenate([block.labels for block in self.blocks])

    @cached_property
    def sources(self) -> list[str]:
        return list(chain.from_iterable(block.sources for block in self.blocks))

    @cached_property
    def points(self) -> Floats:
        """With 0 for the inputs that appeared after a block."""
        width = self.blocks[-1].points.shape[1]
        parts = [block.points for block in self.blocks]
        if parts[0].shape[1] < width:
            parts = [np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts]
        return np.concatenate(parts)

    @cached_property
    def oddness(self) -> NDArray[np.float64]:
        """Each row's squared distance from the mean, in deviations."""
        return np.asarray(np.square(self.points.astype(np.float64)).sum(axis=1))


def since(blocks: Sequence[Block], position: int) -> list[Block]:
    """The blocks that hold `position` or later rows."""
    return [block for block in blocks if block.stop > position]
