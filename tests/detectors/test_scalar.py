"""Behaviour that River is no oracle for."""

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from driftsieve.detectors import ADWIN, DDM, EDDM, MannWhitneyU, Threshold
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
