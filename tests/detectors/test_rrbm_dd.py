"""RRBM-DD as its callers see it."""

from itertools import pairwise

import numpy as np
import pytest

from driftsieve.detectors import RRBMDD
from driftsieve.errors import InputError
from driftsieve.streams.batch import concat
from driftsieve.streams.generators import LABEL, GeneratedStream

ROWS, CHANGE = 30_000, 15_000


def simple_stream(seed=0):
    x = np.random.default_rng(seed).normal(size=(ROWS, 6))
    return x, (x[:, 0] + x[:, 1] > 0).astype(np.int64)


def assert_one_timely_alarm(alarms):
    assert len(alarms) == 1, alarms
    assert CHANGE <= alarms[0] < CHANGE + 3000


@pytest.mark.parametrize(
    ("family", "flips"), [("sea", 0), ("hyperplane", 0), ("rbf", 0), ("led", 0), ("led", 0.25)]
)
def test_one_drift_gives_one_alarm(family, flips):
    batch = concat(list(GeneratedStream(family, ROWS, drifts=[CHANGE], noise=flips, seed=50)))
    x = np.column_stack([column for name, column in batch.columns.items() if name != LABEL])
    assert_one_timely_alarm(RRBMDD().update_many(x, batch.column(LABEL)))


@pytest.mark.parametrize("standardize", [False, True])
def test_features_that_move_give_one_alarm(standardize):
    x, y = simple_stream()
    x[CHANGE:, 3:] += 3
    assert_one_timely_alarm(RRBMDD(standardize=standardize).update_many(x, y))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("level", [0, 1, -5, np.nan])
@pytest.mark.parametrize(("width", "label"), [(1, 0), (10, 1), (40, 4)])
def test_a_constant_stream_raises_no_alarm(standardize, level, width, label):
    x, y = np.full((ROWS, width), level), np.full(ROWS, label)
    assert not len(RRBMDD(standardize=standardize).update_many(x, y))


@pytest.mark.parametrize("standardize", [False, True])
def test_odd_cells_neither_alarm_nor_blind(standardize):
    x, y = simple_stream()
    y[CHANGE:] = x[CHANGE:, 1] > 0
    x[:, 5] = 3
    x[500:CHANGE:2500, 1] = [np.nan, np.inf, -np.inf, 1e30, -1e30, 1e12]
    assert_one_timely_alarm(RRBMDD(standardize=standardize).update_many(x, y))


@pytest.mark.parametrize("label", [2, 20])
def test_one_row_of_a_new_class_is_no_drift(label):
    x, y = simple_stream()
    y[CHANGE] = label
    assert not len(RRBMDD().update_many(x, y))


def test_the_units_of_the_features_do_not_matter():
    x, y = simple_stream()
    plain, scaled = RRBMDD(), RRBMDD()
    plain.update_many(x[:1000], y[:1000])
    scaled.update_many(x[:1000] * 1e6 + 1e8, y[:1000])
    np.testing.assert_allclose(scaled.reconstruction_errors, plain.reconstruction_errors, atol=0.01)


def test_it_stays_finite_at_the_edge_of_its_settings():
    rng = np.random.default_rng(0)
    x = 5.0 * np.repeat(rng.choice([-1, 0, 1], (20, 120)), 150, axis=0)
    detector = RRBMDD(hidden_units=256, learning_rate=1, standardize=False, robust_energy=False)
    detector.update_many(x, np.repeat(np.arange(20), 150))
    assert np.isfinite(detector.reconstruction_errors).all()


@pytest.mark.parametrize("standardize", [False, True])
def test_growth_does_not_depend_on_the_cuts(standardize):
    x, y = simple_stream()
    y[1234::7], y[2010::11] = 2, 5
    grown_at = 1520

    def errors(cuts):
        detector, found = RRBMDD(standardize=standardize), []
        for start, stop in pairwise(sorted({0, grown_at, 4000, *cuts})):
            detector.update_many(x[start:stop, : 4 if start < grown_at else 6], y[start:stop])
            found += detector.reconstruction_errors.tolist()
            detector = RRBMDD.restore(detector.snapshot())
        return found

    assert len(errors([])) == 80
    assert errors([]) == errors(range(0, 4000, 37)) == errors([1200, 1235, 2011])


@pytest.mark.parametrize("standardize", [False, True])
def test_a_new_column_counts_as_zero_before_it_came(standardize):
    x, y = simple_stream()
    x[:CHANGE, 4:] = 0

    def errors(grown_at):
        detector = RRBMDD(standardize=standardize)
        detector.update_many(x[:grown_at, :4], y[:grown_at])
        detector.update_many(x[grown_at:], y[grown_at:])
        return detector.reconstruction_errors[-300:].tolist()

    assert errors(10) == errors(CHANGE - 7)


def test_it_reports_the_latest_test_and_the_latest_alarm():
    x, y = simple_stream()
    y[CHANGE:] ^= 1
    detector = RRBMDD()
    assert (detector.trend, detector.p_value, detector.latest_alarm) == (0, 1, None)
    detector.update_many(x, y)
    assert detector.latest_alarm.p_value < detector.alpha < detector.p_value
    assert detector.latest_alarm.shift > detector.min_shift
    assert detector.trend == detector.latest_test.trend != 0


def test_the_seed_matters():
    first, second = RRBMDD(seed=1), RRBMDD(seed=2)
    for detector in first, second:
        detector.update_many(*simple_stream())
    assert (first.reconstruction_errors != second.reconstruction_errors).all()


@pytest.mark.parametrize(
    ("x", "y", "complaint"),
    [
        ([[1, 2]], [0.5], "integer class indices"),
        ([[1, 2]], ["spam"], "integer class indices"),
        ([[1, 2]], [-1], "from 0 to"),
        ([[1, 2]], [10**9], "from 0 to"),
        ([[1, 2]], [0, 1], "shape"),
        ([1, 2], [0, 1], "shape"),
        ([[1, 2], [3]], [0, 1], "rectangular"),
        ([["a", "b"]], [0], "numbers"),
        ([[1]], [0], "had 2 columns"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_trace(x, y, complaint):
    detector = RRBMDD()
    detector.update([1, 2], 0)
    with pytest.raises(InputError, match=complaint):
        detector.update_many(x, y)
    assert detector.snapshot()["arrays"]["moments"]["count"].tolist() == [1, 1]
