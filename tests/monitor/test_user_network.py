"""Epsilon* of the user's network, against a formula."""

import numpy as np
import pytest
from support import user_model
from support.user_model import RANGES, SETTINGS, check_values, distances, network, records

from driftsieve import Monitor
from driftsieve.errors import InputError
from driftsieve.monitor.user_network import UserNetwork
from driftsieve.streams.batch import Batch
from driftsieve.verifier_workers.meter import EpsilonMeter

ROWS = np.arange(12_000)
THRESHOLDS = np.where(ROWS < 6050, 8.0, 9.0)
"""The second version is worse, so its errors lie further from its boundary."""


@pytest.fixture(scope="module")
def stream():
    return records(np.where(ROWS < 10_000, 8, 5), THRESHOLDS, np.where(ROWS < 6050, 1, 2))


@pytest.fixture
def networks(tmp_path):
    return {"1.0": network(tmp_path, 8), 2: network(tmp_path, 9)}


def measure(stream, networks):
    monitor = Monitor(**SETTINGS)
    meter = EpsilonMeter(monitor, networks)
    return meter.update(monitor.update(stream)), meter


def test_each_error_meets_its_own_version_and_only_the_drift_alarms(stream, networks):
    measured, meter = measure(stream, networks)
    check_values(measured.values, distances(stream, THRESHOLDS)[measured.positions])
    wrong = np.array(stream.column("label")) != np.array(stream.column("guess"))
    assert wrong[measured.positions].all()
    assert np.bincount(np.array(measured.positions) // 100).max() == 10
    assert measured.restarts == [min(p for p in measured.positions if p >= 6050)]
    assert [event.detector for event in measured.events] == ["Threshold", "MannWhitneyU"]
    assert all(10_000 <= event.position < 11_000 for event in measured.events)
    assert not meter.remarks()


def test_neither_batches_nor_snapshots_change_values_and_verdicts_ignore_them(stream, networks):
    whole, _ = measure(stream, networks)
    monitor, saved, events, values, alarms = Monitor(**SETTINGS), None, [], [], []
    for start in range(0, len(stream), 1033):
        meter = EpsilonMeter(monitor, networks, snapshot=saved)
        output = monitor.update(stream.slice(start, start + 1033))
        measured = meter.update(output)
        events += output.events
        values += zip(measured.positions, measured.values, strict=True)
        alarms += measured.events
        monitor, saved = Monitor.restore(monitor.snapshot()), meter.snapshot()
    assert values == list(zip(whole.positions, whole.values, strict=True))
    assert alarms == whole.events
    assert events == Monitor(**SETTINGS | {"epsilon_of": "built-in"}).update(stream).events


def test_rows_that_cannot_be_verified_get_no_value_and_a_reason(stream, networks):
    columns = {name: column.to_pylist() for name, column in stream.columns.items()}
    for row in range(2000, 3000):
        columns["amount"][row] = (None, "a lot", 1e300)[row % 3]
    columns["build"][3000:4000] = [None] * 1000
    measured, meter = measure(Batch.from_columns(columns), {1: networks["1.0"]})
    positions, has_value = np.array(measured.positions), ~np.isnan(measured.values)
    assert 3 not in positions // 1000
    assert has_value.tolist() == ((positions >= 4000) & (positions < 6050)).tolist()
    unknown, incomplete = meter.remarks()
    assert f"{(positions >= 6050).sum()} of {len(positions)}" in unknown
    assert "('2')" in unknown
    assert incomplete.startswith(f"{(positions < 3000).sum()} of")


def test_a_network_that_did_not_make_the_predictions_is_noticed(stream, networks):
    measured, meter = measure(stream.slice(0, 10_000), {2: networks["1.0"]})
    assert "does not give their prediction" in meter.remarks()[-1]
    assert meter.outcomes["disagrees"] > 0.85 * sum(p >= 6050 for p in measured.positions)


def test_while_versions_take_turns_only_the_newest_is_sampled(networks):
    builds = np.where((ROWS > 4000) & (ROWS % 2 == 0), 2, 1)[:6000]
    measured, _ = measure(records(np.full(6000, 8), 7.0 + builds, builds), networks)
    assert len(measured.restarts) == 1
    assert {builds[p] for p in measured.positions if p > 4001} == {2}


def test_mistakes_are_named(tmp_path, networks):
    file = user_model.write_onnx(tmp_path / "m.onnx", 8)
    with pytest.raises(InputError, match="takes 3 inputs, but there are ranges for 1"):
        UserNetwork.read(file, {"age": (0, 1)})
    with pytest.raises(InputError, match="2 classes"):
        UserNetwork.read(file, RANGES, ["Yes", "yes"])
    with pytest.raises(InputError, match="needs a version"):
        EpsilonMeter(Monitor(**SETTINGS), networks[2])
    with pytest.raises(InputError, match="'age', which is set to be no feature"):
        EpsilonMeter(Monitor(**SETTINGS, ignore=["age"]), networks)
    with pytest.raises(InputError, match="epsilon_of"):
        EpsilonMeter(Monitor(), networks)
