"""The way of a row through the tree."""

from typing import NamedTuple

import numpy as np

from driftsieve.compiled import kernel, lean_kernel
from driftsieve.learners.tree.alternates import (
    CLOCK,
    error_rose,
    judge_alternate,
    note_error,
    start_alternate,
)
from driftsieve.learners.tree.leaves import bayes_class, largest, observe
from driftsieve.learners.tree.nodes import (
    NONE,
    Floats,
    Indices,
    Parts,
    Records,
    Rules,
    child_for,
    leaf_for,
)
from driftsieve.learners.tree.splits import try_split

LARGEST_VALUE = 1e100
"""Anything larger counts as missing, since its square could overflow."""

# The rest of the nodes are kept for alternates, so that a full tree still adapts.
MAIN_SHARE = 0.75


class _Space(NamedTuple):
    row: Floats
    sides: Floats
    errors: Floats
    marks: Indices


@kernel
def run(
    rules: tuple[int, float, float, int],
    points: Floats,
    labels: Indices,
    predictions: Indices,
    start: int,
    *arrays: Records,
) -> int:
    """Predict each row from `start`, and then learn it if it has a label.

    Returns the first row for which the arrays must grow, or else the number of rows. Since they
    grow only when a row asks for it, their shape does not depend on how rows are cut into calls.
    """
    tree = Parts(*arrays)
    space = _Space(
        np.empty(len(tree.features)),
        np.empty((tree.children.shape[1], tree.class_counts.shape[1])),
        np.empty(CLOCK),
        np.empty(CLOCK, np.int64),
    )
    return _run(tree, Rules(*rules), points, labels, predictions, start, space)


@lean_kernel
def _run(
    tree: Parts,
    rules: Rules,
    points: Floats,
    labels: Indices,
    predictions: Indices,
    start: int,
    space: _Space,
) -> int:
    row = space.row
    for position in range(start, len(points)):
        point, label = points[position], labels[position]
        if label >= 0 and not _has_room(tree, rules, point, label):
            return position
        for feature in range(len(row)):
            present = feature < len(point) and abs(point[feature]) <= LARGEST_VALUE
            row[feature] = point[feature] if present else np.nan
        if label >= 0:
            predictions[position] = _learn(tree, rules, label, space)
        else:
            predictions[position] = _answer(
                tree, leaf_for(tree, tree.trunk[0].root, row), NONE, space
            )
    return len(points)


@lean_kernel
def wants_nodes(used: int, nodes: int, branches: int, most_nodes: int) -> bool:
    return nodes < most_nodes and nodes - used < 2 * branches


@lean_kernel
def _has_room(tree: Parts, rules: Rules, point: Floats, label: int) -> bool:
    for feature in range(len(point)):
        if abs(point[feature]) <= LARGEST_VALUE:
            if feature >= len(tree.features):
                return False
            layout = tree.features[feature]
            if layout.first_tally != NONE and point[feature] >= layout.categories:
                return False
    return label < tree.class_counts.shape[1] and not wants_nodes(
        tree.trunk[0].used, len(tree.nodes), tree.children.shape[1], rules.most_nodes
    )


@lean_kernel
def _answer(tree: Parts, leaf: int, label: int, space: _Space) -> int:
    """The answer of the leaf's better way so far. With a label, also keep the score of the two."""
    node, majority = tree.nodes[leaf], largest(tree.class_counts[leaf])
    bayes = bayes_class(tree, leaf, space.row, space.sides[0], space.sides[1])
    answer = bayes if node.bayes_lead >= 0 and node.rows else majority
    node.bayes_lead += int(bayes == label) - int(majority == label)
    return answer


@lean_kernel
def _learn(tree: Parts, rules: Rules, label: int, space: _Space) -> int:
    index, parent = tree.trunk[0].root, NONE
    answer = _answer(tree, leaf_for(tree, index, space.row), label, space)
    while True:
        node = tree.nodes[index]
        due = note_error(tree, index, answer != label)
        rose = due and error_rose(tree, index, space.errors, space.marks)
        if node.feature == NONE:
            _grow(tree, rules, index, label, int(MAIN_SHARE * rules.most_nodes), space)
            return answer
        if rose:
            start_alternate(tree, index)
        if node.alternate != NONE:
            _learn_aside(tree, rules, node.alternate, label, space)
            if due and judge_alternate(tree, index, parent):
                return answer
        index, parent = child_for(tree, index, space.row), index


@lean_kernel
def _learn_aside(tree: Parts, rules: Rules, index: int, label: int, space: _Space) -> None:
    """Train an alternate, which has none of its own until it takes its node's place."""
    wrong = _answer(tree, leaf_for(tree, index, space.row), label, space) != label
    while True:
        if note_error(tree, index, wrong):
            error_rose(tree, index, space.errors, space.marks)
        if tree.nodes[index].feature == NONE:
            break
        index = child_for(tree, index, space.row)
    _grow(tree, rules, index, label, rules.most_nodes, space)


@lean_kernel
def _grow(tree: Parts, rules: Rules, leaf: int, label: int, most_nodes: int, space: _Space) -> None:
    observe(tree, leaf, space.row, label)
    if tree.nodes[leaf].rows % rules.grace_period == 0:
        room = min(most_nodes, len(tree.nodes)) - tree.trunk[0].used
        try_split(tree, leaf, rules, room, space.sides)
