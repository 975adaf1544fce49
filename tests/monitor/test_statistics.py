"""The judge's small statistics against brute force and scipy."""

import numpy as np
import pytest
from scipy.stats import binom

from driftsieve.monitor.runs import likeliest_run
from driftsieve.monitor.signals import Baseline, log_likelihood_ratio


def test_the_log_likelihood_ratio_is_the_binomials():
    expected = binom.logpmf(13, 100, 0.2) - binom.logpmf(13, 100, 0.05)
    assert log_likelihood_ratio(13, 100, 0.05, 0.2) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_the_likeliest_run_is_the_best_of_all_stretches(seed):
    rng = np.random.default_rng(seed)
    wrong = rng.random(150) < np.where(abs(np.arange(150) - 50) < 30, 0.7, 0.1)
    rates = 0.1 + 0.9 * np.array([0.01, 0.04, 0.1, 0.2, 0.35, 0.6, 0.9])
    evidence, start, stop = max(
        (log_likelihood_ratio(wrong[a:b].sum(), b - a, 0.1, rate), a, b)
        for a in range(150)
        for b in range(a + 40, 151)
        for rate in rates
    )
    run = likeliest_run(wrong, 1000, 0.1)
    assert (run.start, run.stop, run.evidence) == (
        1000 + start,
        1000 + stop,
        pytest.approx(evidence),
    )


@pytest.mark.parametrize(("run_length", "least", "most"), [(1, 1, 1.8), (10, 5, 18)])
def test_dispersion_is_the_length_of_the_runs_in_which_errors_come(run_length, least, most):
    baseline = Baseline()
    for runs in np.random.default_rng(0).binomial(100 // run_length, 0.3, size=400):
        baseline.learn(int(runs) * run_length, 100)
    assert least <= baseline.dispersion <= most
    assert baseline.rate == pytest.approx(0.3, abs=0.05)
