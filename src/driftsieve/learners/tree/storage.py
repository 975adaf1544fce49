"""The arrays of a tree: how they start, grow, and shrink to fit."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftsieve.detectors.adwin import ADWIN
from driftsieve.errors import InputError
from driftsieve.learners.tree.nodes import (
    COUNT,
    FEATURE,
    MOMENTS,
    NODE,
    NONE,
    TRUNK,
    Floats,
    Indices,
    Parts,
    Records,
)
from driftsieve.streams.encoding import MAX_CLASSES, MAX_INPUTS

MAX_CATEGORIES = 1000

_WINDOW = ADWIN().snapshot()["arrays"]
_FOR_EACH_NODE = Parts._fields[2:]
_FEWEST_NODES = 4
# Spare room costs nodes in a full tree, so only a long axis gets any.
_LONG_AXIS = 100


def _windows(name: str) -> Records:
    return np.zeros((1, *_WINDOW[name].shape), _WINDOW[name].dtype)


def _leaves(count: int) -> Records:
    nodes = np.zeros(count, NODE)
    nodes["feature"] = nodes["alternate"] = nodes["next_free"] = NONE
    return nodes


def _grown(size: ArrayLike, needed: ArrayLike, most: int) -> Indices:
    """A long axis grows by a quarter at least, so that it is copied only a few times."""
    size = np.asarray(size)
    ample = np.where(size < _LONG_AXIS, size, np.minimum(size + size // 4, most))
    return np.where(size < needed, np.maximum(ample, needed), size)


def _padded(array: NDArray[Any], *shape: int, fill: int = 0) -> NDArray[Any]:
    """With this shape for each node. The array itself if it has that already."""
    if array.shape[1:] == shape:
        return array
    extra = [(0, new - old) for new, old in zip(shape, array.shape[1:], strict=True)]
    return np.pad(array, [(0, 0), *extra], constant_values=fill)


def first_tallies(room: Indices, nominal: Collection[int]) -> Indices:
    """Where each feature's room for categories starts among that of all features."""
    is_nominal = np.isin(np.arange(len(room)), list(nominal))
    return np.where(is_nominal, room.cumsum() - room, NONE)


