"""Each node's ADWIN, and the alternate subtree that grows beside a node whose error has risen."""

import math

from driftsieve.compiled import lean_kernel
from driftsieve.detectors.adwin import scan_window
from driftsieve.learners.tree.nodes import (
    NONE,
    Floats,
    Indices,
    Parts,
    new_leaf,
    queue_offspring,
    release,
)

CLOCK = 32
"""ADWIN looks for a change every so many rows, so it is shown that many at a time."""

_ADWIN_DELTA = 0.002
_SHORTEST_SIDE = 5
_SHORTEST_WINDOW = 10
_SWITCH_DELTA = 0.05
_SHORTEST_TRIAL = 300


@lean_kernel
def note_error(tree: Parts, index: int, wrong: bool) -> bool:
    """Returns whether `error_rose` is due."""
    node = tree.nodes[index]
    node.recent_errors |= int(wrong) << node.recent_rows
    node.recent_rows += 1
    return bool(node.recent_rows == CLOCK)


@lean_kernel
def error_rose(tree: Parts, index: int, errors: Floats, marks: Indices) -> bool:
    """Show ADWIN the recent errors. `errors` and `marks` are working space, `CLOCK` long."""
    node, before = tree.nodes[index], error_rate(tree, index)
    for row in range(CLOCK):
        errors[row] = node.recent_errors >> row & 1
    node.recent_errors = node.recent_rows = 0
    changes = scan_window(
        tree.windows[index : index + 1],
        tree.buckets[index],
        tree.filled[index],
        errors,
        marks,
        marks,
        _ADWIN_DELTA,
        CLOCK,
        _SHORTEST_SIDE,
        _SHORTEST_WINDOW,
    )
    return changes > 0 and error_rate(tree, index) > before


@lean_kernel
def error_rate(tree: Parts, index: int) -> float:
    return float(tree.windows[index].total / max(tree.windows[index].width, 1))


@lean_kernel
def start_alternate(tree: Parts, index: int) -> None:
    """Start afresh beside a node. In a full tree, an alternate below the node makes way."""
    _drop_alternate(tree, index)
    if tree.trunk[0].free == NONE:
        _drop_alternate_below(tree, index)
    if tree.trunk[0].free != NONE:
        tree.nodes[index].alternate = new_leaf(tree)


@lean_kernel
def judge_alternate(tree: Parts, index: int, parent: int) -> bool:
    """Drop an alternate that is surely worse, or put one that is surely better in the node's place.

    Returns whether the node was replaced.
    """
    alternate = tree.nodes[index].alternate
    own_rows, rival_rows = tree.windows[index].width, tree.windows[alternate].width
    if min(own_rows, rival_rows) <= _SHORTEST_TRIAL:
        return False
    error = error_rate(tree, index)
    variance = error * (1 - error) * (1 / own_rows + 1 / rival_rows)
    bound = math.sqrt(2 * variance * math.log(2 / _SWITCH_DELTA))
    advantage = error - error_rate(tree, alternate)
    if advantage < -bound:
        _drop_alternate(tree, index)
    if not advantage > bound:
        return False
    if parent == NONE:
        tree.trunk[0].root = alternate
    else:
        for branch in range(tree.children.shape[1]):
            if tree.children[parent, branch] == index:
                tree.children[parent, branch] = alternate
    tree.nodes[index].alternate = NONE
    release(tree, index)
    return True


@lean_kernel
def _drop_alternate(tree: Parts, index: int) -> None:
    node = tree.nodes[index]
    if node.alternate != NONE:
        release(tree, node.alternate)
        node.alternate = NONE


@lean_kernel
def _drop_alternate_below(tree: Parts, top: int) -> None:
    # Never one from above: after a drift, the many low nodes would starve the few that matter.
    index = last = top
    while tree.nodes[index].alternate == NONE:
        last = queue_offspring(tree, index, last)
        if index == last:
            return
        index = tree.nodes[index].next_free
    _drop_alternate(tree, index)
