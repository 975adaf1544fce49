"""The adaptive tree as the watched model."""

import numpy as np
import pytest
from support.streams import Told, eventful, watch

from driftsieve import Monitor
from driftsieve.errors import InputError
from driftsieve.learners.tree import HoeffdingAdaptiveTree
from driftsieve.monitor.settings import MonitorSettings


def test_it_learns_the_clean_rows_alone_and_its_errors_are_reported(monkeypatch):
    learned, predicted = [], []
    learn, predict = HoeffdingAdaptiveTree.learn, HoeffdingAdaptiveTree.predict

    def noting_learn(tree, points, labels):
        learned.extend(labels)
        learn(tree, points, labels)

    def noting_predict(tree, points):
        predicted.append(predict(tree, points))
        return predicted[-1]

    monkeypatch.setattr(HoeffdingAdaptiveTree, "learn", noting_learn)
    monkeypatch.setattr(HoeffdingAdaptiveTree, "predict", noting_predict)
    batch, monitor = eventful()[0], Monitor(learner="tree")
    output = monitor.update(batch)
    told = Told().add(output).add(monitor.finish())
    assert told.verdicts == [("drift", None), ("poisoning", "instance"), ("poisoning", "concept")]
    labels = batch.column("label").to_numpy()
    classes = labels ^ labels[0]
    assert learned == classes[~told.quarantined].tolist()
    error_rates = (np.array(predicted) != classes.reshape(-1, 100)).mean(axis=1)[20:]
    assert [reading.error_rate for reading in output.readings] == error_rates.tolist()
    assert error_rates[:20].mean() < 0.2


def test_neither_batches_nor_snapshots_change_the_output():
    batch = eventful(family="tree")[0]
    monitor, told = Monitor(learner="tree"), Told()
    for start in range(0, len(batch), 1237):
        told.add(monitor.update(batch.slice(start, start + 1237)))
        monitor = Monitor.restore(monitor.snapshot())
    assert told.add(monitor.finish()) == watch(Monitor(learner="tree"), batch)


def test_a_flag_and_a_late_category_that_decide_the_label_are_learned_exactly():
    rng, rows = np.random.default_rng(0), np.arange(9000)
    flags = rng.random(9000) < 0.5 + 0.3 * np.sin(rows / 300)
    towns = np.where((rows > 4000) & (rng.random(9000) < 0.3), "north", "south")
    columns = {
        "flag": flags,
        "town": towns,
        "x": rng.random(9000),
        "label": flags | (towns == "north"),
    }
    rates = [reading.error_rate for reading in Monitor(learner="tree").update(columns).readings]
    assert max(rates[:20]) == max(rates[-10:]) == 0 < rates[21]


def test_it_takes_the_place_of_no_other_watched_model():
    with pytest.raises(InputError, match="not both"):
        Monitor(learner="tree", prediction="guess")
    with pytest.raises(InputError, match="learner was 'network'"):
        Monitor.restore(Monitor().snapshot(), MonitorSettings(learner="tree"))
