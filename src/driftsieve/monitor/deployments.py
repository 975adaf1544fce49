"""Follows which version of the user's model is the one to watch."""

from dataclasses import dataclass, field

import numpy as np

from driftsieve.monitor.blocks import Flags

_REMEMBERED_VERSIONS = 16
_ROLLBACK_ROWS = 100


@dataclass
class Deployments:
    """A new version is watched from its first row. In a rolling deployment versions take turns,
    so an earlier one is watched again only after a hundred rows without the current one.
    """

    versions: list[str] = field(default_factory=list)
    """The current one is last."""
    rows_without: int = 0

    def follow(self, versions: list[str]) -> tuple[Flags, Flags]:
        """For each row, whether the watched version changes there, and whether it is another's."""
        changes, others = np.zeros((2, len(versions)), np.bool_)
        for row, version in enumerate(versions):
            if not version or (self.versions and version == self.versions[-1]):
                self.rows_without = 0
            elif version in self.versions and self.rows_without < _ROLLBACK_ROWS:
                self.rows_without += 1
                others[row] = True
            else:
                earlier = [each for each in self.versions if each != version]
                self.versions = [*earlier, version][-_REMEMBERED_VERSIONS:]
                self.rows_without, changes[row] = 0, True
        return changes, others
