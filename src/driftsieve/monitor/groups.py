"""Watches each class or source by itself, because an attack on one of many drowns in the rest."""

import math
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import kernel
from driftsieve.learners.network import Classes, Floats
from driftsieve.monitor.signals import LARGEST_STEP

GROUPS = 1024
"""Sources share these by hash, so a million of them take no more memory than ten."""

_GROUP = np.dtype([("hits", "f4"), ("rows", "f4"), ("evidence", "f4"), ("since", "i8")])
_MEMORY_ROWS = 2000
_PRIOR_ROWS = 20
_SPOILT_SHARE = 0.2
_LEAK = 0.1
"""Evidence that is lost each block, so that a rare group's mishaps never add up."""


class Leader(NamedTuple):
    group: int
    evidence: float
    """Less the logarithm of the number of groups that could have led."""
    since: int


NO_LEADER = Leader(0, 0.0, 0)


def groups_of(sources: list[str]) -> Classes:
    numbers = {source: zlib.crc32(source.encode()) % GROUPS for source in set(sources)}
    return np.array([numbers[source] for source in sources], np.int64)


@dataclass
class GroupWatch:
    """A cumulative sum for each group, over its rows whose doubt exceeds `least_doubt`."""

    least_doubt: float
    table: NDArray[np.void] = field(default_factory=lambda: np.zeros(GROUPS, _GROUP))
    leader: Leader = NO_LEADER

    def usual_rate(self, group: int) -> float:
        entry = self.table[group]
        return (float(entry["hits"]) + 0.5) / (float(entry["rows"]) + 1)

    def learn(self, groups: Classes, doubts: Floats) -> None:
        _learn(self.table, groups, doubts, self.least_doubt)

    def weigh(self, groups: Classes, doubts: Floats, start: int, usual_rate: float) -> None:
        """Add a block's evidence. Groups with few rows lean on the stream's `usual_rate`."""
        self.leader = Leader(
            *_weigh(self.table, groups, doubts, self.least_doubt, start, usual_rate)
        )

    def clear(self, *, habits_too: bool) -> None:
        self.leader = NO_LEADER
        for name in ("hits", "rows", "evidence") if habits_too else ("evidence",):
            self.table[name] = 0


@kernel
def _learn(table: NDArray[np.void], groups: Classes, doubts: Floats, least_doubt: float) -> None:
    for row in range(len(groups)):
        entry = table[groups[row]]
        if entry["rows"] < _MEMORY_ROWS:
            entry["rows"] += 1
        else:
            entry["hits"] *= 1 - 1 / _MEMORY_ROWS
        entry["hits"] += doubts[row] > least_doubt


@kernel
def _weigh(
    table: NDArray[np.void],
    groups: Classes,
    doubts: Floats,
    least_doubt: float,
    start: int,
    usual_rate: float,
) -> tuple[int, float, int]:
    rows, hits = np.zeros(GROUPS, np.int32), np.zeros(GROUPS, np.int32)
    for row in range(len(groups)):
        rows[groups[row]] += 1
        hits[groups[row]] += doubts[row] > least_doubt
    leader, known = 0, 0
    for group in range(GROUPS):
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
    return leader, table[leader]["evidence"] - math.log(max(known, 1)), table[leader]["since"]
