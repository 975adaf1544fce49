import numpy as np
import pytest

from driftsieve.streams.batch import Batch
from driftsieve.streams.encoding import MAX_CATEGORIES, MAX_INPUTS, FeatureEncoder
from driftsieve.streams.scaling import Scaler


def test_inputs_follow_first_appearance_and_then_the_fields_name():
    records = [{"b": "NL", "a": 2}, {"b": "BE", "a": "high"}, {"c": 0.5, "b": "NL"}]
    encoder = FeatureEncoder()
    values = encoder.encode(Batch.from_records(records), position=10)
    assert np.nan_to_num(values, nan=-1).tolist() == [
        [2, 1, -1, -1, -1],
        [-1, -1, 1, 1, -1],
        [-1, 1, -1, -1, 0.5],
    ]
    assert [encoder.width_at(position) for position in (10, 11, 12, 13)] == [0, 2, 4, 5]


def test_categories_and_inputs_are_bounded():
    encoder = FeatureEncoder()
    values = encoder.encode(Batch.of({"key": [f"k{n}" for n in range(500)]}), 0)
    assert np.nansum(values, axis=0).tolist() == [1] * MAX_CATEGORIES + [500 - MAX_CATEGORIES]
    wide = Batch.of({f"f{n}": ["a", "b"] for n in range(1500)})
    assert encoder.encode(wide, 500).shape == (2, MAX_INPUTS)


def scores_of(values, is_number):
    scaler = Scaler()
    scaler.add_inputs(values[:1000], is_number)
    return np.concatenate([scaler.scale(block) for block in np.split(values, len(values) // 100)])


def test_scores_are_z_scores_whatever_the_outliers():
    clean = np.random.default_rng(0).normal(1e9, 30, (8000, 1))
    values = clean.copy()
    values[[0, 500, 4000], 0] = [1e300, -1e20, np.nan]
    scores = scores_of(values, [True])[:, 0]
    assert scores[[0, 500, 4000]].tolist() == [5, -5, 0]
    assert scores[5000:] == pytest.approx((clean[5000:, 0] - clean.mean()) / clean.std(), abs=0.08)


def test_indicators_pass_and_a_constant_column_takes_its_scale_when_it_moves():
    rng = np.random.default_rng(0)
    waking = np.where(np.arange(8000) < 3000, 7.0, rng.normal(7, 1e-4, 8000))
    indicator = np.where(rng.random(8000) < 0.1, 1.0, np.nan)
    scores = scores_of(np.column_stack([waking, indicator]), [True, False])
    assert not scores[:3000, 0].any()
    assert scores[6000:, 0].std() == pytest.approx(1, abs=0.1)
    assert (scores[:, 1] == np.nan_to_num(indicator)).all()
