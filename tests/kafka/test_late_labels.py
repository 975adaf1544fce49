"""Labels on a topic of their own, through the agent and a broker."""

import json
import random
from contextlib import closing

import msgspec
import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from support.commands import wait_for
from support.streams import Told, eventful
from support.topics import comparable, distinct, events_on, produce, read, routed_on

from driftsieve import Monitor
from driftsieve.agents.join_preflight import check_labels, records_part
from driftsieve.agents.join_settings import LateLabels
from driftsieve.agents.preflight import check_fields
from driftsieve.agents.settings import Watch
from driftsieve.errors import InputError
from driftsieve.topics import lanes
from driftsieve.topics.creation import Cluster
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import Reader


def test_after_a_kill_the_verdicts_are_those_of_labelled_records(real, topic, start):
    labels, stream, rng = f"{topic}.labels", eventful()[0], random.Random(0)
    Cluster(real).ensure({topic: {}}, partitions=2)
    Cluster(real).ensure({labels: {}}, partitions=3)
    rows = stream.to_records()
    classes = [row.pop("label") for row in rows]

    def write_labels(numbers):
        numbers = rng.sample(numbers, len(numbers))
        for partition in range(3):
            values = ({"id": str(n), "label": classes[n]} for n in numbers[partition::3])
            produce(real, labels, values, partition)

    def agent():
        fields = "--label", "label", "--id", "id", "--labels-topic", labels, "--no-epsilon"
        return start("agent", "--bootstrap", real.bootstrap, "--topic", topic, *fields)

    write_labels(range(1000))
    produce(real, topic, (row | {"id": number} for number, row in enumerate(rows)), partition=1)
    produce(real, topic, ({"id": f"u{n}", "x": n % 7 + 9 * (n > 4000)} for n in range(6000)))
    first = agent()
    first.wait_until_it_says("partition 0: The values of x changed")
    wait_for(lambda: len(read(real, f"driftsieve.{topic}.state")) > 1, "a second checkpoint")
    write_labels(range(1000, 9000))
    wait_for(lambda: first.metric("driftsieve_records_total") == 9000, "the labels so far")
    first.kill()
    write_labels(range(8990, len(rows)))
    produce(real, labels, [{"id": 5, "label": "other"}], partition=2)
    second = agent()

    told = Told().add(Monitor().update(stream))
    routes = {"clean": ~told.quarantined, "quarantine": told.quarantined}
    wait_for(
        lambda: sum(len(routed_on(real, topic, route, 1)) for route in routes) >= len(told.holders),
        "every route",
    )
    assert second.metric("driftsieve_join_waiting_rows", kind="record") == 6000
    assert second.metric("driftsieve_join_rows_total", outcome="repeated") == 10
    second.stop()
    for route, wanted in routes.items():
        found = {n: json.loads(m.value()) for n, m in routed_on(real, topic, route, 1).items()}
        numbers = wanted.nonzero()[0].tolist()
        assert found == {n: rows[n] | {"id": n, "label": classes[n]} for n in numbers}
    expected = [json.loads(msgspec.json.encode(event)) for event in told.events]
    assert comparable(events_on(real, topic, 1)) == comparable(expected)
    (alarm,) = events_on(real, topic, 0)
    assert (alarm["detector"], alarm["position"]) == ("FeatureShift", 0)
    (letter,) = distinct(read(real, f"driftsieve.{topic}.dead-letter"), lambda each: each.value())
    assert dict(letter.headers())["driftsieve-origin"].startswith(f"{labels}:2:".encode())


def test_lanes_pass_over_aborted_and_deleted_records_at_any_pace(real, topic, monkeypatch):
    monkeypatch.setattr(lanes, "_BUFFER_BYTES", 0)
    Cluster(real).ensure({topic: {}}, partitions=2)
    values = [b"%d" % number + b" " * 500 for number in range(3000)]
    produce(real, topic, values, partition=1)
    producer = Producer(real.config({"transactional.id": topic}))
    producer.init_transactions(60)
    for part, end in ((values, producer.commit_transaction), ([b"no"], producer.abort_transaction)):
        producer.begin_transaction()
        for value in part:
            producer.produce(topic, value, partition=0)
        producer.flush()
        end()
    admin = AdminClient(real.config())
    for deletion in admin.delete_records([TopicPartition(topic, 1, 100)]).values():
        deletion.result()

    lost, places = [], [(topic, 0), (topic, 1)]
    with closing(lanes.Lanes(real, Patience(), lambda *what: lost.append(what))) as reader:

        def values_at(place, offset, stop):
            while offset < stop:
                records, offset = reader.fetch(place, range(offset, stop))
                yield from (record.value for record in records)

        wait_for(lambda: reader.ends(places) == {places[0]: 3003, places[1]: 3000}, "the ends")
        assert reader.starts(places) == {places[0]: 0, places[1]: 100}
        assert list(values_at(places[0], 0, 10)) == values[:10]
        assert list(values_at(places[1], 0, 3000)) == values[100:]
        assert list(values_at(places[0], 10, 3003)) == values[10:]
        assert list(values_at(places[0], 5, 7)) == values[5:7]
    assert lost == [(topic, 1, range(100))]


def test_fields_and_partitions_are_checked_on_both_topics(embedded, topic):
    labels = f"{topic}.labels"
    produce(embedded, topic, [{"id": 1, "x": 1}])
    produce(embedded, labels, [{"of": 1, "y": 1, "by": "ann"}])

    def check(label="y", id="id", late=None):
        settings = LateLabels(topic=labels, **{"id": "of"} | (late or {}))
        watch = Watch(topic=topic, label=label, id=id, source="by", labels=settings)
        check_fields(records_part(watch), reader, 1)
        check_labels(watch, reader, 2, 1)

    with closing(Reader(embedded)) as reader:
        check()
        for mistake, cause in (
            ({"id": "key"}, f"no field 'key' in the records of {topic};"),
            ({"label": "fraud"}, f"no field 'fraud' in the records of {labels};"),
            ({"late": {"id": None}}, f"no field 'id' in the records of {labels};"),
            ({"late": {"co_partitioned": True}}, "not co_partitioned"),
        ):
            with pytest.raises(InputError, match=cause):
                check(**mistake)
