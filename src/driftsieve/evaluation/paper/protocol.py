"""Test, then train. A warning starts a background classifier, and a drift swaps it in.

A classifier's answers depend only on the row at which it started, so they are worked out once for
all methods, and a background classifier is trained only if it comes to be swapped in.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftsieve.evaluation.paper.classifiers import Classifier
from driftsieve.evaluation.paper.streams import Shown
from driftsieve.evaluation.paper.watchers import Swap, Watcher

Guesses = NDArray[np.int16]

_LIVES_KEPT = 32
_SHORTEST_STRIDE, _LONGEST_STRIDE = 64, 32_768


class Run(NamedTuple):
    """What a method predicted for each row, and where it called a drift."""

    guesses: Guesses
    alarms: list[int]


class _Life:
    """One classifier that learns every row from `birth`."""

    def __init__(self, shown: Shown, classifier: Classifier, birth: int) -> None:
        self._shown, self._classifier, self._birth, self._reached = shown, classifier, birth, birth
        self._guesses: Guesses = np.empty(0, np.int16)

    def guesses(self, start: int, stop: int) -> Guesses:
        if stop > self._reached:
            rows, known = slice(self._reached, stop), self._reached - self._birth
            if stop - self._birth > len(self._guesses):
                room = np.empty(2 * (stop - self._birth) - known, np.int16)
                self._guesses = np.concatenate((self._guesses[:known], room))
            new = self._classifier.test_then_train(
                self._shown.points[rows], self._shown.labels[rows]
            )
            self._guesses[known : known + len(new)], self._reached = new, stop
        return self._guesses[start - self._birth : stop - self._birth]


class Arena:
    """One attacked stream, on which the methods run."""

    def __init__(self, shown: Shown, make_classifier: Callable[[], Classifier]) -> None:
        self.shown, self.make_classifier = shown, make_classifier

        def begin(birth: int) -> _Life:
            return _Life(shown, make_classifier(), birth)

        self._first, self._later = begin(0), lru_cache(_LIVES_KEPT)(begin)

    def __len__(self) -> int:
        return len(self.shown.labels)

    def follow(self, watcher: Watcher, stop: int) -> Run:
        """Run up to `stop` under a detector that watches the classifier's errors."""
        run = Run(np.empty(stop, np.int16), [])
        life, start, last_swap, usual_life = self._first, 0, 0, 0.0
        while start < stop:
            # Rows beyond a drift are wasted, and so are the calls that many short strides take.
            age = max(start - last_swap, usual_life)
            end = min(start + min(_SHORTEST_STRIDE + int(6 * age**0.5), _LONGEST_STRIDE), stop)
            guesses = run.guesses[start:end] = life.guesses(start, end)
            if swap := watcher.watch(guesses != self.shown.labels[start:end], start):
                run.alarms.append(swap.alarm)
                life, end = self._life(swap.birth), swap.alarm + 1
                usual_life, last_swap = (usual_life + end - last_swap) / 2, end
            start = end
        return run

    def obey(self, swaps: Iterable[Swap], stop: int) -> Run:
        """Run up to `stop` under a method that does not look at the classifier."""
        run, life, start = Run(np.empty(stop, np.int16), []), self._first, 0
        for alarm, birth in swaps:
            run.guesses[start : alarm + 1] = life.guesses(start, alarm + 1)
            run.alarms.append(alarm)
            life, start = self._life(birth), alarm + 1
        run.guesses[start:] = life.guesses(start, stop)
        return run

    def _life(self, birth: int) -> _Life:
        return self._later(birth) if birth else self._first
