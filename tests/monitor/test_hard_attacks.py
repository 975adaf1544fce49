"""Attacks that are shaped to pass for drift, or to slip through beside another."""

import numpy as np
import pytest
from scipy.signal import lfilter
from support.streams import attacked, watch

from driftsieve import Monitor

ROWS = 14_000
POSITION = np.arange(ROWS)


@pytest.fixture
def stream():
    """Features, and labels that are safe to write to."""
    *features, labels = attacked("hyperplane", ROWS)[0].columns.values()
    return np.column_stack(features), labels.to_numpy().copy()


def watched(points, labels):
    return watch(Monitor(), {**dict(enumerate(points.T)), "label": labels})


def between(start, stop):
    return (start <= POSITION) & (stop > POSITION)


def ordered_stream(seed=0):
    points = lfilter([0.4], [1, -0.9], np.random.default_rng(seed).normal(size=(3, ROWS))).T
    return points, (points.sum(axis=1) > 0).astype(int)


@pytest.mark.parametrize("deviations", [5, 30, 1000])
def test_a_burst_of_wild_features_leaves_the_scaling_as_it_was(stream, deviations):
    (points, labels), rng = stream, np.random.default_rng(0)
    points[4000:4400] += 0.3 * deviations * rng.choice([-1, 1], 10)
    labels[4000:4400] = rng.integers(2, size=400)
    assert watched(points, labels).verdicts == [("poisoning", "concept")]


def test_two_bursts_in_quick_succession_are_no_drift(stream):
    points, labels = stream
    poisoned = between(6030, 6230) | between(6400, 6600)
    told = watched(points, labels ^ poisoned)
    assert {kind for kind, _ in told.verdicts} == {"poisoning"}
    assert told.quarantined[poisoned].mean() > 0.95


def test_a_minority_with_shifted_features_is_an_attack_though_it_could_be_learned(stream):
    points, labels = stream
    points[between(6000, 11_000) & (np.random.default_rng(0).random(ROWS) < 0.2)] += 1
    told = watched(points, labels)
    assert told.verdicts == [("poisoning", "instance")]
    assert told.of_type("ended")[0].evidence["last_position"] == pytest.approx(11_000, abs=200)


def test_a_campaign_that_weakens_has_not_ended(stream):
    points, labels = stream
    rate = 0.3 * between(4000, 7000) + 0.1 * between(7000, 12_000)
    flipped = np.random.default_rng(0).random(ROWS) < rate
    told = watched(points, labels ^ flipped)
    (end,) = told.of_type("ended")
    assert end.evidence["last_position"] == pytest.approx(12_000, abs=200)
    assert told.quarantined[flipped].mean() > 0.95


def test_one_label_repeated_through_an_ordered_stream_is_a_burst():
    points, labels = ordered_stream()
    labels[9000:9300] = 1
    assert watched(points, labels).verdicts == [("poisoning", "concept")]


@pytest.mark.parametrize("seed", range(12))
def test_a_model_that_is_wrong_on_every_row_breaks_nothing(seed):
    points, labels = ordered_stream(seed)
    start = 5000 + 17 * seed
    labels[start : start + 600] = 2
    labels[start + 600 : start + 800] = np.random.default_rng(seed).integers(3, 9, 200)
    assert len(watched(points, labels).holders) == ROWS
