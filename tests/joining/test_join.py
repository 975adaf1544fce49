"""What becomes of each record and label, and in which order."""

import json
import random

import pyarrow as pa
import pytest
from support.formats import arrow_message, client_of, encoded
from support.late_labels import Joiner, Topics, late_watch
from support.registry import loopback_registry

from driftsieve.agents import join_task
from driftsieve.agents.decoding import decoder_for
from driftsieve.errors import InputError
from driftsieve.topics.formats import Registry


def records(ids):
    return [{"id": number, "x": 1.5} for number in ids]


def labels(ids):
    return [{"id": number, "label": number % 2} for number in ids]


def ids_in(topics, partition=0):
    return [row["id"] for row in topics.joined(partition)]


def test_labels_that_come_first_twice_or_never_and_bad_ids():
    topics = Topics(labels=3)
    watch = late_watch({"source": "by"}, id="of", fields=("sure",), wait_seconds=60)
    joiner = Joiner(topics, watch)
    topics.add("labels", {"of": "7", "label": 1, "by": "ann", "at": 5, "sure": 0.9}, partition=2)
    topics.add(
        "records",
        b'{"id": 7, "deep": {"x": [1.50]}}\n',
        {"id": "007", "label": None, "by": "app"},
        {"id": 2**63 + 1},
        {"id": 2**63 + 2},
        {"id": 7.0},
        {"x": 1},
        {"id": True},
        {"id": "i" * 201},
        b"no json",
        None,
        b'{"id": 9, "x": NaN}',
    )
    topics.add(
        "labels",
        {"of": 7, "label": True},
        {"of": 7, "label": 0},
        {"of": "007", "label": "Yes"},
        {"of": str(2**63 + 2), "label": None},
        {"of": str(2**63 + 2), "label": 0},
        {"of": 8, "label": 0},
        {"of": 9, "label": "y" * 10_001},
        {"of": 9, "label": 1},
        partition=1,
    )
    joiner.settle().settle(after_seconds=61)

    first, *others = (record.value for record in topics.of("joined"))
    assert first == b'{"id": 7, "deep": {"x": [1.50]},"label":1,"by":"ann","sure":0.9}'
    assert others == [
        b'{"id":"007","by":"app","label":"Yes"}',
        b'{"id": 9223372036854775810,"label":0}',
        b'{"id": 9, "x": NaN,"label":1}',
    ]
    letters = topics.dead_letters()
    expected = {
        "records:0:2": "no label with this id came in time",
        "records:0:4": "an earlier record has this id",
        "records:0:5": "the id is missing",
        "records:0:6": "the id is missing",
        "records:0:7": "the id is longer",
        "records:0:8": "the record is not a JSON object",
        "records:0:9": "the record is a tombstone",
        "labels:1:1": "this id has another label",
        "labels:1:3": "the label is missing",
        "labels:1:5": "no record with this id came in time",
        "labels:1:6": "the label's fields are larger",
    }
    assert letters.keys() == expected.keys()
    for origin, (reason, value) in letters.items():
        topic, partition, offset = origin.split(":")
        assert reason.startswith(expected[origin])
        assert value == topics.logs[topic, int(partition)][int(offset)].value
    assert joiner.counts() == {
        "record joined": 4,
        "record unmatched": 1,
        "record repeated": 1,
        "record unusable": 5,
        "label joined": 4,
        "label first": 1,
        "label repeated": 1,
        "label conflicting": 1,
        "label unmatched": 1,
        "label unusable": 2,
    }


def test_rows_keep_their_records_order_while_a_missing_label_is_not_overdue():
    topics = Topics()
    joiner = Joiner(topics, late_watch(order_seconds=10))
    topics.add("records", *records(range(6)))
    topics.add("labels", *labels([4, 1, 3]))
    joiner.settle().settle(after_seconds=9)
    assert ids_in(topics) == []
    topics.add("labels", *labels([0]))
    joiner.settle()
    assert ids_in(topics) == [0, 1]
    joiner.settle(after_seconds=2)
    assert ids_in(topics) == [0, 1, 3, 4]
    topics.add("labels", *labels([5, 2]))
    joiner.settle()
    assert sorted(ids_in(topics)[4:]) == [2, 5]


@pytest.mark.parametrize("first", ["records", "labels"])
@pytest.mark.parametrize(("unlabelled", "orphans"), [(0, 0), (0.02, 0.3), (0.8, 0.02)])
def test_a_backlog_far_beyond_the_limits_loses_no_pair(first, unlabelled, orphans, monkeypatch):
    monkeypatch.setattr(join_task, "STEP_ROWS", 500)
    topics, rng = Topics(records=2, labels=3), random.Random(1)
    fates = [(n, rng.random() >= orphans, rng.random() >= unlabelled) for n in range(6000)]
    for topic in sorted(topics.counts, key=first.__ne__):
        make, column = (records, 1) if topic == "records" else (labels, 2)
        for row in make(fate[0] for fate in fates if fate[column]):
            topics.add(topic, row, partition=row["id"] % topics.counts[topic])
    joiner = Joiner(topics, late_watch(max_records=320, wait_seconds=0.1)).settle()
    assert len(joiner.task._join.records.window.known) <= 330
    joiner.settle(after_seconds=11)
    pairs = [number for number, *both in fates if all(both)]
    for partition in range(2):
        assert ids_in(topics, partition) == [n for n in pairs if n % 2 == partition]
    assert len(topics.dead_letters()) == sum(record != label for _, record, label in fates)


