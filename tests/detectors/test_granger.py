"""The Granger step against statsmodels, and on made-up error curves."""

import numpy as np
import pytest
from statsmodels.regression.linear_model import OLS

from driftsieve.detectors.rrbm.trend import ErrorTrend


def error_trend():
    return ErrorTrend(alpha=1e-4, max_window=300, min_shift=0.01, settling=0)


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(0.5, 0.03, count)


@pytest.mark.parametrize(("count", "jump"), [(60, 0.2), (150, -0.05), (500, 0.03), (500, -0.3)])
def test_an_alarm_has_the_figures_of_the_nested_regression(count, jump):
    errors = noise(count + 40) + jump * (np.arange(count + 40) >= count)
    trend = error_trend()
    (alarm,) = trend.update_many(errors)
    test = trend.latest_alarm
    assert alarm >= count
    assert test.window == min(alarm, 300)

    window = errors[alarm - test.window : alarm + 1]
    time = np.arange(test.window)
    past = np.column_stack([np.ones(test.window), time, window[:-1]])
    full = OLS(window[1:], np.column_stack([past, time >= test.window - test.span])).fit()
    f_statistic, p_value, _ = full.compare_f_test(OLS(window[1:], past).fit())
    assert test.f_statistic == pytest.approx(f_statistic, rel=1e-6)
    assert test.p_value == pytest.approx(p_value, rel=1e-5, abs=0)
    assert test.p_value < 1e-4 / 4
    assert test.shift == pytest.approx(full.params[-1])
    assert test.trend == pytest.approx(np.polyfit(time, window[1:], 1)[0])


def test_a_learning_curve_is_no_drift():
    assert not len(error_trend().update_many(noise(1000) / 10 + np.exp(-np.arange(1000) / 80)))


def test_errors_that_come_in_runs_are_no_drift():
    errors = noise(2000) - 0.5
    for t in range(1, len(errors)):
        errors[t] += 0.8 * errors[t - 1]
    assert not len(error_trend().update_many(errors))


def test_the_window_shrinks_while_the_level_moves():
    steady, moving = error_trend(), error_trend()
    steady.update_many(noise(400))
    assert not len(moving.update_many(noise(400) + np.linspace(3, 0, 400)))
    assert moving.latest_test.window < 200 < steady.latest_test.window
