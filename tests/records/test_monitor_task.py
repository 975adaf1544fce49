"""What the agent writes for a partition in each format, however it is fetched and resumed."""

import json
import random
from collections import defaultdict
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from support.formats import arrow_message, arrow_rows, client_of, encoded
from support.registry import loopback_registry
from support.streams import Told, eventful
from support.topics import comparable

from driftsieve import Monitor
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.preflight import check_fields
from driftsieve.agents.settings import Watch
from driftsieve.agents.tasks import MonitorTask
from driftsieve.errors import InputError
from driftsieve.topics.formats import Registry
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import Record
from driftsieve.topics.records import Decoder
from driftsieve.topics.sender import LARGEST_VALUE

STORED = Path(__file__).parents[1] / "stored" / "records-1"


class Partition:
    """An input partition, and all that is written for it by role."""

    def __init__(self, values, **settings):
        self.records = [
            value if isinstance(value, Record) else Record(2 * n, n, b"key", value, [])
            for n, value in enumerate(values)
        ]
        self.watch = Watch(**{"topic": "t", "label": "label"} | settings)
        self.written, self.patience = defaultdict(list), Patience()

    def send(self, topic, partition, value, key=None, headers=None):
        self.written[topic.rpartition(".")[2]].append((key, value, dict(headers or ())))

    def send_and_wait(self, topic, partition, values):
        return [0] * len(values)

    def pick(self, topic, partition, offsets):
        return {each.offset: each for each in self.read(topic, partition, set(offsets))}

    def read(self, topic, partition, offsets):
        return [record for record in self.records if record.offset in offsets]

    def extent(self, topic, partition):
        return range(self.records[-1].offset + 1)

    def task(self):
        outbox = Outbox(self, self.watch.topics, 0, AgentMetrics("t", self.watch))
        return MonitorTask(outbox, self.watch)

    def run(self, largest_fetch=10**9, resumes=False):
        rng, task, start = random.Random(0), self.task(), 0
        while start < len(self.records):
            stop = start + rng.randint(1, largest_fetch)
            task.process(self.records[start:stop])
            if resumes:
                snapshot, task = task.snapshot(), self.task()
                assert task.restore(snapshot, self)
            start = stop
        return self.written


@cache
def story():
    """Nested rows, and what a monitor says of the same as a flat table."""
    flat = eventful()[0].to_records()
    rows = [{"label": row.pop("label"), "id": n, "at": row} for n, row in enumerate(flat)]
    table = pa.Table.from_pylist(rows).flatten()
    return rows, Told().add(Monitor(name="t", id="id").update(table))


def assert_same_events(written, told):
    events = [json.loads(value) for _, value, _ in written["events"]]
    assert comparable(events) == comparable(json.loads(msgspec.json.encode(told.events)))
    assert len(told.verdicts) == 3
    return events


@pytest.mark.parametrize("kind", ["json", "avro", "protobuf", "json-schema"])
def test_every_format_gives_the_same_events_and_routes_its_bytes(kind):
    rows, told = story()
    with loopback_registry() as registry:
        values = encoded(kind, rows, client_of(registry))
        partition = Partition(values, format=kind, id="id", registry=Registry(url=registry.url))
        assert check_fields(partition.watch, partition, 1)
        written = partition.run(3000, resumes=True)
    assert_same_events(written, told)
    for route, chosen in (("clean", ~told.quarantined), ("quarantine", told.quarantined)):
        expected = [(values[n], f"t:0:{n}") for n in np.flatnonzero(chosen)]
        assert [(value, h["driftsieve-id"]) for _, value, h in written[route]] == expected


def arrow_with_gaps(rows):
    """Messages of many sizes, some with unlabelled rows, and some with no usable row."""
    rng, values, start = random.Random(1), [], 0
    while start < len(rows):
        part = rows[start : (start := start + rng.choice([1, 37, 450, 1500]))]
        for _ in range(rng.choice([0, 0, 3])):
            part.insert(rng.randint(0, len(part)), part[0] | {"label": None, "id": -1})
        values.append(arrow_message(pa.Table.from_pylist(part)))
        unusable = [b"junk", arrow_message(pa.table({"id": [-1, -1]})), arrow_message(pa.table({}))]
        values += rng.sample(unusable, rng.choice([0, 0, 1]))
    return values


