"""A monitor that has been through campaigns and drifts is as good as a new one."""

import numpy as np
import pytest
from scipy.signal import lfilter
from support.streams import attacked, watch

from driftsieve import Monitor
from driftsieve.streams.attacks import Attack


def monitor():
    return Monitor(epsilon_sample=0)


@pytest.mark.parametrize(("family", "seed"), [("hyperplane", 215), ("rbf", 61), ("rbf", 141)])
def test_the_noise_after_a_campaign_is_no_second_campaign(family, seed):
    """With these seeds, the first rows after the campaign happen to have hardly any noise."""
    attacks = [Attack("flip", start, 3000, 0.2) for start in (8000, 18_000)]
    records, _ = attacked(family, 24_000, attacks=attacks, noise=0.05, seed=seed)
    told = watch(monitor(), records)
    assert [each.type for each in told.of_type("poisoning", "ended")] == ["poisoning", "ended"] * 2
    assert not told.quarantined[12_000:17_500].any()


@pytest.mark.parametrize("seed", [494, 656])
def test_the_noise_after_a_drift_is_no_campaign(seed):
    """With these seeds, the challenger's last rows happen to have little noise."""
    records, _ = attacked("sea", 18_000, drifts=[10_000], noise=0.2, seed=seed)
    assert watch(monitor(), records).verdicts == [("drift", None)]


def test_noise_that_left_with_its_concept_hides_no_attack():
    rng, position = np.random.default_rng(0), np.arange(18_000)
    points, chance = rng.normal(size=(4, len(position))), rng.random(len(position))
    flipped = (position >= 11_500) & (position < 14_500) & (chance < 0.2)
    labels = np.where(position < 10_000, (points[0] > 0) ^ (chance < 0.2), points[1] > 0)
    told = watch(monitor(), {**dict(enumerate(points)), "label": labels ^ flipped})
    assert told.verdicts == [("drift", None), ("poisoning", "instance")]
    assert told.quarantined[flipped].mean() > 0.9


def test_overlapping_campaigns_hide_no_later_attack():
    rng, position = np.random.default_rng(0), np.arange(24_000)
    points, sources = rng.normal(size=(4, len(position))), rng.integers(10, size=len(position))
    lies = (sources < 3) & (position > 5000) & (position < 12_000)
    lies |= (sources == 5) & (position > 9000) & (position < 15_000)
    lies |= (rng.random(len(position)) < 0.05) & (position > 17_000) & (position < 20_000)
    records = {**dict(enumerate(points)), "source": sources, "label": (points[0] > 0) ^ lies}
    told = watch(Monitor(source="source", epsilon_sample=0), records)
    onsets = [event.onset for event in told.of_type("poisoning")]
    assert onsets == pytest.approx([5000, 9000, 17_000], abs=300)


def test_the_model_learns_its_fortieth_concept_as_well_as_a_new_one_would():
    records, _ = attacked("tree", 800_000, drifts=range(20_000, 800_000, 20_000))

    def final_error(start):
        readings = monitor().update(records.take(np.arange(start, 800_000))).readings
        return np.mean([reading.error_rate for reading in readings[-50:]])

    assert final_error(0) < final_error(760_000) + 0.02


def test_the_witness_of_an_ordered_stream_errs_no_more_with_age():
    rng, watching, error_rates = np.random.default_rng(1), monitor(), []
    for _ in range(80):
        points = lfilter([0.4], [1, -0.9], rng.normal(size=(8, 25_000))).T
        first, second, third = points[:, rng.choice(8, 3, replace=False)].T
        labels = (first > 0) ^ (second > 0) | (third > 1)
        watching.update({**dict(enumerate(points.T)), "label": labels})
        error_rates.append(watching._state.engine.judge.habits.live.errors.rate)
    assert np.mean(error_rates[-20:]) < 1.1 * np.mean(error_rates[:10])
