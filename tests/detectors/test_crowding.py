import numpy as np
import pytest
from scipy.stats import chi2_contingency

from driftsieve.detectors import Crowding, MannWhitneyU
from driftsieve.detectors.catalogue import build_scalar
from driftsieve.errors import InputError


def by_definition(values, threshold, window):
    """Every band and stretch as a 2 by 2 table under scipy's G-test."""
    edges = [0, *(0.002 * 2 ** (step / 2) for step in range(16))]
    bands = [(0, edge, 0) for edge in [*edges[1:], np.inf]] + [(edge, np.inf, 2) for edge in edges]
    alarms = [-1]
    for index, value in enumerate(values):
        kept = values[max(alarms[-1] + 1, index + 1 - window) : index + 1]
        lengths = [n for n in 4 * 2 ** np.arange(10) if n < len(kept) and 2 * n <= window]

        def fires(low, high, handicap, length, kept=kept):
            inside = (low < kept) & (kept <= high)
            new, old = inside[-length:], inside[:-length]
            if new.mean() <= old.mean() + 0.2:  # Far too little for these short windows.
                return False
            table = [[part.sum(), (~part).sum()] for part in (new, old)]
            g = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
            return g / 2 > threshold + handicap + np.log(512 / length)

        if any(fires(*band, n) for band in bands if band[0] < value <= band[1] for n in lengths):
            alarms.append(index)
    return alarms[1:]


def test_alarms_are_those_of_the_g_tests():
    rng = np.random.default_rng(1)
    values = np.repeat([0.3, 0.02, 0.6, 0.004], 60) * rng.random(240) * (rng.random(240) < 0.8)
    expected = by_definition(values, 2.0, 50)
    assert len(expected) >= 3
    assert Crowding(2.0, 50).update_many(values).tolist() == expected


def noisy_stream(seed, noise, rows, drift_at, with_zeros):
    """A perfect model of a level border, which then moves by 0.1. Returns the rows and values."""
    rng = np.random.default_rng(seed)
    offset = rng.uniform(-0.5, 0.5, rows)
    drifted = (np.arange(rows) >= drift_at) & (offset > 0) & (offset < 0.1)
    wrong = drifted ^ (rng.random(rows) < noise)
    kept = np.flatnonzero(wrong | with_zeros)
    return kept, (wrong * np.minimum(abs(offset), 0.399))[kept]


@pytest.mark.parametrize("with_zeros", [True, False])
@pytest.mark.parametrize("noise", [0.1, 0.25])
def test_a_drift_is_found_under_noise_and_noise_alone_is_not(noise, with_zeros):
    caught = false_alarms = 0
    for seed in range(200, 220):
        rows, values = noisy_stream(seed, noise, 13_000, 10_000, with_zeros)
        alarms = rows[Crowding().update_many(values)]
        caught += (alarms >= 10_000).any()
        false_alarms += (alarms < 10_000).sum()
    assert caught >= 17
    assert false_alarms <= 6


def test_it_sees_a_drift_that_brings_the_errors_closer():
    rows, values = noisy_stream(200, 0.1, 8000, 5000, with_zeros=False)
    assert not (rows[MannWhitneyU().update_many(values)] >= 5000).any()
    assert 5000 < rows[build_scalar("crowding").update_many(values)[0]] < 5500


def test_a_snapshot_with_a_bin_that_does_not_exist_is_refused():
    snapshot = Crowding().snapshot()
    snapshot["arrays"]["bins"][5] = 200
    with pytest.raises(InputError, match="cannot restore"):
        Crowding.restore(snapshot)