@pytest.mark.parametrize("limit", [{"max_records": 320}, {"max_megabytes": 1}])
def test_without_labels_the_oldest_records_give_way(limit):
    topics = Topics()
    topics.add("records", *({"id": number, "x": "." * 3100} for number in range(1000)))
    joiner = Joiner(topics, late_watch(**limit)).settle()
    given_up = len(letters := topics.dead_letters())
    assert 660 <= given_up <= 700
    assert list(letters) == [f"records:0:{offset}" for offset in range(given_up)]
    assert {reason for reason, _ in letters.values()} == {
        "no label with this id came before the join was full"
    }
    topics.add("labels", *labels([999, 0]))
    joiner.settle().settle(after_seconds=11)
    assert ids_in(topics) == [999]


def test_a_checkpoint_holds_no_record_and_an_idle_join_writes_no_step():
    topics = Topics()
    topics.add("records", *records(range(30_000)))
    joiner = Joiner(topics, late_watch()).settle()
    steps, snapshot = joiner.save()
    assert len(snapshot) < 5000
    assert joiner.settle(after_seconds=3600).offset == steps


def test_nested_ids_and_labels_in_another_format():
    topics = Topics()
    fields = {"format": "arrow", "label": "outcome.fraud"}
    watch = late_watch(fields, format="json", id="payment.id", max_records=32, wait_seconds=60)
    topics.add("records", arrow_message(pa.table({"id": [1, 2, None, 4], "x": [0.5, None, 1, 2]})))
    saved = Joiner(topics, watch).settle().save()
    topics.add("labels", *({"payment": {"id": n}, "outcome": {"fraud": n == 2}} for n in (2, 1)))
    Joiner(topics, watch, saved).settle().settle(after_seconds=61)
    assert topics.joined() == [
        {"id": 1, "x": 0.5, "outcome.fraud": False},
        {"id": 2, "x": None, "outcome.fraud": True},
    ]
    assert [json.loads(value)["x"] for _, value in topics.dead_letters().values()] == [1, 2]


@pytest.mark.parametrize("kinds", [("avro", "protobuf"), ("protobuf", "arrow"), ("json", "avro")])
def test_each_topic_has_its_own_format(kinds):
    topics = Topics()
    with loopback_registry() as registry:
        for topic, kind, make in zip(topics.counts, kinds, (records, labels), strict=True):
            topics.add(topic, *encoded(kind, make(range(4)), client_of(registry)))
        fields = {"format": kinds[0], "registry": Registry(url=registry.url)}
        Joiner(topics, late_watch(fields, format=kinds[1])).settle()
    assert topics.joined() == [{"id": n, "x": 1.5, "label": n % 2} for n in range(4)]


def test_co_partitioned_joins_each_take_their_own_partition():
    topics, watch = Topics(records=2, labels=2), late_watch(co_partitioned=True)
    for topic, make in (("records", records), ("labels", labels)):
        for row in make(range(6)):
            topics.add(topic, row, partition=row["id"] % 2)
    Joiner(topics, watch, partition=1).settle()
    assert (ids_in(topics, 0), ids_in(topics, 1)) == ([], [1, 3, 5])


def test_records_that_retention_took_while_they_waited_are_reported(caplog):
    topics = Topics()
    topics.add("records", *records(range(10)))
    saved = Joiner(topics, late_watch()).settle().save()
    topics.deleted_before["records", 0] = 4
    topics.add("labels", *labels(range(10)))
    joiner = Joiner(topics, late_watch(), saved).settle()
    assert ids_in(topics) == [4, 5, 6, 7, 8, 9]
    assert joiner.counts()["record deleted"] == 4
    assert "4 rows were deleted" in caplog.text


def test_only_limits_may_change_once_a_row_has_been_joined():
    topics = Topics()
    topics.add("records", *records([1]))
    task = Joiner(topics, late_watch(id="other")).task
    joiner = Joiner(topics, late_watch()).settle()
    assert not task.restore(joiner.task.snapshot(), topics)
    topics.add("labels", *labels([1]))
    saved = joiner.settle().save()
    Joiner(topics, late_watch(max_records=50, wait_seconds=5), saved)
    with pytest.raises(InputError, match=r"the join's id was .*'id'.* and is now .*'other'"):
        task.restore(saved[1], topics)


def test_what_retention_took_unread_is_lost_too():
    topics = Topics()
    topics.add("labels", *labels(range(3)))
    saved = Joiner(topics, late_watch()).settle().save()
    topics.add("labels", *labels(range(3, 10)))
    topics.deleted_before["labels", 0] = 8
    topics.longest_fetch, fetch = 100, topics.fetch

    def fetch_past_the_gap(place, offsets):
        """A consumer finds the gap once, whatever was asked for."""
        found = fetch(place, offsets)
        topics.note_lost = lambda *_: None
        return found

    topics.fetch = fetch_past_the_gap
    joiner = Joiner(topics, late_watch(), saved).settle()
    assert joiner.counts()["label deleted"] == 8
    lost = joiner.metrics.registry.get_sample_value
    assert lost("driftsieve_lost_records_total", {"monitor": "records"}) == 8


@pytest.mark.parametrize("features", [(), ("x",)])
def test_a_labels_fields_are_features_unless_ignored(features):
    watch = late_watch({"features": features, "ignore": ("at", "by")}, fields=("z", "at", "by.id"))
    topics = Topics()
    topics.add("records", *records([1]))
    topics.add("labels", {"id": 1, "label": 1, "z": 3, "at": 4, "by": {"id": 5}})
    Joiner(topics, watch).settle()
    (decoded,) = decoder_for(watch.of_joined_rows, topics.patience).decode(topics.of("joined"))
    assert set(decoded.batch.columns) == {"id", "label", "x", "z"}


@pytest.mark.parametrize(
    ("watch", "cause"),
    [({"id": None}, "name it with `id`"), ({"topic": "labels"}, "another topic")],
)
def test_settings_that_cannot_work(watch, cause):
    with pytest.raises(InputError, match=cause):
        late_watch(watch)
