"""The loops of the concepts that are too slow as array operations.

They draw no random numbers themselves, so a seed's rows stay those of NumPy's generator.
"""

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]


@kernel
def choose(cumulative_shares: Floats, chances: Floats) -> Indices:
    """Counting beats a binary search, whose branches cannot be predicted."""
    chosen = np.zeros(len(chances), np.int64)
    for share in cumulative_shares:
        for row in range(len(chances)):
            chosen[row] += chances[row] >= share
    return chosen


@kernel
def scatter(centres: Floats, cluster: Indices, direction: Floats, reach: Floats) -> Floats:
    """Points around their clusters' centres, feature by feature."""
    columns = np.empty((centres.shape[1], len(cluster)))
    for feature in range(len(columns)):
        for row in range(len(cluster)):
            offset = direction[row, feature] * reach[row]
            columns[feature, row] = centres[cluster[row], feature] + offset
    return columns


@kernel
def descend(
    columns: Floats, features: Indices, thresholds: Floats, members: Flags, numeric: int, depth: int
) -> Indices:
    """The node that each point reaches in a `RandomTree`. All points take each step together."""
    nodes = np.zeros(columns.shape[1], np.int64)
    last_category = members.shape[1] - 1.0
    for _ in range(depth):
        for row in range(len(nodes)):
            node = nodes[row]
            value, is_numeric = columns[features[node], row], features[node] < numeric
            is_member = members[node, int(min(value, last_category) if value > 0 else 0.0)]
            goes_right = is_numeric & (value > thresholds[node]) | (not is_numeric) & is_member
            nodes[row] = 2 * node + 1 + goes_right
    return nodes
