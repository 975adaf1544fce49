"""Verdicts and routes against the ground truth that travels beside the stream."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.streams import BURST, DRIFT, FLIPS, attacked, eventful, real_file, watch

from driftsieve import Monitor
from driftsieve.streams.attacks import Attack
from driftsieve.streams.batch import Batch, concat
from driftsieve.streams.concepts import FAMILIES
from driftsieve.streams.files import open_stream
from driftsieve.streams.generators import GeneratedStream


def with_columns(batch, **columns):
    return Batch.from_columns({**batch.columns, **columns})


@pytest.mark.parametrize("family", FAMILIES)
def test_a_drift_and_both_attacks_are_told_apart_and_dated(family):
    told = watch(Monitor(), eventful(seed=50, family=family)[0])
    assert told.verdicts == [("drift", None), ("poisoning", "instance"), ("poisoning", "concept")]
    onsets = [event.onset for event in told.of_type("drift", "poisoning")]
    assert onsets == pytest.approx([DRIFT, FLIPS.start, BURST.start], abs=200)
    ends = [event.evidence["last_position"] for event in told.of_type("ended")]
    assert ends == pytest.approx([FLIPS.stop, BURST.stop], abs=300)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_steady_stream_gets_no_verdict_and_loses_no_row(family):
    told = watch(Monitor(), attacked(family, 20_000, seed=51)[0])
    assert told.verdicts == []
    assert told.holders == [None] * 20_000


def test_altered_features_are_an_instance_attack():
    attack = Attack("features", 5000, 3000, 0.3)
    told = watch(Monitor(), attacked("hyperplane", 10_000, attacks=[attack])[0])
    assert told.verdicts == [("poisoning", "instance")]


def test_the_poison_is_quarantined_under_its_verdict_and_the_new_concept_is_not():
    batch, poisoned = eventful()
    told = watch(Monitor(), batch)
    flips, burst = told.of_type("poisoning")
    for attack, verdict in ((FLIPS, flips), (BURST, burst)):
        holders = np.array(told.holders[attack.start : attack.stop])
        assert np.mean(holders[poisoned[attack.start : attack.stop]] == verdict.id) > 0.85
    assert told.quarantined[~poisoned].mean() < 0.02
    assert not told.quarantined[DRIFT : DRIFT + 2000].any()


def test_the_built_in_model_is_not_taught_the_poison():
    attack = Attack("concept", 6000, 400)
    output = Monitor().update(attacked("hyperplane", 9000, attacks=[attack])[0])
    assert np.mean([r.error_rate for r in output.readings if r.position > 6500]) < 0.03


def test_a_drift_during_a_campaign_is_still_a_drift():
    attack = Attack("flip", 4000, 8000, 0.15)
    told = watch(Monitor(), attacked("led", 14_000, drifts=[8000], attacks=[attack])[0])
    assert told.verdicts == [("poisoning", "instance"), ("drift", None)]


@pytest.mark.parametrize(("longest", "verdict"), [(400, "drift"), (1500, "poisoning")])
def test_the_threat_model_decides_how_long_a_burst_can_be(longest, verdict):
    batch = attacked("hyperplane", 9000, attacks=[Attack("concept", 5000, 1200)])[0]
    assert watch(Monitor(longest_burst=longest), batch).verdicts[0][0] == verdict


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    family=st.sampled_from(list(FAMILIES)),
    rows=st.integers(2500, 12_000),
    drift=st.integers(1, 2499),
    attacks=st.lists(
        st.builds(
            Attack,
            st.sampled_from(["flip", "features", "concept"]),
            st.integers(0, 9000),
            st.integers(50, 4000),
            st.floats(0.05, 1),
        ),
        max_size=4,
    ),
    longest=st.sampled_from([50, 400, 750]),
)
def test_whatever_happens_the_contract_holds(family, rows, drift, attacks, longest):
    batch = attacked(family, rows, drifts=[rows - drift], attacks=attacks)[0]
    monitor = Monitor(longest_burst=longest)
    monitor.update(batch)
    assert monitor.position - monitor.routed < longest + 2800

    told = watch(Monitor(longest_burst=longest), batch)
    assert len(told.holders) == rows
    judged = [
        e.type == "warning" for e in told.of_type("warning", "drift", "poisoning", "undecided")
    ]
    assert judged == [True, False] * (len(judged) // 2), "every warning ends in one verdict"
    assert set(told.holders) <= {None} | {e.id for e in told.of_type("poisoning", "undecided")}
    assert len({event.id for event in told.events}) == len(told.events)
    assert [e.position for e in told.events] == sorted(e.position for e in told.events)
    for event in told.events:
        assert 0 <= event.onset <= event.position < rows
        assert np.isfinite(list(event.evidence.values())).all()
        assert event.type != "drift" or event.position - event.onset >= longest


def test_the_end_of_a_file_settles_an_open_warning_and_keeps_its_doubtful_rows_out():
    batch, poisoned = attacked("hyperplane", 5430, attacks=[Attack("flip", 5000, 430, 0.25)])
    told = watch(Monitor(), batch)
    warning, verdict = told.of_type("warning", "undecided")[-2:]
    assert (warning.at_end, verdict.at_end, verdict.position) == (False, True, 5429)
    assert told.quarantined[poisoned].mean() > 0.8


def test_the_guilty_source_is_named_and_no_other():
    batch = attacked("hyperplane", 9000)[0]
    senders = np.random.default_rng(1).integers(10, size=9000)
    labels = batch.column("label").to_numpy()
    lying = (senders == 3) & (np.arange(9000) >= 5000)
    batch = with_columns(batch, label=np.where(lying, 1 - labels, labels), sender=senders)
    (verdict,) = watch(Monitor(source="sender"), batch).of_type("poisoning")
    assert verdict.sources == ("3",)


def test_an_attack_through_all_sources_names_none():
    batch = with_columns(eventful()[0], sender=np.arange(14_000) % 10)
    assert [e.sources for e in watch(Monitor(source="sender"), batch).of_type("poisoning")] == [
        (),
        (),
    ]


def test_the_users_model_is_the_one_that_is_watched():
    batch = attacked("sea", 8000, drifts=[5000])[0]
    old_concept = GeneratedStream("sea", 8000).concept_at(0)
    before = old_concept.label(np.column_stack([batch.column("x0"), batch.column("x1")]))
    stale = watch(Monitor(prediction="guess"), with_columns(batch, guess=before))
    (drift,) = stale.of_type("drift")
    assert drift.evidence["usual_error_rate"] == 0
    assert min(event.position for event in stale.events if event.detector == "DDM") >= 5000

    adapted = watch(Monitor(prediction="guess"), with_columns(batch, guess=batch.column("label")))
    assert adapted.verdicts == []


def test_features_that_move_under_a_model_that_stays_right_are_not_poisoning():
    batch = attacked("sea", 14_000)[0]
    idle = batch.column("x2").to_numpy() + 6 * (np.arange(14_000) >= 9000)
    told = watch(Monitor(), with_columns(batch, x2=idle))
    assert told.verdicts == []
    assert "no worse" in told.of_type("undecided")[-1].summary


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("elecNorm.arff", "class"),
        ("elec.csv", "class"),
        ("weather.csv", "target"),
        ("powersupply.arff", "class"),
    ],
)
def test_untouched_real_streams_are_not_called_poisoned(name, label):
    with open_stream(real_file(name)) as stream:
        told = watch(Monitor(label=label), concat(list(stream)))
    assert told.of_type("poisoning") == []
