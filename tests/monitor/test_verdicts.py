"""Verdicts and routes against the ground truth that travels beside the stream."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from support.streams import BURST, DRIFT, FLIPS, Told, attacked, eventful, real_file, watch

from driftsieve import Monitor
from driftsieve.monitor.deployments import Deployments
from driftsieve.streams.attacks import Attack
from driftsieve.streams.batch import Batch, concat
from driftsieve.streams.concepts import FAMILIES, RandomRBF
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
    assert monitor.position - monitor.routed < longest + 3300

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


@pytest.mark.parametrize("second", [("6",), ()], ids=["another source", "all sources"])
def test_a_campaign_by_one_source_is_no_cover_for_another(second):
    batch, rng, position = (
        attacked("hyperplane", 16_000)[0],
        np.random.default_rng(1),
        np.arange(16_000),
    )
    senders = rng.integers(10, size=16_000)
    also = (senders == 6) if second else rng.random(16_000) < 0.15
    lying = ((senders == 3) & (position >= 4000)) | (also & (abs(position - 10_000) < 2000))
    batch = with_columns(batch, label=batch.column("label").to_numpy() ^ lying, sender=senders)
    told = watch(Monitor(source="sender"), batch)
    assert [event.sources for event in told.of_type("poisoning", "drift")] == [("3",), second]
    assert [event.sources for event in told.of_type("ended")] == [second]
    assert told.quarantined[lying].mean() > 0.95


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
    report = next(event for event in told.of_type("undecided") if event.position > 9000)
    assert "hardly worse" in report.summary
    assert report.features == ("x2",)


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


def test_a_verdict_names_the_features_and_classes_that_moved():
    rng = np.random.default_rng(0)
    columns = {name: rng.random(9000) for name in ("age", "income", "height", "debt")}
    after = np.arange(9000) >= 6000
    is_risky = np.where(after, columns["debt"], columns["income"]) > 0.6
    label = np.where(columns["age"] < 0.3, "minor", np.where(is_risky, "risky", "safe"))
    (drift,) = watch(Monitor(), columns | {"label": label}).of_type("drift")
    assert set(drift.features) == {"income", "debt"}
    assert set(drift.classes) == {"risky", "safe"}


@pytest.mark.parametrize("family", ["hyperplane", "led"])
@pytest.mark.parametrize("rate", [0.1, 0.25])
def test_the_share_of_bad_labels_is_estimated_with_an_onset_and_without(family, rate):
    campaign = attacked(family, 9000, attacks=[Attack("flip", 6000, 3000, rate)])[0]
    (verdict,) = watch(Monitor(), campaign).of_type("poisoning")
    assert verdict.evidence["bad_label_share"] == pytest.approx(rate, abs=0.05)
    assert verdict.features == ()

    monitor = Monitor()
    told = watch(monitor, attacked(family, 15_000, attacks=[Attack("flip", 0, 15_000, rate)])[0])
    assert told.verdicts == []
    assert monitor.label_noise == pytest.approx(rate, abs=0.05)


def test_flips_aimed_at_one_of_many_classes_name_it():
    concept = RandomRBF.random(np.random.default_rng(0), features=20, classes=25)
    batch = concat(list(GeneratedStream(concept, 16_000)))
    labels = batch.column("label").to_numpy()
    hit = (
        (labels == 7)
        & (np.arange(16_000) >= 11_000)
        & (np.random.default_rng(1).random(16_000) < 0.4)
    )
    (verdict,) = watch(Monitor(), with_columns(batch, label=np.where(hit, 3, labels))).of_type(
        "poisoning"
    )
    assert (verdict.attack, verdict.classes) == ("instance", ("7",))


def test_features_that_change_their_units_are_one_drift_and_are_read_again():
    batch = attacked("hyperplane", 14_000)[0]
    factor = np.where(np.arange(14_000) >= 6000, 1000.0, 1.0)
    moved = {f"x{n}": (batch.column(f"x{n}").to_numpy() + 3) * factor for n in range(5)}
    output = Monitor().update(with_columns(batch, **moved))
    (drift,) = Told().add(output).of_type("drift", "poisoning")
    assert (drift.type, set(drift.features)) == ("drift", set(moved))
    assert np.mean([reading.error_rate for reading in output.readings[-30:]]) < 0.03


def test_a_redeployment_restarts_the_baseline_of_the_users_model():
    batch, position = attacked("sea", 14_000)[0], np.arange(14_000)
    labels = batch.column("label").to_numpy()
    # The new model is worse, and for a while it takes turns with the old one.
    is_new = (position >= 6050) & ((position >= 6250) | (position % 2 == 0))
    errs = np.random.default_rng(0).random(14_000) < np.where(is_new, 0.15, 0.02)
    batch = with_columns(batch, guess=labels ^ errs, build=np.where(is_new, "v2", "v1"))

    unaware = watch(Monitor(prediction="guess", ignore=["build"]), batch)
    assert [event.type for event in unaware.of_type("warning")] == ["warning"]
    assert unaware.verdicts == []
    aware = watch(Monitor(prediction="guess", model_version="build"), batch)
    assert aware.of_type("warning") == []
    assert ["ADWIN" in {e.detector for e in told.events} for told in (unaware, aware)] == [
        True,
        False,
    ]


def test_a_rollback_is_a_redeployment_too():
    changes, others = Deployments().follow(["a", "b", "a", "b", "", *"a" * 102])
    assert np.flatnonzero(changes).tolist() == [0, 1, 105]
    assert np.flatnonzero(others).tolist() == [2, *range(5, 105)]


def test_a_million_sources_take_no_more_memory_than_a_thousand():
    def snapshot_bytes(sources):
        batch, monitor = attacked("sea", 150_000)[0], Monitor(source="sender", epsilon_sample=0)
        senders = 10**6 + np.random.default_rng(0).integers(sources, size=150_000)
        assert Told().add(monitor.update(with_columns(batch, sender=senders))).verdicts == []
        return len(monitor.snapshot())

    assert snapshot_bytes(10**6) < 1.5 * snapshot_bytes(1000) < 300_000


def test_a_lower_tolerance_needs_more_evidence():
    batch = attacked(
        "sea", 12_000, drifts=[8000], attacks=[Attack("flip", 0, 12_000, 0.15)], seed=1
    )[0]
    positions = [
        watch(Monitor(false_verdicts_per_million=tolerated), batch).of_type("drift")[0].position
        for tolerated in (100, 1, 0.0001)
    ]
    assert 8000 < positions[0] <= positions[1] < positions[2]


def test_records_that_come_in_runs_are_watched_through_them():
    rng = np.random.default_rng(0)
    level = lfilter([0.15], [1, -0.99], rng.normal(size=(3, 20_000))).T
    hidden = lfilter([0.1], [1, -0.99], rng.normal(size=20_000))
    labels = (level.sum(axis=1) + hidden > 0).astype(int)
    assert (
        watch(Monitor(), {**dict(zip("abc", level.T, strict=True)), "label": labels}).of_type(
            "poisoning"
        )
        == []
    )
    flipped = (rng.random(20_000) < 0.1) & (np.arange(20_000) >= 15_000)
    told = watch(Monitor(), {**dict(zip("abc", level.T, strict=True)), "label": labels ^ flipped})
    (verdict,) = told.of_type("poisoning")
    assert verdict.onset == pytest.approx(15_000, abs=200)
    assert told.quarantined[flipped].mean() > 0.8
