"""RRBM-DD itself: rows in, mini-batches through the machine, their errors through the test."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftsieve.detectors.base import Indices, Values
from driftsieve.detectors.parameters import flag, number, probability, whole
from driftsieve.detectors.rrbm.granger import LEAST_WINDOW_FOR_A_FALL
from driftsieve.detectors.rrbm.literal import LiteralMachine, LiteralTrend
from driftsieve.detectors.rrbm.machine import DELTA, Machine, extended
from driftsieve.detectors.rrbm.scaling import MOMENTS, z_scores
from driftsieve.detectors.rrbm.tables import Floats
from driftsieve.detectors.rrbm.trend import ErrorTrend, TrendTest
from driftsieve.detectors.rrbm.waiting import WaitingTrend
from driftsieve.detectors.state import Arrays, Restorable
from driftsieve.errors import InputError
from driftsieve.streams.classes import count_classes

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "plain": {"robust_gradient": False, "robust_energy": False},
    "robust-gradient": {"robust_energy": False},
    "robust-energy": {"robust_gradient": False},
    "literal": {"literal": True, "alpha": 0.05, "delta": 0.95},
}
"""The paper's ablations, and the detector as its text describes it."""

# Left out of a snapshot while they have these values, which keeps it as the first release wrote it.
_LATER_PARAMETERS = {"delta": DELTA, "balance_classes": False, "literal": False, "longest_burst": 0}
_MOST_CLASSES = 10_000
_LONGEST_BURST = 1_000_000
# With more, the product over hidden units in a class's chance could overflow.
_MOST_HIDDEN_UNITS = 256
_NO_ERRORS, _NO_ROWS = np.empty(0), np.empty(0, np.int64)


