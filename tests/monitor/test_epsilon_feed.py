"""What goes to the verifier, and what the detectors make of the values that come back."""

import numpy as np
import pytest
from support.streams import eventful

from driftsieve import Monitor
from driftsieve.monitor.epsilon_watch import EpsilonWatch
from driftsieve.monitor.events import Origin


def test_each_sampled_row_is_one_that_its_own_model_version_gets_wrong():
    batch = eventful(family="sea")[0]
    labels = batch.column("label").to_numpy()
    class_numbers = labels ^ labels[0]
    groups = Monitor().update(batch).misclassified
    assert len({group.model.version for group in groups}) == len(groups) > 10
    for group in groups:
        (first, first_bias), (second, second_bias) = group.model.layers
        logits = np.maximum(group.points @ first.T + first_bias, 0) @ second.T + second_bias
        assert (logits.argmax(axis=1) != class_numbers[group.positions]).all()
        raw = np.column_stack([batch.column(f"x{n}") for n in range(3)])[group.positions]
        assert group.points == pytest.approx(raw / 10, abs=0.04)


@pytest.mark.parametrize("cap", [3, 25, 100])
def test_the_sample_is_capped_per_thousand_records(cap):
    groups = Monitor(epsilon_sample=cap).update(eventful(family="led")[0]).misclassified
    positions = np.concatenate([group.positions for group in groups])
    assert np.bincount(positions // 1000)[2:].tolist() == [cap] * 12


def test_one_lasting_rise_is_one_alarm_from_each_detector_however_values_repeat():
    rng = np.random.default_rng(0)
    positions = np.arange(0, 9000, 10)
    values = rng.uniform(0, np.where(positions < 5000, 0.01, 0.2))
    values[::50] = np.nan
    events = EpsilonWatch(Origin("m", 0)).update(positions, values)
    assert [event.detector for event in events] == ["Threshold", "MannWhitneyU"]
    assert all(5000 <= event.position < 5700 for event in events)

    watch, repeated = EpsilonWatch(Origin("m", 0)), []
    for start in range(0, 900, 70):
        stretch = slice(max(start - 100, 0), start + 70)
        repeated += watch.update(positions[stretch], values[stretch])
    assert repeated == events