def test_arrow_rows_leave_once_in_messages_that_no_fetch_or_restart_changes():
    rows, told = story()
    values = arrow_with_gaps(rows)
    written = Partition(values, format="arrow", id="id").run()
    again = Partition(values, format="arrow", id="id").run(2, resumes=True)
    for role in ("events", "clean", "quarantine", "dead-letter"):
        assert sorted(map(repr, written[role])) == sorted(map(repr, again[role]))

    for event in assert_same_events(written, told):
        assert event["position"] in [row["id"] for row in arrow_rows(values[event["offset"] // 2])]
    holders = {}
    for key, value, headers in written["clean"] + written["quarantine"]:
        part = arrow_rows(value)
        assert (key, headers["driftsieve-id"]) == (b"key", f"t:0:{part[0]['id']}")
        assert part == [rows[row["id"]] for row in part]
        assert not holders.keys() & {row["id"] for row in part}
        holders |= {row["id"]: headers.get("driftsieve-event") for row in part}
    assert len(told.holders) - 1500 < len(holders) <= len(told.holders)
    assert [holders[n] for n in range(len(holders))] == told.holders[: len(holders)]
    assert any(value in values for _, value, _ in written["clean"])

    letters = {h["driftsieve-origin"]: value for _, value, h in written["dead-letter"]}
    assert len(letters) == len(written["dead-letter"])
    for number, value in enumerate(values):
        letter = letters.get(f"t:0:{2 * number}")
        if value == b"junk":
            assert letter == value
        else:
            unlabelled = [row for row in arrow_rows(value) if row["id"] == -1]
            assert (arrow_rows(letter) if letter else []) == unlabelled


def test_a_part_of_a_compressed_message_fits_in_a_message():
    columns = {"label": [None] + [0, 1] * 1500, "note": ["a" * 1000] * 3001}
    values = [arrow_message(pa.table(columns), "zstd")] * 2
    ((_, value, _), *_) = Partition(values, format="arrow").run()["clean"]
    assert (len(value) < LARGEST_VALUE, len(arrow_rows(value))) == (True, 3000)


@pytest.mark.parametrize("kind", ["json", "arrow"])
def test_watching_only_gives_the_events_and_dead_letters_and_no_routes(kind):
    rows, told = story()
    partition = Partition([b"junk", *encoded(kind, rows)], format=kind, id="id", watch_only=True)
    written = partition.run(4000 if kind == "json" else 4, resumes=True)
    assert_same_events(written, told)
    assert [len(written[role]) for role in ("clean", "quarantine", "dead-letter")] == [0, 0, 1]
    assert not {"clean", "quarantine"} & set(partition.watch.roles)


def test_an_oversized_record_keeps_every_byte():
    noise = random.Random(0).randbytes(2_000_000)
    headers = [("trace", noise[:950_000]), ("empty", None)]
    records = [Record(0, 0, b"key", noise, [("trace", b"7")]), Record(1, 0, noise, b"{}", headers)]
    sections = defaultdict(bytes)
    for key, value, marks in Partition(records).run()["dead-letter"]:
        assert len(value) + len(key or b"") <= LARGEST_VALUE
        assert "larger than 900,000 bytes" in marks["driftsieve-reason"]
        origin, section = marks["driftsieve-origin"], marks["driftsieve-part"].partition(":")[0]
        assert (key, marks.get("trace")) == ((b"key", b"7") if origin == "t:0:0" else (None, None))
        sections[origin, section] += value
    assert list(map(tuple, msgspec.msgpack.decode(sections.pop(("t:0:1", "headers"))))) == headers
    assert sections == {
        ("t:0:0", "value"): noise,
        ("t:0:1", "value"): b"{}",
        ("t:0:1", "key"): noise,
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"format": "arrow"}, "no record of t can be read as arrow"),
        ({"features": ("at.x0", "att")}, "no field 'att' in .* they have label, id, at.x0, at.x1"),
        ({"label": "at"}, "no field 'at'"),
    ],
)
def test_settings_that_fit_no_record_are_refused_at_once(settings, message):
    partition = Partition(encoded("json", story()[0][:300]), **settings)
    with pytest.raises(InputError, match=message):
        check_fields(partition.watch, partition, 1)


def test_a_stray_first_record_does_not_stop_a_running_agent():
    partition = Partition([b'{"ping": 1}', b"\0\0\0\0\1"])
    assert not check_fields(partition.watch, partition, 1, is_running=True)


@pytest.mark.parametrize("change", [{"features": ("at.x0",)}, {"format": "arrow"}])
def test_a_monitor_does_not_carry_on_with_other_features(change):
    task = (partition := Partition(encoded("json", story()[0][:10]))).task()
    task.process(partition.records)
    with pytest.raises(InputError, match="made with other settings"):
        Partition([], **change).task().restore(task.snapshot(), partition)


def test_a_stored_snapshot_resumes_in_the_middle_of_a_message_and_of_a_vetting():
    """The example was taken after the first four messages."""
    values = []
    for start in range(0, 7 * 330, 330):
        rows = range(start, start + 330)
        columns = {"id": rows, "x": [row * 7 % 10 for row in rows]}
        columns["label"] = [None if row % 330 == 5 else row * 7 % 10 // 5 for row in rows]
        columns |= {f"stray{n}": [1 if row == 1315 else None for row in rows] for n in range(40)}
        values.append(arrow_message(pa.table(columns)))
    whole, resumed = (Partition(values, format="arrow", id="id", warm_up=500) for _ in range(2))
    task = whole.task()
    task.process(whole.records[:4])
    assert task._bundles.routes
    assert task._monitor._state.intake.vetting.vetted
    whole.written.clear()
    task.process(whole.records[4:])
    task = resumed.task()
    assert task.restore((STORED / "arrow-task").read_bytes(), resumed)
    task.process(resumed.records[4:])
    assert resumed.written["clean"] == whole.written["clean"] != []
    assert list(task._monitor._state.intake.features.fields) == ["x"]


def test_a_dotted_key_is_ignored_unless_the_resumed_monitor_has_learned_it(caplog):
    rows = [{"x": n, "card.number": n % 7, "label": n % 2} for n in range(200)]
    partition = Partition([json.dumps(row).encode() for row in rows], ignore=("card",))
    fresh, earlier, resumed = partition.task(), partition.task(), partition.task()
    fresh.process(partition.records)
    assert fresh._monitor.feature_names() == ["x"]

    earlier._decoder = Decoder()  # Which leaves it to the monitor, as format 1 did.
    earlier.process(partition.records[:100])
    assert resumed.restore(earlier.snapshot(), partition)
    for task in (earlier, resumed):
        task.process(partition.records[100:])
    assert resumed.snapshot() == earlier.snapshot()
    assert "card.number stay features" in caplog.text
