"""The tree as its users see it."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from driftsieve.compiled import kernel, require_compiler
from driftsieve.detectors.parameters import number, probability, whole
from driftsieve.errors import InputError
from driftsieve.learners.tree.nodes import NONE, Floats, Indices
from driftsieve.learners.tree.restoring import checked
from driftsieve.learners.tree.rows import LARGEST_VALUE, MAIN_SHARE, run, wants_nodes
from driftsieve.learners.tree.storage import MAX_CATEGORIES, Storage
from driftsieve.streams.encoding import MAX_CLASSES, MAX_INPUTS

_FORMAT = 1
_FIRST_NODES = 16


@dataclass(eq=False)
class HoeffdingAdaptiveTree:
    """A decision tree that grows from a stream, and regrows the branches whose error rises.

    Rows are an (n, d) array, with NaN where a value is missing. The columns listed in `nominal`
    hold category numbers from 0. Labels are class numbers from 0, or negative where unknown.
    Columns, categories and classes may first appear at any row, and the result is the same
    however the rows are cut into calls.

    Every `grace_period` rows a leaf splits if its best feature leads with the confidence
    1 - `delta`, or if the bound on that lead is below `tau`. The arrays stay within `max_bytes`.

    Bifet and Gavalda, "Adaptive Learning from Evolving Data Streams", 2009.

    >>> points = np.random.default_rng(0).random((20_000, 2))
    >>> labels = (points[:, 0] > 0.3) & (points[:, 1] > 0.3)
    >>> tree = HoeffdingAdaptiveTree()
    >>> bool(np.mean(tree.test_then_train(points, labels) == labels) > 0.95)
    True
    >>> tree.predict([[0.9, 0.9], [0.1, 0.9]]).tolist()
    [1, 0]
    """

    nominal: Sequence[int] = ()
    grace_period: int = 150
    delta: float = 1e-5
    tau: float = 0.05
    max_bytes: int = 64 << 20
    storage: Storage = field(default_factory=Storage, repr=False)
    format: int = field(default=_FORMAT, repr=False)

    def __post_init__(self) -> None:
        require_compiler()
        vars(self)["nominal"] = _checked_columns(self.nominal)
        self.grace_period = whole("grace_period", self.grace_period, 1)
        self.delta = probability("delta", self.delta)
        self.tau = number("tau", self.tau, 0)
        self.max_bytes = whole("max_bytes", self.max_bytes, 1)
        if self.format != _FORMAT:
            raise InputError(f"the tree has format {self.format}; this release reads {_FORMAT}")
        self.storage = checked(self.storage, self.nominal)

    def __setattr__(self, name: str, value: object) -> None:
        """Kernels use a category as an index, so the arrays must agree with `nominal`."""
        if name == "nominal" and "storage" in vars(self):
            if isinstance(value, tuple) and value == self.nominal:
                return
            value = _checked_columns(value)
            self.storage.declare(value)
        super().__setattr__(name, value)

    @property
    def nodes(self) -> int:
        """The number of nodes, with those of the alternates."""
        return self.storage.used

    def predict(self, points: ArrayLike) -> Indices:
        """The class of each row. An untrained tree answers 0."""
        rows = self._checked_points(points)
        return self._run(rows, np.full(len(rows), NONE))

    def learn(self, points: ArrayLike, labels: ArrayLike) -> None:
        self.test_then_train(points, labels)

    def test_then_train(self, points: ArrayLike, labels: ArrayLike) -> Indices:
        """Predict each row and then, unless its label is negative, learn from it."""
        rows = self._checked_points(points)
        return self._run(rows, _checked_labels(labels, len(rows)))

    def reserve(self, largest: Floats, classes: int) -> None:
        """Make room at once for the first splits, on rows with no category above `largest`'s.

        That spares each `copy` of an untrained tree from growing its arrays again.
        """
        storage = self.storage.widened(largest, classes - 1, self.nominal)
        wanted = max(_FIRST_NODES + 2 * storage.children.shape[1], storage.used)
        nodes = min(wanted, storage.most_nodes(self.max_bytes))
        self.storage = storage.resized(nodes, nodes)

    def copy(self) -> Self:
        twin = copy(self)
        twin.storage = self.storage.copy()
        return twin

    def reset(self) -> None:
        """Forget everything but the settings."""
        self.storage = Storage()

    def _run(self, points: Floats, labels: Indices) -> Indices:
        predictions, done = np.empty(len(points), np.int64), 0
        while True:
            most_nodes = self.storage.most_nodes(self.max_bytes)
            rules = self.grace_period, self.delta, self.tau, most_nodes
            done = run(rules, points, labels, predictions, done, *self.storage.parts())
            if done == len(points):
                return predictions
            self._make_room(points[done], labels[done])

    def _make_room(self, point: Floats, label: int) -> None:
        point = np.where(np.abs(point) <= LARGEST_VALUE, point, np.nan)
        # One node is widened first, so that a tree that would not fit is cut back beforehand.
        sample = self.storage.first_node().widened(point, label, self.nominal)
        most_nodes, branches = sample.most_nodes(self.max_bytes), sample.children.shape[1]
        storage, nodes = self.storage, len(self.storage.nodes)
        if nodes > most_nodes:
            storage = storage.resized(most_nodes, int(MAIN_SHARE * most_nodes))
        elif wants_nodes(storage.used, nodes, branches, most_nodes):
            storage = storage.resized(min(nodes * 3 // 2 + 4 * branches, most_nodes), nodes)
        self.storage = storage.widened(point, label, self.nominal)

    def _checked_points(self, points: ArrayLike) -> Floats:
        try:
            rows: Floats = np.require(points, np.float64, ["C", "W"])
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"the tree takes rows of numbers: {error}") from error
        if rows.ndim != 2 or rows.shape[1] > MAX_INPUTS:
            raise InputError(
                f"the tree takes an (n, d) array with d up to {MAX_INPUTS}, got {rows.shape}"
            )
        if self.nominal:
            row, column = _first_bad_category(rows, np.array(self.nominal))
            if row != NONE:
                raise InputError(
                    f"row {row} has {rows[row, column]} in the nominal column {column}; "
                    f"categories are whole numbers from 0 to {MAX_CATEGORIES - 1}"
                )
        return rows


def _checked_columns(nominal: object) -> tuple[int, ...]:
    if not isinstance(nominal, Iterable):
        raise InputError(f"nominal must be a list of column numbers, got {nominal!r}")
    return tuple(sorted({whole("a nominal column", each, 0, MAX_INPUTS - 1) for each in nominal}))


def _checked_labels(labels: ArrayLike, rows: int) -> Indices:
    try:
        given = np.asarray(labels)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected a label for each of {rows} rows: {error}") from error
    if given.shape != (rows,):
        raise InputError(f"expected a label for each of {rows} rows, got the shape {given.shape}")
    if rows and (given.dtype.kind not in "biu" or given.max() >= MAX_CLASSES):
        raise InputError(f"labels must be integers below {MAX_CLASSES}, negative where unknown")
    return given.astype(np.int64)


@kernel
def _first_bad_category(points: Floats, nominal: Indices) -> tuple[int, int]:
    for row in range(len(points)):
        for column in nominal:
            value = points[row, column] if column < points.shape[1] else np.nan
            if not np.isnan(value) and not (0 <= value < MAX_CATEGORIES and value == int(value)):
                return row, column
    return NONE, NONE
