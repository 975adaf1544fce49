"""When and where a leaf splits: information gain, under the Hoeffding bound."""

import math

import numpy as np

from driftsieve.compiled import lean_kernel
from driftsieve.learners.tree.nodes import (
    COUNT,
    HIGHEST,
    LOWEST,
    MEAN,
    NONE,
    SHARPNESS,
    Floats,
    Parts,
    Rules,
    forget_errors,
    new_leaf,
)

_THRESHOLDS = 10
_LEAST_BRANCH_SHARE = 0.01
_LEAST_GAIN = 1e-9


@lean_kernel
def try_split(tree: Parts, leaf: int, rules: Rules, room: int, sides: Floats) -> None:
    """Split on the best feature if it is surely the best, or so near the next that either will do.

    At most `room` nodes are taken. `sides` is working space for the class counts of each branch.
    """
    rows, classes = 0.0, 0
    for count in tree.class_counts[leaf]:
        rows += count
        classes += count > 0
    if classes < 2 or room < 2:
        return
    best = second = best_threshold = 0.0
    chosen = NONE
    for feature in range(len(tree.features)):
        gain, threshold = _best_test(tree, leaf, feature, sides)
        if gain > best:
            best, second, best_threshold, chosen = gain, best, threshold, feature
        elif gain > second:
            second = gain
    bound = math.log2(classes) * math.sqrt(-math.log(rules.delta) / (2 * rows))
    if best > _LEAST_GAIN and (best - second > bound or bound < rules.tau):
        _split(tree, leaf, chosen, best_threshold, room, sides)


@lean_kernel
def _best_test(tree: Parts, leaf: int, feature: int, sides: Floats) -> tuple[float, float]:
    """The gain of a feature in bits for each row of the leaf, and the threshold that gives it."""
    moments = tree.moments[leaf, feature]
    present, disorder = _disorder(moments[COUNT])
    nominal = tree.features[feature].first_tally != NONE
    low, high = np.inf, -np.inf
    for label in range(moments.shape[1]):
        if moments[COUNT, label] > 0:
            low, high = min(low, moments[LOWEST, label]), max(high, moments[HIGHEST, label])
    best = best_threshold = 0.0
    for step in range(1 if nominal else _THRESHOLDS if low < high else 0):
        threshold = low + (high - low) * (step + 1) / (_THRESHOLDS + 1)
        gain, large_branches = disorder, 0
        for counts in sides[: _divide(tree, leaf, feature, threshold, sides)]:
            rows, remaining = _disorder(counts)
            gain -= remaining
            large_branches += rows > _LEAST_BRANCH_SHARE * present
        if large_branches > 1 and gain > best:
            best, best_threshold = gain, threshold
    return best / tree.nodes[leaf].rows, best_threshold


@lean_kernel
def _divide(tree: Parts, leaf: int, feature: int, threshold: float, sides: Floats) -> int:
    """Write each branch's class counts into `sides`, and return the number of branches.

    A numeric feature is taken to be normal in each class.
    """
    layout, moments = tree.features[feature], tree.moments[leaf, feature]
    if layout.first_tally != NONE:
        for category in range(layout.categories):
            for label in range(moments.shape[1]):
                sides[category, label] = tree.tallies[leaf, layout.first_tally + category, label]
        return int(layout.categories)
    for label in range(moments.shape[1]):
        count = below = moments[COUNT, label]
        if threshold < moments[LOWEST, label]:
            below = 0.0
        elif threshold < moments[HIGHEST, label]:
            distance = (moments[MEAN, label] - threshold) * math.sqrt(moments[SHARPNESS, label])
            below *= 0.5 * math.erfc(distance)
        sides[0, label], sides[1, label] = below, count - below
    return 2


@lean_kernel
def _disorder(counts: Floats) -> tuple[float, float]:
    """The number of rows, and that times the entropy of their classes."""
    rows = order = 0.0
    for count in counts:
        if count > 0:
            rows += count
            order += count * math.log2(count)
    return rows, rows * math.log2(rows) - order if rows > 0 else 0.0


@lean_kernel
def _split(
    tree: Parts, leaf: int, feature: int, threshold: float, room: int, sides: Floats
) -> None:
    branches = sides[: _divide(tree, leaf, feature, threshold, sides)]
    for counts in branches:
        room -= _disorder(counts)[0] > 0
    if room < 0:
        return
    node, most = tree.nodes[leaf], 0.0
    node.feature, node.threshold = feature, threshold
    forget_errors(tree, leaf)
    for branch in range(len(branches)):
        rows = _disorder(branches[branch])[0]
        if rows > 0:
            child = tree.children[leaf, branch] = new_leaf(tree)
            for label in range(branches.shape[1]):
                tree.class_counts[child, label] = branches[branch, label]
        if rows > most:
            node.usual_branch, most = branch, rows
