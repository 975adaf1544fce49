"""The deterministic sample of a network's errors that goes to the verifier."""

from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from driftsieve.monitor.blocks import BLOCK_ROWS, Block
from driftsieve.monitor.built_in import Version
from driftsieve.monitor.intake import Rows
from driftsieve.monitor.output import Misclassified, UserErrors
from driftsieve.streams.encoding import FeatureEncoder


@dataclass
class ErrorSample:
    """The first errors of each block, up to that block's share of `per_thousand`."""

    per_thousand: int
    _picks: list[tuple[Version, np.ndarray, np.ndarray]] = field(default_factory=list)
    _user_picks: list[tuple[str, str, int, np.ndarray]] = field(default_factory=list)

    def add(self, block: Block, version: Version) -> None:
        quota = self._quota(block.start)
        if quota and len(rows := block.built_in.doubts.nonzero()[0][:quota]):
            points = block.points[rows, : version.network.inputs]
            self._picks.append((version, block.start + rows, points))

    def add_users(self, rows: Rows) -> None:
        """Sample the errors of the user's model, of the version that is watched."""
        claims = [each for each in rows.claims if rows.user_wrong[each.position - rows.start] == 1]
        for position, version, predicted in claims[: self._quota(rows.start)]:
            values = rows.values[position - rows.start].copy()
            self._user_picks.append((version, predicted, position, values))

    def by_version(self) -> list[Misclassified]:
        groups = []
        for _, picks in groupby(self._picks, key=lambda pick: pick[0].number):
            (version, *_), positions, points = zip(*picks, strict=True)
            scaled = version.to_unit_scale(np.concatenate(points))
            groups.append(Misclassified(version.on_unit_scale(), np.concatenate(positions), scaled))
        return groups

    def by_user_version(self, features: FeatureEncoder) -> list[UserErrors]:
        groups = []
        for (version, width), picks in groupby(self._user_picks, lambda p: (p[0], len(p[3]))):
            _, predicted, positions, values = zip(*picks, strict=True)
            inputs = {
                name: each.number
                for name, each in sorted(features.fields.items())
                if each.number is not None and each.number < width
            }
            numbers = np.array(values)[:, list(inputs.values())]
            groups.append(
                UserErrors(version, np.array(positions), predicted, tuple(inputs), numbers)
            )
        return groups

    def _quota(self, start: int) -> int:
        return (start + BLOCK_ROWS) * self.per_thousand // 1000 - start * self.per_thousand // 1000
