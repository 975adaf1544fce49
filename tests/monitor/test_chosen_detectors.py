"""Detectors by name in a monitor's settings."""

from collections import Counter

import numpy as np
import pytest
from support.streams import attacked, watch

from driftsieve import Monitor
from driftsieve.agents.settings import AgentSettings
from driftsieve.detectors import ADWIN, FHDDM, catalogue
from driftsieve.errors import InputError
from driftsieve.monitor.epsilon_watch import EpsilonWatch
from driftsieve.monitor.events import Origin
from driftsieve.monitor.panel import seats_for
from driftsieve.monitor.settings import MonitorSettings


@pytest.fixture(scope="module")
def stream():
    """The user's model errs on 5% of the rows, and from 6,000 on 40%."""
    batch, rng = attacked("sea", 9000)[0], np.random.default_rng(0)
    wrong = rng.random(9000) < np.where(np.arange(9000) < 6000, 0.05, 0.4)
    return {**batch.columns, "guess": batch.column("label").to_numpy() ^ wrong}, wrong


def alarms(events):
    return [(e.detector, e.position) for e in events if e.detector not in (None, "RRBMDD")]


def test_a_chosen_detector_alarms_where_it_would_alone_and_sways_no_verdict(stream):
    columns, wrong = stream
    told = watch(
        Monitor(prediction="guess", error_detectors=["fhddm(confidence_level=1e-4)"]), columns
    )
    first = 2000 + FHDDM(confidence_level=1e-4).update_many(wrong[2000:])[0]
    assert alarms(told.events)[0] == ("FHDDM", first)
    usual = watch(Monitor(prediction="guess"), columns)
    assert told.of_type("warning", "undecided") == usual.of_type("warning", "undecided") != []
    assert told.holders == usual.holders


def test_text_tables_and_objects_name_the_same_detector(tmp_path):
    (tmp_path / "a.toml").write_text(
        '[kafka]\nbootstrap = "b"\n[monitor]\ntopic = "t"\nlabel = "y"\n'
        'error_detectors = [{name = "ADWIN", delta = 0.01}]\nepsilon_detectors = ["KSWIN"]\n'
    )
    from_toml = AgentSettings.read(tmp_path / "a.toml").monitor.monitor_settings
    assert from_toml.epsilon_detectors == ("KSWIN",)
    others = [Monitor(error_detectors=[d]).settings for d in ("ADWIN(delta=1e-2)", ADWIN(0.01))]
    for settings in (from_toml, *others):
        (seat,) = seats_for("errors", settings.error_detectors)
        assert repr(seat.detector) == repr(ADWIN(delta=0.01))


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (["DMM"], "no detector 'DMM'; choose from ADWIN"),
        (["ADWIN(delt=1)"], "no parameter 'delt'"),
        (["ADWIN(delta=7)"], "ADWIN: delta must"),
        (["ADWIN(0.1)"], "parameter=value"),
        (["ADWIN(delta=print(1))"], "parameter=value"),
        ([{"delta": 0.1}], "needs a name"),
        (["ADWIN", "adwin(delta=0.1)"], "named twice"),
        (["RRBM-DD"], "takes features and labels"),
    ],
)
def test_a_bad_choice_is_named(choices, message):
    with pytest.raises(InputError, match=message):
        Monitor(error_detectors=choices)


def test_a_changed_list_keeps_the_monitor_and_the_detectors_that_stay(stream):
    columns, _ = stream
    first, rest = ({k: v[part] for k, v in columns.items()} for part in np.s_[:5950, 5950:])
    monitor = Monitor(prediction="guess", error_detectors=["ADWIN", "DDM"])
    monitor.update(first)
    changed = MonitorSettings(prediction="guess", error_detectors=["Threshold", "ADWIN"])
    resumed = Monitor.restore(monitor.snapshot(), changed).update(rest)
    unchanged = monitor.update(rest)
    for kept in ("ADWIN", None):
        same = [[e for e in each.events if e.detector == kept] for each in (resumed, unchanged)]
        assert same[0] == same[1] != []
    assert resumed.routes == unchanged.routes
    assert {name for name, _ in alarms(resumed.events)} == {"ADWIN", "Threshold"}


def test_one_lasting_rise_is_one_alarm_from_each_detector_however_values_are_cut():
    names = [name for name in catalogue.NAMES if catalogue.find(name).accepts_real_values]
    positions = np.arange(0, 24_000, 20)
    values = np.random.default_rng(0).random(1200) * np.where(positions < 12_000, 0.02, 0.4)
    whole, cut = (EpsilonWatch(Origin("m", 0)).using(names) for _ in range(2))
    events = whole.update(positions, values)
    after = Counter(event.detector for event in events if 12_000 <= event.position < 16_000)
    assert {"ADWIN", "KSWIN", "MannWhitneyU", "Threshold"} <= after.keys()
    assert set(after.values()) == {1}
    parts = [slice(start, start + 7) for start in range(0, 1200, 7)]
    assert [e for part in parts for e in cut.update(positions[part], values[part])] == events
    assert next(e.id for e in events if e.detector == "ADWIN").endswith(":alarm:ADWIN:epsilon")


def test_a_second_change_alarms_again():
    (seat,) = seats_for("epsilon", ["Threshold(threshold=0.5)"])
    values = np.zeros(6000)
    values[[100, 900, 1800, 2900, 4000, 5500]] = 1
    values[4001:5450] = np.nan
    assert seat.alarms(range(6000), values) == [100, 2900, 4000]


def test_a_changed_list_on_epsilon_keeps_the_threshold_that_was_learned():
    watch = EpsilonWatch(Origin("m", 0))
    watch.update(np.arange(50), np.full(50, 0.01))
    changed = watch.using(["KSWIN", "threshold"])
    (event,) = changed.update(np.arange(52), np.full(52, 0.1))
    assert (event.detector, event.position) == ("Threshold", 50)
