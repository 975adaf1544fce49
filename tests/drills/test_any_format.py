"""Reading and adding records in every format, with a list in the place of a partition."""

import json
from dataclasses import dataclass, field

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from confluent_kafka.schema_registry.avro import AvroSerializer
from support.formats import CONTEXT, arrow_message, arrow_rows, avro_record, client_of, encoded
from support.registry import loopback_registry
from support.streams import attacked

from driftsieve.agents.decoding import schemas_for
from driftsieve.agents.join_settings import LateLabels
from driftsieve.agents.settings import AgentSettings, Watch
from driftsieve.drill.bounds import Bounds, Deadline, InconclusiveError
from driftsieve.drill.lane import Lane
from driftsieve.drill.outputs import Routed, Written
from driftsieve.drill.shadow import as_toml, shadow_of
from driftsieve.drill.traffic import Recorder, RowReader
from driftsieve.errors import InputError
from driftsieve.evaluation.drill.campaign import aim
from driftsieve.evaluation.drill.observation import Observation, new_monitor
from driftsieve.evaluation.drill.scoring import score_step
from driftsieve.evaluation.drill.script import Script, Step
from driftsieve.producers.forgery import Copy, Forger, Origin
from driftsieve.topics.formats import Registry
from driftsieve.topics.names import DRILL_HEADER
from driftsieve.topics.reader import Record

KINDS = ("json", "avro", "protobuf", "json-schema", "arrow")


@dataclass
class Log:
    """Has as much of `Reader` as a drill calls."""

    records: list = field(default_factory=list)
    messages_read: int = 0

    def add(self, value, headers=()):
        self.records.append(Record(len(self.records), 0, None, value, list(headers)))
        return self.records[-1]

    def extent(self, topic, partition):
        return range(len(self.records) if partition == 0 else 3)

    def chunks(self, topic, partition, offsets):
        self.messages_read += len(offsets)
        yield self.records[offsets.start : offsets.stop]


@pytest.fixture(scope="module")
def registry():
    with loopback_registry() as registry:
        yield registry


def nested(count):
    rows = attacked("sea", count)[0].to_records()
    return [
        {"truth": {"label": row.pop("label")}, "at": row, "n": n, "note": "private"}
        for n, row in enumerate(rows)
    ]


def watch_of(kind, registry=None, **more):
    registry = registry and Registry(url=registry.url)
    fields = {"label": "truth.label", "id": "n", "features": ("at",), "registry": registry}
    return Watch(topic="t", format=kind, **fields | more)


def log_of(values):
    log = Log()
    for value in values:
        log.add(value)
    return log


def recorded(watch, log, records, needed=None, partitions=(0,), **bounds):
    bounds = Bounds(records, seconds=60, idle_seconds=0.01, **bounds)
    tapes, notes = Recorder(watch, log, bounds, Deadline(60)).record(partitions, needed or records)
    return tapes[0].rows(records, newest=bounds.offset is None), notes


def play(lane, watch, log, values):
    """Real messages come one at a time, and the lane's answers come back after each."""
    reader, lane.is_current = RowReader(watch, Deadline(60)), True
    for group in values:
        waiting = [log.add(value) for value in group]
        while waiting:
            added = lane.feed(reader.rows(waiting))
            waiting = [log.add(forged.value, [(DRILL_HEADER, mark)]) for mark, forged in added]


