"""Behaviour that River is no oracle for."""

import numpy as np
import pytest
from scipy.stats import hypergeom, mannwhitneyu, ranksums

from driftsieve.detectors import ADWIN, DDM, EDDM, FHDDM, KSWIN, RDDM, WSTD, MannWhitneyU, Threshold
from driftsieve.errors import InputError


@pytest.mark.parametrize("tied", [False, True])
def test_mann_whitney_agrees_with_scipy_and_learns_a_new_reference(tied):
    size, alpha = 25, 0.005
    values = np.random.default_rng(1).normal(np.repeat([0, -1, 1.5, 3], 120))
    if tied:
        values = values.clip(0).round()
    detector, start, alarms = MannWhitneyU(size, alpha), 0, 0
    for stop, value in enumerate(values, 1):
        detector.update(value)
        if stop - start < 2 * size:
            assert detector.p_value is None
            assert not detector.drift_detected
            continue
        windows = values[stop - size : stop], values[start : start + size]
        expected = mannwhitneyu(*windows, alternative="greater", method="asymptotic").pvalue
        assert detector.p_value == pytest.approx(expected, rel=1e-9)
        assert detector.drift_detected == (expected < alpha)
        if detector.drift_detected:
            start, alarms = stop, alarms + 1
    assert alarms >= 2


def test_wstd_agrees_with_scipy_and_starts_afresh():
    size, most_old = 20, 70
    values = np.random.default_rng(1).random(600) < np.repeat([0.1, 0.8, 0.1, 0.9], 150)
    detector, start, signs = WSTD(size, 0.05, 0.003, most_old), 0, []
    for stop, value in enumerate(values, 1):
        detector.update(value)
        if stop - start < 2 * size:
            assert detector.p_value is None
            assert not (detector.drift_detected or detector.warning_detected)
            continue
        older = values[max(start, stop - size - most_old) : stop - size]
        expected = ranksums(values[stop - size : stop] * 1.0, older * 1.0)
        assert (detector.statistic, detector.p_value) == pytest.approx(tuple(expected), rel=1e-9)
        assert detector.drift_detected == (expected.pvalue < 0.003)
        assert detector.warning_detected == (0.003 <= expected.pvalue < 0.05)
        if detector.drift_detected:
            start = stop
            signs.append(np.sign(detector.statistic))
    assert signs == [1, -1, 1]


@pytest.mark.parametrize("sign", [1, -1])
def test_kswin_draws_every_older_value_with_the_same_chance(sign):
    # Against ten zeros, the statistic is the number of the other values among the ten drawn.
    window = [sign] * 12 + [0] * 27
    drawn = []
    for seed in range(600):
        detector = KSWIN(window_size=40, stat_size=10, seed=seed, window=window)
        detector.update(0)
        drawn.append(detector.snapshot()["arrays"]["state"]["gap"][0])
    expected = hypergeom(30, 12, 10)
    assert np.mean(drawn) == pytest.approx(expected.mean(), abs=0.15)
    assert np.std(drawn) == pytest.approx(expected.std(), abs=0.12)


@pytest.mark.parametrize(
    ("warm_up", "tail"), [(100, 0.05), (100, 0.07), (37, 0.05), (10, 0.01), (50, 0.99)]
)
def test_the_quantile_rule_alarms_on_values_that_the_warm_up_seldom_reached(warm_up, tail):
    seen = np.random.default_rng(warm_up).normal(size=warm_up).round(2)
    probes = np.concatenate([seen - 0.001, seen, seen + 0.001])
    detector = Threshold(None, warm_up, rule="quantile", tail=tail)
    assert not len(detector.update_many(seen))
    rare = (seen >= probes[:, None]).mean(axis=1) < tail
    assert detector.update_many(probes).tolist() == np.flatnonzero(rare).tolist()


def test_the_deviations_rule_is_the_mean_plus_sample_deviations():
    seen = np.random.default_rng(0).exponential(0.01, 100) + 1e4
    detector = Threshold(None, margin=2.0, rule="deviations")
    detector.update_many([np.nan, *seen, 1e9])
    assert detector.threshold == pytest.approx(2 * (seen.mean() + 3 * seen.std(ddof=1)), rel=1e-13)


@pytest.mark.parametrize(
    ("kind", "parameters", "message"),
    [
        (Threshold, {"rule": "quantile"}, "needs threshold=None"),
        (Threshold, {"threshold": None, "rule": "deviations", "warm_up": 1}, "warm_up"),
        (Threshold, {"threshold": None, "rule": "quantile", "warm_up": 10**12}, "warm_up"),
        (KSWIN, {"window_size": 59}, "at least twice stat_size"),
        (FHDDM, {"short_window_size": 101}, "short_window_size must be at most 100"),
        (FHDDM, {"sliding_window_size": 10**12}, "at most"),
        (RDDM, {"max_concept_size": 7000}, "max_concept_size"),
        (WSTD, {"max_old_size": 29}, "max_old_size"),
    ],
)
def test_parameters_that_do_not_fit_together_are_refused(kind, parameters, message):
    with pytest.raises(InputError, match=message):
        kind(**parameters)


def test_a_fixed_threshold_fires_on_each_value_above_it():
    assert Threshold().update_many([0.016, 0.015, 0.4, 0.4, -1]).tolist() == [0, 2, 3]


def test_a_learned_threshold_counts_only_finite_values_and_then_stays():
    detector = Threshold(None, warm_up=3, margin=1.5)
    assert not len(detector.update_many([1, np.inf, 4]))
    assert detector.threshold is None
    assert detector.update_many([2, 6, 9, 7]).tolist() == [2, 3]
    assert detector.threshold == 6


def test_ddm_is_not_blinded_by_a_value_outside_the_unit_interval():
    assert len(DDM().update_many([1e9] + [0, 0, 0, 1] * 100 + [1] * 100)) == 1


def test_adwin_is_not_blinded_by_a_huge_value():
    assert len(ADWIN().update_many([0.0] * 300 + [1e300] * 300))


def test_eddm_needs_its_warning_before_its_alarm():
    with pytest.raises(InputError, match="alpha must be at least beta"):
        EDDM(alpha=0.8, beta=0.9)
