"""The pairs of a detector and an input, and how their alarms are scored."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu

from driftsieve.detectors import (
    ADWIN,
    DDM,
    EDDM,
    KSWIN,
    Crowding,
    MannWhitneyU,
    ScalarDetector,
    Threshold,
)
from driftsieve.detectors.base import Indices, Values
from driftsieve.evaluation.thesis.streams import DRIFT_ROW, TRAINING_ROWS, Signals
from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.monitor.settings import MonitorSettings

WINDOW, ALPHA = 100, 0.005
FIRST_WATCHED = TRAINING_ROWS - WINDOW
RULES = {"quantile": "5% tail", "deviations": "3 deviations", "range": "range"}

_BADLY_SCALED_ROWS = 100
"""The running scaler has not seen the features' range yet, so errors here say nothing."""

Test = Callable[[Values], Indices]
Method = Callable[[Signals], Indices]
"""The rows at which it raised an alarm, in order."""


class Score(NamedTuple):
    delay: int | None
    """From the drift to the first alarm at or after it."""
    false_alarms: int
    """Before the drift."""


def score(alarms: Indices) -> Score:
    early = int(np.searchsorted(alarms, DRIFT_ROW))
    return Score(int(alarms[early]) - DRIFT_ROW if early < len(alarms) else None, early)


def repeated_rank_test(values: Values) -> Indices:
    """Mann-Whitney as the thesis's figures show it: two-sided, and never starting afresh."""
    recent = values[WINDOW:]
    # Most values are 0, and a window that swaps like for like keeps its p-value.
    changed = np.append(True, recent[WINDOW:] != recent[:-WINDOW])
    windows = sliding_window_view(recent, WINDOW)[changed]
    p_values = mannwhitneyu(values[None, :WINDOW], windows, axis=1, method="asymptotic").pvalue
    return np.flatnonzero(p_values[np.cumsum(changed) - 1] < ALPHA) + 2 * WINDOW - 1


def _afresh(make: Callable[[], ScalarDetector]) -> Test:
    return lambda values: make().update_many(values)


def _watch(
    test: Test, values: NDArray[np.number | np.bool_], first: int = FIRST_WATCHED
) -> Indices:
    rows = first + np.flatnonzero(np.isfinite(values[first:]))
    return rows[test(values[rows].astype(np.float64))]


def on_errors(test: Test, signals: Signals) -> Indices:
    return _watch(test, signals.wrong)


def on_features(test: Test, signals: Signals, first: int = FIRST_WATCHED) -> Indices:
    """One detector for each feature. Every alarm of each counts."""
    return np.sort(np.concatenate([_watch(test, column, first) for column in signals.points.T]))


def on_epsilon(test: Test, signals: Signals) -> Indices:
    return _watch(test, signals.epsilon)


def on_errors_alone(test: Test, signals: Signals, first: int = FIRST_WATCHED) -> Indices:
    """Epsilon* with no zeros for the correct rows."""
    return _watch(test, np.where(signals.wrong, signals.epsilon, np.nan), first)


def on_sampled_errors(test: Test, signals: Signals) -> Indices:
    """Only the first errors of each block, as many as a live monitor takes by default."""
    quota = MonitorSettings().epsilon_sample * BLOCK_ROWS // 1000
    within_quota = signals.wrong.reshape(-1, BLOCK_ROWS).cumsum(axis=1).ravel() <= quota
    return on_errors_alone(test, signals._replace(wrong=signals.wrong & within_quota))


def learned_threshold(rule: str, signals: Signals) -> tuple[float | None, Indices]:
    """The threshold that `rule` makes of the errors on the training rows, and its alarms."""
    usable = signals.wrong & np.isfinite(signals.epsilon)
    warm_up = max(int(usable[_BADLY_SCALED_ROWS:TRAINING_ROWS].sum()), 2)
    detector = Threshold(None, warm_up, rule=rule)
    alarms = on_errors_alone(detector.update_many, signals, _BADLY_SCALED_ROWS)
    return detector.threshold, alarms


def clock(interval: int, phase: float, rows: int) -> Indices:
    """The floor: an alarm at fixed intervals, the first after the share `phase` of one."""
    return np.arange(FIRST_WATCHED + int(phase * interval), rows, interval)


_TESTS: dict[str, Test] = {
    "DDM": _afresh(DDM),
    "EDDM": _afresh(EDDM),
    "ADWIN": _afresh(ADWIN),
    "KSWIN": _afresh(partial(KSWIN, ALPHA, 2 * WINDOW, WINDOW)),
    "Mann-Whitney": repeated_rank_test,
    "Threshold": _afresh(Threshold),
}
_INPUTS = {"error": on_errors, "features": on_features, "epsilon*": on_epsilon}
_ONLY_INPUT = {"EDDM": "error", "Threshold": "epsilon*"}
ONE_SIDED = _afresh(partial(MannWhitneyU, WINDOW, ALPHA))

THESIS_PAIRS: dict[str, Method] = {
    f"{detector}, {source}": partial(feed, test)
    for detector, test in _TESTS.items()
    for source, feed in _INPUTS.items()
    if _ONLY_INPUT.get(detector, source) == source
}

FURTHER_PAIRS: dict[str, Method] = {
    name: method for name, method in THESIS_PAIRS.items() if "features" not in name
} | {
    # An alarm on every row of one excursion would swamp the count of false alarms.
    "Mann-Whitney, error": partial(on_errors, ONE_SIDED),
    "Mann-Whitney, epsilon*": partial(on_epsilon, ONE_SIDED),
    "Mann-Whitney, errors' epsilon* alone": partial(on_errors_alone, ONE_SIDED),
    "Crowding, epsilon*": partial(on_epsilon, _afresh(Crowding)),
    "Crowding, errors' epsilon* alone": partial(on_errors_alone, _afresh(Crowding)),
    "Crowding, a monitor's sample": partial(on_sampled_errors, _afresh(Crowding)),
}
