"""The base classifier: the Hoeffding adaptive tree, or any of River's."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Protocol

import numpy as np

from driftsieve.evaluation.paper.streams import Shown
from driftsieve.learners.tree import HoeffdingAdaptiveTree
from driftsieve.streams.concepts import Labels, Points

_FIRST_NODES = 16


class Classifier(Protocol):
    def predict(self, points: Points) -> Labels: ...

    def test_then_train(self, points: Points, labels: Labels) -> Labels: ...


def classifier_maker(shown: Shown, river_classifier: Any = None) -> Callable[[], Classifier]:
    if river_classifier is not None:
        return lambda: _River(deepcopy(river_classifier), shown.categories)
    # Room made once and copied: some detectors ask for a new tree every few hundred rows.
    tree, widest = HoeffdingAdaptiveTree(list(shown.categories)), np.zeros(shown.points.shape[1])
    widest[list(shown.categories)] = [count - 1 for count in shown.categories.values()]
    storage = tree.storage.widened(widest, shown.classes - 1, tree.nominal)
    nodes = min(_FIRST_NODES + 2 * storage.children.shape[1], storage.most_nodes(tree.max_bytes))
    tree.storage = storage.resized(nodes, nodes)
    return tree.copy


class _River:
    """Features are named by their column's number. Categories are texts, and gaps are left out."""

    def __init__(self, model: Any, nominal: dict[int, int]) -> None:
        self._model, self._nominal = model, nominal

    def predict(self, points: Points) -> Labels:
        return np.array([self._guess(self._record(row)) for row in points.tolist()], np.int64)

    def test_then_train(self, points: Points, labels: Labels) -> Labels:
        guesses = []
        for row, label in zip(points.tolist(), labels.tolist(), strict=True):
            record = self._record(row)
            guesses.append(self._guess(record))
            self._model.learn_one(record, label)
        return np.array(guesses, np.int64)

    def _guess(self, record: dict[int, Any]) -> int:
        return int(self._model.predict_one(record) or 0)

    def _record(self, row: list[float]) -> dict[int, Any]:
        return {
            column: f"v{value:.0f}" if column in self._nominal else value
            for column, value in enumerate(row)
            if value == value
        }
