"""RRBM-DD's presets, sparse labels and class weights."""

import copy
import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, huber, softmax

from driftsieve.detectors import RRBMDD
from driftsieve.detectors.rrbm import literal_training
from driftsieve.detectors.rrbm.balance import weigh_rows
from driftsieve.detectors.rrbm.detector import PRESETS
from driftsieve.detectors.rrbm.literal import LiteralMachine, LiteralTrend
from driftsieve.errors import InputError

ROWS, CHANGE = 30_000, 15_000
VARIANTS = PRESETS | {"balanced": {"balance_classes": True}, "waiting": {"longest_burst": 400}}


def moving_class(seed=0, share=0.5):
    """The second class moves to another feature at `CHANGE`."""
    rng, rows = np.random.default_rng(seed), np.arange(ROWS)
    x, y = rng.normal(size=(ROWS, 6)), (rng.random(ROWS) < share).astype(np.int64)
    x[rows, (rows >= CHANGE).astype(int)] += 2 * y
    return x, y


def is_caught(alarms):
    return bool(((alarms >= CHANGE) & (alarms < CHANGE + 3000)).any())


@pytest.mark.parametrize("name", VARIANTS)
def test_cuts_and_restarts_change_no_variant(name):
    x, y = moving_class()
    y[7777::9], x[::97, 3] = 2, np.nan
    cut, whole, alarms = RRBMDD(**VARIANTS[name]), RRBMDD(**VARIANTS[name]), []
    for start, stop in pairwise([0, 1, 1234, 7780, 15_020, 15_300, ROWS]):
        alarms += (start + cut.update_many(x[start:stop], y[start:stop])).tolist()
        cut = RRBMDD.restore(cut.snapshot())
    assert alarms == whole.update_many(x, y).tolist() != []
    assert cut.latest_test == whole.latest_test


def test_each_preset_is_another_machine():
    x, y = moving_class()
    x[::41, 2] = 40
    detectors = [RRBMDD.preset(name) for name in PRESETS]
    for detector in detectors:
        detector.update_many(x[:2000], y[:2000])
    assert len({detector.reconstruction_errors[-1] for detector in detectors}) == len(PRESETS)
    with pytest.raises(InputError, match="choose from default, plain"):
        RRBMDD.preset("robust")


def test_the_default_snapshot_has_nothing_that_the_first_release_lacks():
    snapshot = RRBMDD(standardize=False).snapshot()
    assert not {"delta", "balance_classes", "literal", "longest_burst"} & set(
        snapshot["parameters"]
    )
    assert not {"class_counts", "trends", "warning"} & set(snapshot["arrays"])


def test_rows_without_a_label_keep_their_index_and_change_nothing():
    x, y = moving_class()
    labelled = np.random.default_rng(1).random(ROWS) < 0.3
    expected = np.flatnonzero(labelled)[RRBMDD().update_many(x[labelled], y[labelled])]
    assert is_caught(expected)
    hidden = np.where(labelled, y, -1)
    assert RRBMDD().update_many(x, hidden, labelled).tolist() == expected.tolist()

    detector, stop = RRBMDD(), expected[0] + 1
    detector.update_many(x[:stop], hidden[:stop], labelled[:stop])
    assert detector.drift_detected
    detector.update(x[stop], None)
    assert not detector.drift_detected


@pytest.mark.parametrize("labelled", [[True], [1, 0], True])
def test_a_bad_mask_is_refused(labelled):
    with pytest.raises(InputError, match="labelled must hold True or False for each of 2 rows"):
        RRBMDD().update_many([[1], [2]], [0, 1], labelled)


def test_class_weights_follow_the_imbalance_when_it_turns_round():
    labels = np.concatenate([np.tile(np.arange(50) < 5, 40), np.tile(np.arange(50) >= 10, 40)])
    weights = np.empty(len(labels), np.float32)
    weigh_rows(np.zeros(2), labels.astype(np.int64), 50, weights)
    for batch in 39, 79:
        rows = slice(50 * batch, 50 * batch + 50)
        assert np.bincount(labels[rows], weights[rows]) == pytest.approx([25, 25], abs=0.01)


def test_class_weights_show_drifts_of_a_minority_that_are_otherwise_missed():
    streams = [moving_class(seed, share=0.15) for seed in range(100, 110)]
    plain, balanced = (
        sum(is_caught(RRBMDD(balance_classes=on).update_many(*stream)) for stream in streams)
        for on in (False, True)
    )
    assert balanced >= 9 > plain


@pytest.mark.parametrize("wrong", [2, 10, 25, 45])
def test_the_truncation_factor_solves_its_equations(wrong):
    losses, reach = (np.arange(50) < wrong).astype(float), 1.5
    squares = (losses - losses.mean()) ** 2
    scale = reach * brentq(lambda s: np.mean(squares / (squares + s * s)) - 0.3443, 1e-3, 10)
    expected = minimize_scalar(lambda centre: huber(1, (losses - centre) / scale).sum()).x
    assert literal_training.truncation_factor(wrong / 50, reach) == pytest.approx(expected, 0.02)