class RRBMDD(Restorable):
    """Learns the joint distribution of features and labels, and alarms when it stops fitting.

    A restricted Boltzmann machine reconstructs each mini-batch of `batch_size` rows and then
    trains on it. An alarm is raised, on the last row of a mini-batch, when the trend of the
    reconstruction error no longer forecasts its newest values. `robust_gradient` limits the pull
    of any one row on a weight, and `robust_energy` keeps cells that look like noise out of
    training. docs/rrbm-dd.md explains every parameter.

    Columns may be appended and classes may appear at any time. With `standardize=False` the
    features must be z-scores or indicators. Either way they are clipped to +-5, and NaN counts
    as 0. How the rows are cut into calls never changes the result.

    Korycki and Krawczyk, "Adversarial Concept Drift Detection under Poisoning Attacks for Robust
    Data Stream Mining", section 4.

    >>> x = np.random.default_rng(0).random((20_000, 4))
    >>> y = np.where(np.arange(20_000) < 15_000, x[:, 0] > 0.5, x[:, 1] > 0.5)
    >>> detector = RRBMDD()
    >>> [15_000 < row < 15_300 for row in detector.update_many(x, y).tolist()]
    [True]
    >>> detector.latest_alarm.shift > 0
    True
    """

    reconstruction_errors: Values
    """The mean error of each mini-batch that the latest call completed. Not in snapshots."""
    warning_rows: Indices
    """For each alarm of the latest call, how many labelled rows earlier its warning came."""

    def __init__(
        self,
        batch_size: int = 50,
        *,
        hidden_units: int = 32,
        learning_rate: float = 0.03,
        gibbs_steps: int = 1,
        robust_gradient: bool = True,
        robust_energy: bool = True,
        alpha: float = 1e-4,
        max_window: int = 300,
        min_shift: float = 0.01,
        settling: int = 20,
        standardize: bool = True,
        seed: int = 0,
        delta: float = DELTA,
        balance_classes: bool = False,
        literal: bool = False,
        longest_burst: int = 0,
    ) -> None:
        self.batch_size = whole("batch_size", batch_size, 2)
        self.hidden_units = whole("hidden_units", hidden_units, 1, _MOST_HIDDEN_UNITS)
        self.learning_rate = number("learning_rate", learning_rate, 0, 1)
        self.gibbs_steps = whole("gibbs_steps", gibbs_steps, 1, 1000)
        self.robust_gradient = flag("robust_gradient", robust_gradient)
        self.robust_energy = flag("robust_energy", robust_energy)
        self.alpha = probability("alpha", alpha)
        self.max_window = whole("max_window", max_window, LEAST_WINDOW_FOR_A_FALL, 100_000)
        self.min_shift = number("min_shift", min_shift, 0)
        self.settling = whole("settling", settling, 0)
        self.standardize = flag("standardize", standardize)
        self.seed = whole("seed", seed, 0)
        self.delta = probability("delta", delta)
        self.balance_classes = flag("balance_classes", balance_classes)
        self.literal = flag("literal", literal)
        self.longest_burst = whole("longest_burst", longest_burst, 0, _LONGEST_BURST)
        if self.literal and self.longest_burst:
            raise InputError("the literal test has no level to return to, and no longest_burst")
        self._clear_call()
        self._machine = (LiteralMachine if self.literal else Machine)(
            batch_size=self.batch_size,
            hidden_units=self.hidden_units,
            learning_rate=self.learning_rate,
            gibbs_steps=self.gibbs_steps,
            robust_gradient=self.robust_gradient,
            robust_energy=self.robust_energy,
            seed=self.seed,
            delta=self.delta,
            balance_classes=self.balance_classes,
        )
        patience = -(-self.longest_burst // self.batch_size)
        trend = partial(WaitingTrend, patience) if patience else ErrorTrend
        self._trend: ErrorTrend = (LiteralTrend if self.literal else trend)(
            alpha=self.alpha,
            max_window=self.max_window,
            min_shift=self.min_shift,
            settling=self.settling,
        )
        self._moments = np.zeros(0, MOMENTS)
        self._pending_features = np.zeros((0, 0), np.float32)
        self._pending_labels = np.zeros(0, np.int64)

    @classmethod
    def preset(cls, name: str, **parameters: Any) -> Self:
        """One of `PRESETS`, with any further parameters."""
        if name not in PRESETS:
            raise InputError(f"RRBMDD has no preset {name!r}; choose from {', '.join(PRESETS)}")
        return cls(**PRESETS[name] | parameters)

    @property
    def drift_detected(self) -> bool:
        """Whether the latest row raised an alarm."""
        return not len(self._pending_labels) and self._trend.drift_detected

    @property
    def warning_detected(self) -> bool:
        """Whether a shift is being waited out. Never, without a `longest_burst`."""
        return self._trend.warning_detected

    @property
    def latest_test(self) -> TrendTest | None:
        """The figures of the latest Granger test, or None before the first."""
        return self._trend.latest_test

    @property
    def latest_alarm(self) -> TrendTest | None:
        """The figures of the latest test that raised an alarm, or None before the first."""
        return self._trend.latest_alarm

    @property
    def trend(self) -> float:
        """The slope of the reconstruction error in the latest test; 0 before the first."""
        test = self.latest_test
        return test.trend if test else 0.0

    @property
    def p_value(self) -> float:
        """The p-value of the latest test; 1 before the first."""
        test = self.latest_test
        return test.p_value if test else 1.0

    def update(self, x: ArrayLike, y: int | None) -> None:
        """Take in the features and the class index of one row, or None if it has no label."""
        if y is None:
            self.update_many([x], [0], labelled=[False])  # type: ignore[arg-type]
        else:
            self.update_many([x], [y])  # type: ignore[arg-type]

    def update_many(self, x: ArrayLike, y: ArrayLike, labelled: ArrayLike | None = None) -> Indices:
        """Take in (n, d) features and n class indices. Return the rows that raised an alarm.

        Rows where `labelled` is False are skipped, whatever `y` holds there. They keep their index.
        """
        rows, labels = _as_arrays(x, y)
        if labelled is None:
            return self._take(rows, labels)
        known = np.asarray(labelled)
        if known.shape != labels.shape or (len(known) and known.dtype != np.bool_):
            raise InputError(
                f"labelled must hold True or False for each of {len(labels)} rows, "
                f"got {known.dtype} of shape {known.shape}"
            )
        kept = np.flatnonzero(known)
        alarms = kept[self._take(rows[kept], labels[kept])]
        if len(known) and not known[-1]:
            self._trend.clear_alarm()
        return alarms

    def _take(self, rows: NDArray[Any], labels: NDArray[Any]) -> Indices:
        if not len(labels):
            self._clear_call()
            return _NO_ROWS
        labels = self._checked(rows, labels)
        if rows.shape[1] > len(self._moments):
            self._grow_features(rows.shape[1])
        return self.take_scores(self._scaled(rows), labels)

    def take_scores(self, features: Floats, labels: Indices) -> Indices:
        """`update_many` for the monitor, whose rows are z-scores and need no check or copy."""
        self._clear_call()
        if features.shape[1] != len(self._moments):
            return self._take(features, labels)
        if (classes := count_classes(labels)) > len(self._machine.class_bias):
            self._machine.grow_classes(classes)
        waiting = len(self._pending_labels)
        if waiting:
            features = np.concatenate((self._pending_features, features))
            labels = np.concatenate((self._pending_labels, labels))
        ready = len(labels) - len(labels) % self.batch_size
        if waiting or ready < len(labels):
            features, self._pending_features = features[:ready], features[ready:].copy()
            labels, self._pending_labels = labels[:ready], labels[ready:].copy()
        if not ready:
            return _NO_ROWS
        self.reconstruction_errors = self._machine.learn(features, labels)
        if not len(batches := self._trend.update_many(self.reconstruction_errors)):
            return batches
        self.warning_rows = self._trend.waits * self.batch_size
        return (batches + 1) * self.batch_size - (waiting + 1)

    def _clear_call(self) -> None:
        self.reconstruction_errors, self.warning_rows = _NO_ERRORS, _NO_ROWS

    def _checked(self, rows: NDArray[Any], labels: NDArray[Any]) -> Indices:
        """The labels as indices."""
        if rows.dtype.kind not in "biuf":
            raise InputError(f"x must hold numbers, got {rows.dtype}")
        if rows.shape[1] < len(self._moments):
            raise InputError(f"x had {len(self._moments)} columns, and now only {rows.shape[1]}")
        if labels.dtype.kind not in "biu":
            raise InputError(f"y must hold integer class indices, got {labels.dtype}")
        indices = labels.astype(np.int64)
        if not 0 < count_classes(indices) <= _MOST_CLASSES:
            raise InputError(
                f"y must hold class indices from 0 to {_MOST_CLASSES - 1}, "
                f"got {labels.min()} to {labels.max()}"
            )
        return indices

    def _scaled(self, rows: NDArray[Any]) -> Floats:
        # Copies, because a read-only or strided array would compile a second kernel.
        if not self.standardize:
            return np.array(rows, np.float32, order="C")
        scores = np.empty(rows.shape, np.float32)
        z_scores(self._moments, np.array(rows, np.float64, order="C"), scores)
        return scores

    def _grow_features(self, width: int) -> None:
        known = len(self._moments)
        rows_so_far = self._machine.state["batches"][0] * self.batch_size
        self._moments = extended(self._moments, width)
        self._moments["count"][known:] = rows_so_far + len(self._pending_labels)
        self._pending_features = np.pad(self._pending_features, ((0, 0), (0, width - known)))
        self._machine.grow_features(width)

    def _parameters(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in super()._parameters().items()
            if _LATER_PARAMETERS.get(name) != value
        }

    def _arrays(self) -> Arrays:
        return {
            "moments": self._moments,
            "pending_features": self._pending_features,
            "pending_labels": self._pending_labels,
            **self._machine.arrays(),
            **self._trend.arrays(),
        }

    def _is_consistent(self) -> bool:
        room, labels = len(self._machine.class_bias), self._pending_labels.tolist()
        return (
            len(labels) < self.batch_size
            and all(0 <= label < room for label in labels)
            and 0 <= self._machine.state["classes"][0] <= room
            and self._trend.is_consistent()
        )

    def _make_room(self, stored: Arrays) -> None:
        waiting, width = stored["pending_features"].shape
        self._grow_features(width)
        self._machine.grow_classes(len(stored["class_bias"]))
        self._pending_features = np.zeros((waiting, width), np.float32)
        self._pending_labels = np.zeros(waiting, np.int64)


def _as_arrays(x: ArrayLike, y: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    try:
        rows, labels = np.asarray(x), np.asarray(y)
    except ValueError as error:
        raise InputError(f"RRBMDD takes rectangular arrays: {error}") from error
    is_empty = labels.shape == (0,) and rows.shape[:1] == (0,)
    if not is_empty and (rows.ndim != 2 or not rows.shape[1] or labels.shape != rows.shape[:1]):
        raise InputError(
            f"RRBMDD takes x of shape (n, d) and y of shape (n,), "
            f"got {rows.shape} and {labels.shape}"
        )
    return rows, labels
