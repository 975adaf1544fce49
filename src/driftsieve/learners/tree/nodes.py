"""How a tree lies in arrays, and how its nodes are taken and given back."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import lean_kernel
from driftsieve.detectors.state import record

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Records = NDArray[Any]

NONE = -1
"""No node, feature or class."""

TRUNK = record(root=np.int64, free=np.int64, used=np.int64)
"""`free` starts the list of unused nodes, and `used` counts the others."""

NODE = record(
    feature=np.int64,  # NONE in a leaf.
    threshold=np.float64,
    usual_branch=np.int64,  # Taken by missing values, and by categories with no child.
    alternate=np.int64,
    next_free=np.int64,
    rows=np.int64,
    bayes_lead=np.int64,  # How many more rows naive Bayes got right than the majority class.
    recent_errors=np.int64,  # A bit for each row that ADWIN has not been shown yet.
    recent_rows=np.int64,
)

FEATURE = record(first_tally=np.int64, categories=np.int64)
"""A numeric feature has NONE for its first tally."""

# What a node knows of one feature in one class. Of a nominal feature it uses COUNT alone.
COUNT, MEAN, SCATTER, LOWEST, HIGHEST, SHARPNESS, LOG_HEIGHT = range(MOMENTS := 7)


class Parts(NamedTuple):
    """The arrays as kernels see them. Classes come last, so that loops over them are vectorised."""

    trunk: Records
    features: Records
    nodes: Records
    children: Indices
    """Node by branch: low and high for a numeric feature, or else one for each category."""
    class_counts: Floats
    """Node by class, starting from the node's share of its parent's."""
    moments: Floats
    """Node by feature by moment by class."""
    tallies: Floats
    """Node by category by class, for all features in a row, each with its spare room."""
    windows: Records
    buckets: Records
    filled: Indices
    """With `windows` and `buckets`, each node's ADWIN."""


class Rules(NamedTuple):
    grace_period: int
    delta: float
    tau: float
    most_nodes: int


@lean_kernel
def new_leaf(tree: Parts) -> int:
    """Take an unused node, of which there must be one."""
    trunk = tree.trunk[0]
    index: int = trunk.free
    node = tree.nodes[index]
    trunk.free = node.next_free
    trunk.used += 1
    node.feature = node.alternate = node.next_free = NONE
    node.rows = node.bayes_lead = 0
    tree.children[index] = NONE
    tree.class_counts[index] = 0
    tree.moments[index] = 0
    tree.tallies[index] = 0
    forget_errors(tree, index)
    return index


@lean_kernel
def forget_errors(tree: Parts, index: int) -> None:
    node, window = tree.nodes[index], tree.windows[index]
    node.recent_errors = node.recent_rows = 0
    window.ticks = window.width = 0
    window.total = window.scatter = 0.0
    tree.filled[index] = 0


@lean_kernel
def queue_offspring(tree: Parts, index: int, last: int) -> int:
    """Chain a node's alternate and children after `last`, and return the new end of the chain.

    The links are those of the list of unused nodes, which a node in use has to spare.
    """
    for branch in range(-1, tree.children.shape[1]):
        other = tree.nodes[index].alternate if branch < 0 else tree.children[index, branch]
        if other != NONE:
            tree.nodes[last].next_free = other
            last = other
    return last


@lean_kernel
def release(tree: Parts, top: int) -> None:
    """Give back a node with everything below and beside it."""
    trunk = tree.trunk[0]
    index = last = top
    while True:
        last = queue_offspring(tree, index, last)
        trunk.used -= 1
        if index == last:
            break
        index = tree.nodes[index].next_free
    tree.nodes[last].next_free = trunk.free
    trunk.free = top


@lean_kernel
def child_for(tree: Parts, index: int, row: Floats) -> int:
    node = tree.nodes[index]
    value, child = row[node.feature], NONE
    if tree.features[node.feature].first_tally == NONE:
        if not np.isnan(value):
            child = tree.children[index, int(value > node.threshold)]
    elif value < tree.children.shape[1]:
        child = tree.children[index, int(value)]
    return child if child != NONE else tree.children[index, node.usual_branch]


@lean_kernel
def leaf_for(tree: Parts, index: int, row: Floats) -> int:
    while tree.nodes[index].feature != NONE:
        index = child_for(tree, index, row)
    return index
