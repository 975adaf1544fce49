"""The checks on a stored tree. Kernels do not check bounds, so a wrong index must stop here."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftsieve.detectors.adwin import SPARE_LEVELS
from driftsieve.errors import InputError
from driftsieve.learners.tree.alternates import CLOCK
from driftsieve.learners.tree.nodes import MOMENTS, NONE
from driftsieve.learners.tree.storage import Storage, first_tallies

_EMPTY = Storage()


def checked(stored: Storage, nominal: Collection[int]) -> Storage:
    """The same tree, in the types that the kernels were compiled for."""
    try:
        tree = Storage(*map(_as_type_of, _EMPTY.parts(), stored.parts()))
        sound = _shapes_agree(tree, nominal) and _windows_add_up(tree) and _is_one_tree(tree)
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"cannot restore the tree: {error}") from error
    if not sound:
        raise InputError("cannot restore the tree: its counts and links do not fit its arrays")
    return tree


def _as_type_of(model: NDArray[Any], array: NDArray[Any]) -> NDArray[Any]:
    # By name, so that the order and padding of the fields are no part of the format.
    fields = array[list(model.dtype.names)] if model.dtype.names else array
    return fields.astype(model.dtype, "C")


def _within(values: NDArray[Any], least: int, beyond: int) -> bool:
    return bool(((least <= values) & (values < beyond)).all())


def _shapes_agree(tree: Storage, nominal: Collection[int]) -> bool:
    (nodes, branches), (_, classes) = tree.children.shape, tree.class_counts.shape
    (features,), categories = tree.features.shape, tree.features["categories"]
    room = tree.category_room()
    starts = first_tallies(room, nominal)
    shapes = {
        "trunk": (1,),
        "nodes": (nodes,),
        "class_counts": (nodes, classes),
        "moments": (nodes, features, MOMENTS, classes),
        "tallies": (nodes, room.sum(), classes),
        "windows": (nodes,),
        "buckets": (nodes, *_EMPTY.buckets.shape[1:]),
        "filled": (nodes, *_EMPTY.filled.shape[1:]),
    }
    return (
        all(getattr(tree, name).shape == shape for name, shape in shapes.items())
        and min(branches - 1, classes) > 0
        and _within(categories, 0, branches + 1)
        and bool((categories <= room).all())
        and _within(room, 0, branches + 1)
        and np.array_equal(tree.features["first_tally"], starts)
    )


def _windows_add_up(tree: Storage) -> bool:
    held = (tree.filled << np.arange(tree.filled.shape[1])).sum(axis=1)
    return (
        _within(tree.filled, 0, tree.buckets.shape[2])
        and not tree.filled[:, -SPARE_LEVELS:].any()
        and np.array_equal(held, tree.windows["width"])
        and _within(tree.nodes["recent_rows"], 0, CLOCK)
    )


def _is_one_tree(tree: Storage) -> bool:
    """Whether each node is either in the tree or free, once, and each test leads somewhere."""
    nodes, in_use, free = tree.nodes, tree.in_use(), [int(tree.trunk["free"][0])]
    while free[-1] != NONE and len(free) <= len(nodes):
        free.append(int(nodes["next_free"][free[-1]]))
    tests = [index for index in in_use if nodes["feature"][index] != NONE]
    usual = nodes["usual_branch"][tests]
    return (
        sorted(in_use + free) == [NONE, *range(len(nodes))]
        and len(in_use) == tree.used
        and _within(np.array(in_use), 0, len(nodes))
        and _within(nodes["feature"][tests], 0, len(tree.features))
        and _within(usual, 0, tree.children.shape[1])
        and bool((tree.children[tests, usual] != NONE).all())
    )
