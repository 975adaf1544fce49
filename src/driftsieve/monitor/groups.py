"""Watches each class or source by itself, because an attack on one of many drowns in the rest."""

import math
from dataclasses import dataclass, field

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import kernel
from driftsieve.learners.network import Classes, Floats
from driftsieve.monitor.blocks import GROUPS, Flags
from driftsieve.monitor.signals import LARGEST_STEP
from driftsieve.streams.classes import count_classes

_GROUP = np.dtype([("hits", "f4"), ("rows", "f4"), ("evidence", "f4"), ("since", "i8")])
_MEMORY_ROWS = 2000
_PRIOR_ROWS = 20
_SPOILT_SHARE = 0.2
_LEAK = 0.1
"""Evidence that is lost each block, so that a rare group's mishaps never add up."""


class Leader(msgspec.Struct, frozen=True, array_like=True):
    group: int
    evidence: float
    """Less the logarithm of the number of groups that could have led."""
    since: int


NO_LEADER = Leader(0, 0.0, 0)


@dataclass
class GroupWatch:
    """A cumulative sum for each group, over its rows whose doubt exceeds `least_doubt`."""

    least_doubt: float
    table: NDArray[np.void] = field(default_factory=lambda: np.zeros(GROUPS, _GROUP))
    leader: Leader = NO_LEADER

    def __post_init__(self) -> None:
        # A stream with a few classes need not look through all of the groups for every block.
        in_use = np.flatnonzero((self.table["rows"] > 0) | (self.table["evidence"] != 0))
        self._reach = int(in_use.max(initial=0)) + 1

    def usual_rate(self, group: int) -> float:
        entry = self.table[group]
        return (float(entry["hits"]) + 0.5) / (float(entry["rows"]) + 1)

    def learn(self, groups: Classes, doubts: Floats) -> None:
        self._reach = _learn(self.table, self._reach, groups, doubts, self.least_doubt)

    def weigh(
        self, groups: Classes, doubts: Floats, rows: Flags | None, start: int, usual_rate: float
    ) -> None:
        """Add the evidence of these rows of a block, or all.

        Groups with few rows lean on the stream's `usual_rate`.
        """
        if rows is not None:
            groups, doubts = groups[rows], doubts[rows]
        self._reach, group, evidence, since = _weigh(
            self.table, self._reach, groups, doubts, self.least_doubt, start, usual_rate
        )
        self.leader = Leader(group, evidence, since)

    def clear(self, *, habits_too: bool) -> None:
        self.leader = NO_LEADER
        for name in ("hits", "rows", "evidence") if habits_too else ("evidence",):
            self.table[name] = 0


@kernel
def _learn(
    table: NDArray[np.void], reach: int, groups: Classes, doubts: Floats, least_doubt: float
) -> int:
    for row in range(len(groups)):
        entry = table[groups[row]]
        if entry["rows"] < _MEMORY_ROWS:
            entry["rows"] += 1
        else:
            entry["hits"] *= 1 - 1 / _MEMORY_ROWS
        entry["hits"] += doubts[row] > least_doubt
    return max(reach, count_classes(groups))


@kernel
def _weigh(
    table: NDArray[np.void],
    reach: int,
    groups: Classes,
    doubts: Floats,
    least_doubt: float,
    start: int,
    usual_rate: float,
) -> tuple[int, int, float, int]:
    reach = max(reach, count_classes(groups))
    rows, hits = np.zeros(reach, np.int32), np.zeros(reach, np.int32)
    for row in range(len(groups)):
        rows[groups[row]] += 1
        hits[groups[row]] += doubts[row] > least_doubt
    leader, known = 0, 0
    for group in range(reach):
        entry = table[group]
        known += entry["rows"] > 0
        if rows[group] == 0 and entry["evidence"] == 0:
            continue
        # The rate's upper bound stands in for the rate, so a group that is new proves nothing.
        seen = entry["rows"] + _PRIOR_ROWS
        rate = (entry["hits"] + _PRIOR_ROWS * usual_rate + 1) / seen
        rate = min(rate + math.sqrt(rate / seen), 0.99)
        step = hits[group] * math.log1p(_SPOILT_SHARE * (1 - rate) / rate)
        step += (rows[group] - hits[group]) * math.log1p(-_SPOILT_SHARE)
        if entry["evidence"] == 0:
            entry["since"] = start
        entry["evidence"] = max(entry["evidence"] + min(step, LARGEST_STEP) - _LEAK, 0)
        if entry["evidence"] > table[leader]["evidence"]:
            leader = group
    lead = table[leader]["evidence"] - math.log(max(known, 1))
    return reach, leader, lead, table[leader]["since"]