@dataclass(eq=False)
class Storage:
    """The fields of `Parts`, which says what they hold. They start as one empty leaf."""

    trunk: Records = field(default_factory=lambda: np.array([(0, NONE, 1)], TRUNK))
    features: Records = field(default_factory=lambda: np.zeros(0, FEATURE))
    nodes: Records = field(default_factory=lambda: _leaves(1))
    children: Indices = field(default_factory=lambda: np.full((1, 2), NONE))
    class_counts: Floats = field(default_factory=lambda: np.zeros((1, 1)))
    moments: Floats = field(default_factory=lambda: np.zeros((1, 0, MOMENTS, 1)))
    tallies: Floats = field(default_factory=lambda: np.zeros((1, 0, 1)))
    windows: Records = field(default_factory=lambda: _windows("state")[0])
    buckets: Records = field(default_factory=lambda: _windows("buckets"))
    filled: Indices = field(default_factory=lambda: _windows("filled"))

    def parts(self) -> Parts:
        return Parts(**vars(self))

    def copy(self) -> Self:
        return type(self)(**{name: array.copy() for name, array in vars(self).items()})

    def first_node(self) -> Self:
        return replace(self, **{name: getattr(self, name)[:1] for name in _FOR_EACH_NODE})

    @property
    def used(self) -> int:
        return int(self.trunk["used"][0])

    def most_nodes(self, max_bytes: int) -> int:
        node_bytes = sum(array.nbytes for array in self.parts()[2:]) // len(self.nodes)
        return max(int(max_bytes // node_bytes), _FEWEST_NODES)

    def in_use(self) -> list[int]:
        """The main tree level by level, and then the alternates in the same way."""
        order, children = [int(self.trunk["root"][0])], self.children.tolist()
        alternates, done = self.nodes["alternate"].tolist(), 0
        while done < len(order):
            first = done
            while done < len(order) <= len(self.nodes):
                order += [child for child in children[order[done]] if child != NONE]
                done += 1
            if len(order) > len(self.nodes):
                break  # A damaged tree, with a loop.
            order += [alternates[node] for node in order[first:] if alternates[node] != NONE]
        return order

    def category_room(self) -> Indices:
        """For each feature, how many categories its tallies can hold."""
        starts = self.features["first_tally"]
        room = np.zeros(len(starts), np.int64)
        room[starts != NONE] = np.diff(starts[starts != NONE], append=self.tallies.shape[1])
        return room

    def widened(self, point: Floats, label: int, nominal: Collection[int]) -> Self:
        """With room for a row's class, features and categories. Missing values are NaN.

        Arrays that have the room already are shared, not copied.
        """
        present, known = np.flatnonzero(~np.isnan(point)), len(self.features)
        width = int(_grown(known, present.max(initial=NONE) + 1, MAX_INPUTS))
        classes = int(_grown(self.class_counts.shape[1], label + 1, MAX_CLASSES))
        features, before = np.zeros(width, FEATURE), np.zeros(width, np.int64)
        features[:known], before[:known] = self.features, self.category_room()
        categories, shown = features["categories"], present[np.isin(present, list(nominal))]
        categories[shown] = np.maximum(categories[shown], point[shown] + 1)
        room = _grown(before, categories, MAX_CATEGORIES)
        features["first_tally"] = first_tallies(room, nominal)
        gaps = np.repeat(before.cumsum(), room - before)
        tallies = np.insert(self.tallies, gaps, 0, axis=1) if len(gaps) else self.tallies
        return replace(
            self,
            features=features,
            children=_padded(self.children, room.max(initial=self.children.shape[1]), fill=NONE),
            class_counts=_padded(self.class_counts, classes),
            moments=_padded(self.moments, width, MOMENTS, classes),
            tallies=_padded(np.ascontiguousarray(tallies), room.sum(), classes),
        )

    def declare(self, nominal: Collection[int]) -> None:
        """Make these the nominal columns. Only a column that has had no value may change kind."""
        starts = first_tallies(self.category_room(), nominal)
        for column in np.flatnonzero((starts == NONE) != (self.features["first_tally"] == NONE)):
            if (
                self.features["categories"][column]
                or self.moments[:, column, COUNT].any()
                or (self.nodes["feature"] == column).any()
            ):
                raise InputError(
                    f"nominal cannot change for column {column}, which the tree has learned from; "
                    "reset the tree first"
                )
        self.features["first_tally"] = starts

    def resized(self, nodes: int, kept: int) -> Self:
        """With room for `nodes`. If over `kept` are in use, alternates and the deepest ones go."""
        order = np.array(self.in_use())
        if len(order) > kept:
            # Siblings are neighbours in the order, and go together.
            order, lost = order[:kept], order[kept:]
            families = self.children[order]
            order = order[~np.isin(order, families[np.isin(families, lost).any(axis=1)])]
        # The last entry is what NONE indexes.
        renumbered = np.full(len(self.nodes) + 1, NONE)
        renumbered[order] = np.arange(len(order))
        arrays = {}
        for name in _FOR_EACH_NODE:
            old = getattr(self, name)
            arrays[name] = np.zeros((nodes, *old.shape[1:]), old.dtype)
            arrays[name][: len(order)] = old[order]
        free = len(order) if len(order) < nodes else NONE
        new = replace(self, trunk=np.array([(0, free, len(order))], TRUNK), **arrays)
        new.children[len(order) :], new.nodes[len(order) :] = NONE, _leaves(1)
        new.children[:] = renumbered[new.children]
        new.nodes["alternate"] = renumbered[new.nodes["alternate"]]
        new.nodes["feature"][(new.children == NONE).all(axis=1)] = NONE
        new.nodes["next_free"][len(order) : -1] = np.arange(len(order) + 1, nodes)
        return new
