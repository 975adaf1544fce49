"""Stray records must not fill a monitor, and real newcomers must still get in."""

import random

import pytest
from support.streams import Told, attacked, eventful

from driftsieve import Monitor
from driftsieve.monitor.user_network import version_name
from driftsieve.monitor.vetting import RARE_CLASS, TRUSTED
from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import read_versions

STORY = [("drift", None), ("poisoning", "instance"), ("poisoning", "concept")]


def wide(name, fields=1900):
    return {f"{name}{number}": number for number in range(fields)}


def watch(records, largest_batch, resumes=False):
    monitor, told, rng, start = Monitor(), Told(), random.Random(0), 0
    while start < len(records):
        told.add(monitor.update(records[start : (start := start + rng.randint(1, largest_batch))]))
        if resumes:
            monitor = Monitor.restore(monitor.snapshot())
    return monitor, told


def test_stray_fields_and_labels_leave_a_monitor_small_and_sighted_however_they_are_batched():
    records = eventful()[0].to_records()
    plain = watch(records, 5000)[0].snapshot()
    for position in (0, 1, 2, 1500, 2500, 2501, 3000):
        records[position] |= wide(f"at{position}-")
    for position in range(3200, 3240):
        records[position] |= wide("same", 300)
    for position in range(50, len(records), 130):
        records[position] |= {f"once{position}": "a", "label": f"junk{position}"}
    (monitor, told), (resumed, again) = watch(records, 700), watch(records, 300, resumes=True)
    assert told == again
    assert monitor.snapshot() == resumed.snapshot()
    assert told.verdicts == STORY
    intake = monitor._state.intake
    assert len(intake.features.first_seen) == 10 + TRUSTED
    assert len(intake.classes.numbers) == 2 + TRUSTED + 1
    assert len(monitor.snapshot()) < 5 * len(plain)
    assert [RARE_CLASS in remark for remark in monitor.remarks()] == [False, True]


def test_real_newcomers_get_in_after_all_trust_is_spent():
    records = attacked("sea", 9000)[0].to_records()
    for position in range(0, 1100, 20):
        records[position][f"once{position}"] = 1
        records[position + 2000]["label"] = f"junk{position}"
    for position, record in enumerate(records[5000:], 5000):
        record |= wide("new", 40) | {"country": f"c{position % 7}"}
        record["label"] = "new" if record["x2"] > 7 else record["label"]
    monitor, told = watch(records, 500)
    intake = monitor._state.intake
    assert {"country", *wide("new", 40)} < intake.features.fields.keys()
    assert len(intake.features.fields["country"].categories) == 7
    assert "new" in intake.classes.numbers
    assert told.verdicts[-1] == ("drift", None)


def test_wide_sparse_and_many_valued_streams_keep_every_input_from_its_first_row():
    rng = random.Random(0)
    records = [
        {"label": rng.randrange(100), f"sparse{rng.randrange(40)}": 1.5}
        | {f"code{n}": f"c{rng.randrange(40)}" for n in range(8)}
        for _ in range(2000)
    ]
    monitor = Monitor()
    monitor.update(records)
    intake = monitor._state.intake
    assert (len(intake.features.first_seen), len(intake.classes.numbers)) == (40 + 8 * 40, 100)
    assert not intake.vetting.remarks()


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (["1.1", "1.10", "1.100", "1e3", "1000", "007"], None),
        ([7, "7", 7.0, "7.0", 1.1, 1e-5, 1e22], ["7", "7", "7", "7", "1.1", "1e-05", str(10**22)]),
        ([7.0, 1.1, 1e-5, 1e22], ["7", "1.1", "1e-05", str(10**22)]),
    ],
)
def test_a_version_given_as_text_stays_distinct(given, names):
    batch = Batch.of({"build": given})
    for column in (batch, Batch.of(batch.to_records(as_text=["build"]))):
        codes, values = read_versions(column.column("build"))
        assert [values[code] for code in codes] == (names or given)
    assert list(map(version_name, given)) == (names or given)


def test_errors_keep_the_version_that_made_them():
    monitor = Monitor(prediction="guess", model_version="build", epsilon_of="user", warm_up=500)
    columns = {"label": [0, 1] * 500, "guess": [0] * 1000, "build": ["1.1"] * 700 + ["1.10"] * 300}
    errors = monitor.update(columns).user_errors
    assert [(each.version, each.positions[0]) for each in errors] == [("1.1", 501), ("1.10", 701)]