@pytest.mark.parametrize("kind", KINDS)
def test_live_copies_differ_only_where_they_should(kind, registry):
    rows, watch = nested(500), watch_of(kind, registry)
    values = encoded(kind, rows, client_of(registry), rows_a_message=20)
    per_message = len(rows) // len(values)
    log = log_of(values[: 200 // per_message])
    past, _ = recorded(watch, log, 150)
    assert past.batch.column("n").to_pylist() == list(range(50, 200))
    assert "note" not in past.batch.columns

    steps = (
        Step(length=100, rate=0.5, pause=20),
        Step(attack="features", alter=("at.x0",), length=60, rate=1, pause=20),
        Step(attack="concept", length=30),
    )
    forger = Forger(kind, schemas_for(watch, Deadline(60)))
    lane = Lane(0, past, aim(Script(steps=steps), [past.batch], watch), watch, forger, "id")
    later, size = values[200 // per_message :], 20 // per_message
    play(lane, watch, log, [later[n : n + size] for n in range(0, len(later), size)])

    whole, copies = RowReader(watch_of(kind, registry, features=()), Deadline(60)), {}
    for record in log.records:
        if mark := dict(record.headers).get(DRILL_HEADER):
            copies.setdefault(mark.split(b":")[1], []).extend(
                whole.rows([record]).batch.to_records()
            )
    originals = pa.Table.from_pylist(rows).flatten().to_pylist()
    for step, altered, counts in (
        (b"1", "truth.label", range(35, 66)),
        (b"2", "at.x0", range(55, 61)),
        (b"3", "truth.label", [30]),
    ):
        assert len(copies[step]) in counts
        for copy in copies[step]:
            original = originals[copy["n"]]
            assert [name for name in original if original[name] != copy[name]] == [altered]
    assert lane.added == sum(map(len, copies.values()))
    again, _ = recorded(watch, log, 500)
    assert again.batch.column("n").to_pylist() == list(range(500))


@pytest.mark.parametrize("has_routes", [True, False])
def test_a_live_monitor_with_an_older_past_is_scored_at_the_right_rows(has_routes):
    watch, step = watch_of("json"), Step(length=1500, rate=0.3)
    values = encoded("json", nested(8700))
    log = log_of(values[:5000])
    past, _ = recorded(watch, log, 4123)
    lane = Lane(0, past, Script(steps=(step,)), watch.monitor_settings, Forger("json", None), "id")
    play(lane, watch, log, [values[n : n + 20] for n in range(5000, 8700, 20)])
    assert lane.is_over
    assert 0 < lane.longest_run <= 20

    everything = RowReader(watch, Deadline(60)).rows(log.records).batch
    seen = Observation.of(new_monitor(watch.monitor_settings), everything)
    marks = [dict(record.headers).get(DRILL_HEADER) for record in log.records]
    routed = [Routed(n, 1, seen.held[n], marks[n]) for n in range(seen.routed) if has_routes]
    events = {e.id: msgspec.structs.replace(e, offset=e.position) for e in seen.events}
    written = Written(has_routes, events, routed=routed)
    score = score_step([lane.trial(written, len(log.records))], 0, step)
    poison = np.array([mark is not None for mark in marks])
    assert (score.outcome, score.poisoned) == ("noticed", poison.sum())
    assert score.delay == seen.verdicts[0].position - poison.argmax() + 1
    if has_routes:
        assert score.routes.poison_held == (poison & seen.held).sum()
        assert score.routes.honest_held == (~poison & seen.held).sum()
    else:
        assert score.routes is score.accuracy is None
    behind = score_step([lane.trial(Written(has_routes), 5600)], 0, step)
    assert (behind.outcome, behind.result) == ("untested", "inconclusive")


def test_copies_keep_rich_types(registry):
    kinds = {
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "raw": "bytes",
        "tags": {"type": "map", "values": ["null", "string"]},
    }
    serializer = AvroSerializer(client_of(registry), json.dumps(avro_record("Rich", **kinds)))
    rows = [{"at": 10**12 + n, "raw": b"\xff", "tags": {"a.b": f"{n}", "c": None}} for n in (0, 1)]
    first, second = (Origin(Record(0, 0, None, serializer(row, CONTEXT), [])) for row in rows)
    forger = Forger("avro", schemas_for(watch_of("avro", registry), Deadline(60)))
    (forged,) = forger.forge([Copy(first, {"tags.a.b": second})])
    assert forged.value == serializer(rows[0] | {"tags": rows[1]["tags"]}, CONTEXT)

    columns = {
        "at": pa.array([1, 2], pa.timestamp("ns")),
        "y": pa.array(["no", "yes"]).dictionary_encode(),
        "items": pa.array([[1.5, 2.5], [3.5, 4.5]], pa.list_(pa.float32())),
        "tags": pa.array([[("k", 1)], [("k", 2)]], pa.map_(pa.string(), pa.int8())),
    }
    record = Record(0, 0, None, arrow_message(table := pa.table(columns)), [])
    donors = dict.fromkeys(("y", "items.1", "tags.k"), Origin(record, 1))
    (forged,) = Forger("arrow", None).forge([Copy(Origin(record, 0), donors)])
    assert pa.ipc.open_stream(forged.value).schema == table.schema
    altered = {"y": "yes", "items": [1.5, 4.5], "tags": [("k", 2)]}
    assert arrow_rows(forged.value) == [table.to_pylist()[0] | altered]


def test_only_rows_with_a_position_count_and_reading_is_bounded(monkeypatch):
    good = encoded("json", nested(300))
    log = log_of(each for value in good for each in (value, b"{", None, b'{"at": {"x0": 1}}'))
    rows, notes = recorded(watch_of("json"), log, 100, partitions=(0, 1))
    assert rows.batch.column("n").to_pylist() == list(range(200, 300))
    assert notes == ["Partitions left out for having under 100 records: 1 (1)."]
    rows, _ = recorded(watch_of("json"), log, 100, offset=40)
    assert rows.batch.column("n").to_pylist() == list(range(10, 110))
    with pytest.raises(InconclusiveError, match=r"needs 301 usable .* has 300, and no more came"):
        recorded(watch_of("json"), log, 301)
    with pytest.raises(InconclusiveError, match="has 0, and most messages are unusable"):
        recorded(watch_of("json"), junk := log_of([b"{"] * 5000), 10)
    assert junk.messages_read < 1000
    recorded(watch_of("arrow"), bundles := log_of(encoded("arrow", nested(100)) * 500), 250)
    assert bundles.messages_read <= 4
    monkeypatch.setattr("driftsieve.drill.traffic.MOST_BYTES", 10_000)
    with pytest.raises(InputError, match="lower --records"):
        recorded(watch_of("json"), log, 300)


def test_the_shadow_monitor_reads_untidy_records_as_the_real_one_does(tmp_path):
    rng, rows = np.random.default_rng(0), nested(5500)
    for row in rows:
        truth = row["truth"]["label"] ^ (row["n"] > 4000)
        row["truth"]["label"] = [truth, str(truth), bool(truth), float(truth)][rng.integers(4)]
        row["at"] |= {"zip": ["007", 7, None, "n/a", "é"][rng.integers(5)], "pin": row["n"]}
        row["items"] = [{"price": rng.random()}] * int(rng.integers(3))
        row |= {"model": "1.10" if row["n"] > 3000 else "1.1", "guess": row["truth"]["label"]}
    fields = {"features": ("at", "items"), "ignore": ("at.pin",), "model_version": "model"}
    watch = watch_of("json", prediction="guess", error_detectors=("ADWIN(delta=0.1)",), **fields)
    (tmp_path / "shadow.toml").write_text(as_toml(shadow_of(watch, "0a1b2c3d")), encoding="utf-8")
    twin = AgentSettings.read(tmp_path / "shadow.toml", {"kafka.bootstrap": "unused"}).monitor
    assert twin == shadow_of(watch, "0a1b2c3d")

    real = recorded(watch, log_of(encoded("json", rows)), 5500)[0].batch
    copy = recorded(twin, log_of(encoded("json", real.to_records(real.columns))), 5500)[0].batch
    assert "items.1.price" in copy.columns
    assert "at.pin" not in copy.columns
    assert set(copy.column("model").to_pylist()) == {"1.1", "1.10"}
    first, second = (
        Observation.of(new_monitor(each.monitor_settings), batch)
        for each, batch in ((watch, real), (twin, copy))
    )
    assert first.events
    assert (first.events, first.readings) == (second.events, second.readings)


def test_late_labels_are_read_from_the_joined_topic_once_each():
    watch, log = watch_of("avro", labels=LateLabels(topic="labels")), Log()
    for number in (0, 1, 1, 2):
        row = {"at.x0": 0.5, "n": number, "truth.label": 1}
        log.add(json.dumps(row).encode(), [("driftsieve-joined", b"w:%d" % number)])
    log.add(json.dumps(row).encode())
    assert RowReader(watch, Deadline(60)).topic == "driftsieve.t.joined"
    assert recorded(watch, log, 10, needed=3)[0].batch.column("n").to_pylist() == [0, 1, 2]
