"""The deterministic sample of the built-in network's errors that goes to the verifier."""

from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from driftsieve.monitor.blocks import BLOCK_ROWS, Block
from driftsieve.monitor.built_in import Version
from driftsieve.monitor.output import Misclassified


@dataclass
class ErrorSample:
    """The first errors of each block, up to that block's share of `per_thousand`."""

    per_thousand: int
    _picks: list[tuple[Version, np.ndarray, np.ndarray]] = field(default_factory=list)

    def add(self, block: Block, version: Version) -> None:
        before = block.start * self.per_thousand // 1000
        quota = (block.start + BLOCK_ROWS) * self.per_thousand // 1000 - before
        if quota and len(rows := block.built_in.doubts.nonzero()[0][:quota]):
            points = block.points[rows, : version.network.inputs]
            self._picks.append((version, block.start + rows, points))

    def by_version(self) -> list[Misclassified]:
        groups = []
        for _, picks in groupby(self._picks, key=lambda pick: pick[0].number):
            (version, *_), positions, points = zip(*picks, strict=True)
            scaled = version.to_unit_scale(np.concatenate(points))
            groups.append(Misclassified(version.on_unit_scale(), np.concatenate(positions), scaled))
        return groups
