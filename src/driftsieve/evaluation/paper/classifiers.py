"""The base classifier: the Hoeffding adaptive tree, or any of River's."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, Protocol

import numpy as np

from driftsieve.errors import InputError
from driftsieve.evaluation.paper.streams import Shown
from driftsieve.learners.tree import HoeffdingAdaptiveTree
from driftsieve.streams.concepts import Labels, Points

_ROWS_AT_ONCE = 1000


class Classifier(Protocol):
    def predict(self, points: Points) -> Labels: ...

    def test_then_train(self, points: Points, labels: Labels) -> Labels: ...


def classifier_maker(shown: Shown, river_classifier: Any = None) -> Callable[[], Classifier]:
    if river_classifier is not None:
        # Such a model would raise nothing, and only ever answer with two of the classes.
        if shown.classes > 2 and not getattr(river_classifier, "_multiclass", True):
            raise InputError(
                f"{river_classifier} tells two classes apart, and a stream has {shown.classes}"
            )
        return lambda: _River(deepcopy(river_classifier), shown)
    # Room made once and copied: some detectors ask for a new tree every few hundred rows.
    tree, widest = HoeffdingAdaptiveTree(list(shown.categories)), np.zeros(shown.points.shape[1])
    widest[list(shown.categories)] = [count - 1 for count in shown.categories.values()]
    tree.reserve(widest, shown.classes)
    return tree.copy


class _River:
    """Features are named by their number, and gaps are left out.

    Categories become indicators, since few of River's models take a text.
    """

    def __init__(self, model: Any, shown: Shown) -> None:
        self._model, self._shown = model, shown

    def predict(self, points: Points) -> Labels:
        return np.array([self._guess(record) for record in self._records(points)], np.int64)

    def test_then_train(self, points: Points, labels: Labels) -> Labels:
        guesses = []
        for record, label in zip(self._records(points), labels.tolist(), strict=True):
            guesses.append(self._guess(record))
            self._model.learn_one(record, label)
        return np.array(guesses, np.int64)

    def _guess(self, record: dict[int, float]) -> int:
        return int(self._model.predict_one(record) or 0)

    def _records(self, points: Points) -> Iterator[dict[int, float]]:
        for start in range(0, len(points), _ROWS_AT_ONCE):
            for row in self._shown.as_numbers(points[start : start + _ROWS_AT_ONCE]).tolist():
                yield {column: value for column, value in enumerate(row) if value == value}