@pytest.mark.parametrize("robust", [False, True])
def test_a_literal_step_equals_the_papers_equations(robust):
    x, y = moving_class()
    x, names = x.astype(np.float32), "weights visible_bias hidden_bias class_weights class_bias"
    machine = LiteralMachine(
        batch_size=50,
        hidden_units=4,
        learning_rate=0.05,
        gibbs_steps=1,
        robust_gradient=robust,
        robust_energy=False,
        seed=0,
    )
    machine.grow_features(6)
    machine.grow_classes(2)
    machine.learn(x[50:1000], y[50:1000])
    before = copy.deepcopy(machine)
    w, a, b, u, c = (getattr(before, name) for name in names.split())

    v, z = np.clip(0.5 + x[:50] / 12**0.5, 0, 1), np.eye(2)[y[:50]]
    h = expit(b + v @ w + z @ u)
    drawn = literal_training._drawn(before.state[0], h.astype(np.float32))
    echo_v, echo_z = expit(a + drawn @ w.T), softmax(c + drawn @ u.T, axis=1)
    echo_h = expit(b + echo_v @ w + echo_z @ u)
    error = np.sqrt(((v - echo_v) ** 2).sum(axis=1) + ((z - echo_z) ** 2).sum(axis=1)).mean()
    loss, reach = np.mean(echo_z.argmax(axis=1) != y[:50]), (50 / np.log(2 / 0.005)) ** 0.5
    theta = literal_training.truncation_factor(loss, reach) if robust else 1
    data = v.T @ h, v.sum(0), h.sum(0), z.T @ h, z.sum(0)
    model = echo_v.T @ echo_h, echo_v.sum(0), echo_h.sum(0), echo_z.T @ echo_h, echo_z.sum(0)

    assert machine.learn(x[:50], y[:50]) == pytest.approx([error], abs=1e-5)
    for name, seen, echoed in zip(names.split(), data, model, strict=True):
        expected = getattr(before, name) - 0.05 * (echoed - theta * seen) / 50
        np.testing.assert_allclose(getattr(machine, name), expected, atol=1e-5, err_msg=name)


def test_the_literal_granger_test_equals_statsmodels():
    errors = 1 + 0.01 * np.random.default_rng(0).normal(size=32)
    trend = LiteralTrend(alpha=0.05, max_window=100, min_shift=0, settling=10)
    alarms = trend.update_many(errors)
    steps = np.diff([np.polyfit(np.arange(n), errors[:n], 1)[0] for n in range(11, 33)])
    fit = sm.OLS(steps[1:], sm.add_constant(steps[:-1])).fit()
    assert trend.latest_test.f_statistic == pytest.approx(fit.fvalue)
    assert trend.latest_test.p_value == pytest.approx(fit.f_pvalue)
    assert alarms.tolist() == ([31] if fit.f_pvalue >= 0.05 else [])


@pytest.mark.parametrize("seed", range(100, 103))
def test_bursts_are_waited_out_and_a_drift_soon_after_one_is_not(seed):
    x = np.random.default_rng(seed).normal(size=(ROWS, 6))
    rows = np.arange(ROWS)
    y = (x[rows, (rows >= CHANGE).astype(int)] > 0).astype(np.int64)
    for start, length in (5010, 250), (9033, 400), (CHANGE - 1500, 250):
        y[start : start + length] ^= 1
    assert (RRBMDD().update_many(x, y) < CHANGE).sum() == 3

    detector = RRBMDD(longest_burst=400)
    assert not len(detector.update_many(x[:5300], y[:5300]))
    assert detector.warning_detected
    (alarm,) = 5300 + detector.update_many(x[5300:], y[5300:])
    (wait,) = detector.warning_rows
    assert CHANGE <= alarm - wait < CHANGE + 200
    assert 400 < wait <= 800
    assert not detector.warning_detected


def test_the_literal_preset_cannot_wait():
    with pytest.raises(InputError, match="no longest_burst"):
        RRBMDD.preset("literal", longest_burst=400)


@pytest.mark.parametrize("name", ["literal", "balanced", "waiting"])
def test_a_stored_variant_carries_on(name):
    with np.load(Path(__file__).parent / "traces" / "rrbm-variants-format-1.npz") as file:
        arrays = {key.partition(".")[2]: file[key] for key in file if key.startswith(f"{name}.")}
    header = json.loads(arrays.pop("header").item())
    x = np.arange(9000)[:, None] * [37, 61] % [101, 103]
    y = (x[:, 0] > 50) ^ (np.arange(9000) >= 5000) & (x[:, 1] > 30)
    whole, resumed = RRBMDD(**header["parameters"]), RRBMDD.restore(header | {"arrays": arrays})
    alarms = whole.update_many(x, y)
    later = 5220 + resumed.update_many(x[5220:], y[5220:])
    assert later.tolist() == alarms[alarms >= 5220].tolist()
    assert resumed.reconstruction_errors == pytest.approx(whole.reconstruction_errors[104:], 1e-3)
