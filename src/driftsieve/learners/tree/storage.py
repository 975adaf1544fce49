"""The arrays of a tree: how they start, grow, and shrink to fit."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from driftsieve.detectors.adwin import ADWIN
from driftsieve.learners.tree.nodes import (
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

_WINDOW = ADWIN().snapshot()["arrays"]
_FOR_EACH_NODE = Parts._fields[2:]
_FEWEST_NODES = 4


def _windows(name: str) -> Records:
    return np.zeros((1, *_WINDOW[name].shape), _WINDOW[name].dtype)


def _leaves(count: int) -> Records:
    nodes = np.zeros(count, NODE)
    nodes["feature"] = nodes["alternate"] = nodes["next_free"] = NONE
    return nodes


def first_tallies(categories: Indices, nominal: Collection[int]) -> Indices:
    """Where each feature's categories start among those of all features."""
    is_nominal = np.isin(np.arange(len(categories)), list(nominal))
    return np.where(is_nominal, categories.cumsum() - categories, NONE)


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

    def widened(self, point: Floats, label: int, nominal: Collection[int]) -> Self:
        """With room for a row's class, features and categories. Missing values are NaN."""
        present, known = np.flatnonzero(~np.isnan(point)), len(self.features)
        features = np.zeros(max(known, present.max(initial=NONE) + 1), FEATURE)
        before = np.pad(self.features["categories"], (0, len(features) - known))
        categories, shown = before.copy(), present[np.isin(present, list(nominal))]
        categories[shown] = np.maximum(before[shown], point[shown] + 1)
        features["categories"] = categories
        features["first_tally"] = first_tallies(categories, nominal)
        gaps = np.repeat(before.cumsum(), categories - before)
        classes = (0, max(label + 1 - self.class_counts.shape[1], 0))
        branches = (0, max(categories.max(initial=0) - self.children.shape[1], 0))
        same = (0, 0)
        return replace(
            self,
            features=features,
            children=np.pad(self.children, (same, branches), constant_values=NONE),
            class_counts=np.pad(self.class_counts, (same, classes)),
            moments=np.pad(self.moments, (same, (0, len(features) - known), same, classes)),
            tallies=np.pad(np.insert(self.tallies, gaps, 0, axis=1), (same, same, classes)),
        )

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
