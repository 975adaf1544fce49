"""The agent through crashes, rebalances and records that it cannot use."""

import json

import msgspec
import numpy as np
import pytest
from confluent_kafka import Producer
from support.commands import call, refusal, wait_for
from support.streams import Told, attacked, eventful
from support.topics import comparable, events_on, produce, read, routed_on, wait_until_committed

from driftsieve import Monitor
from driftsieve.topics.creation import Cluster


@pytest.fixture
def options(real, topic):
    Cluster(real).ensure({topic: {}}, partitions=1)
    return ("--bootstrap", real.bootstrap, "--topic", topic, "--label", "label")


def assert_undisturbed(broker, topic, stream):
    told = Told().add(Monitor().update(stream))
    expected = json.loads(msgspec.json.encode(told.events))
    assert comparable(events_on(broker, topic)) == comparable(expected)
    quarantine, clean = (routed_on(broker, topic, route) for route in ("quarantine", "clean"))
    assert sorted(quarantine) == np.flatnonzero(told.quarantined).tolist()
    assert sorted(clean) == np.flatnonzero(~told.quarantined).tolist()
    records = stream.to_records()
    assert all(json.loads(m.value()) == records[at] for at, m in (clean | quarantine).items())


def test_a_kill_a_rebalance_and_a_stop_change_nothing(real, topic, options, start):
    stream = eventful()[0]
    records, group = stream.to_records(), f"driftsieve.{topic}"

    produce(real, topic, records[:4250])
    first = start("agent", *options, "--checkpoint-seconds", 0.5)
    wait_until_committed(real, group, topic)
    first.stop()

    # This one dies in the middle of the flips, with all of its work since the start unsaved.
    second = start("agent", *options, "--checkpoint-seconds", 3600)
    produce(real, topic, records[4250:8777])
    wait_for(lambda: second.metric("driftsieve_records_total") == 8777 - 4250, "the flips")
    second.kill()

    third = start("agent", *options, "--checkpoint-seconds", 0.5)
    third.wait_until_it_says("resuming at offset 4250")
    produce(real, topic, records[8777:12_100])
    start("agent", *options, "--checkpoint-seconds", 0.5).wait_until_it_says("watching")
    produce(real, topic, records[12_100:12_300])
    third.stop()
    produce(real, topic, records[12_300:])
    wait_until_committed(real, group, topic)

    assert_undisturbed(real, topic, stream)
    assert len(read(real, f"{group}.clean")) > len(routed_on(real, topic, "clean"))


def test_aborted_transactions_are_never_read(real, topic, options, start):
    stream = attacked("sea", 5000, drifts=[3500])[0]
    producer = Producer({"bootstrap.servers": real.bootstrap, "transactional.id": topic})
    producer.init_transactions(30)
    for first in range(0, 5000, 1000):
        for records, end in (
            ([{"x0": 1, "label": "aborted"}] * 10, producer.abort_transaction),
            (stream.slice(first, first + 1000).to_records(), producer.commit_transaction),
        ):
            producer.begin_transaction()
            for record in records:
                producer.produce(topic, json.dumps(record))
            producer.flush()
            end(30)
    start("agent", *options, "--checkpoint-seconds", 0.5)
    wait_until_committed(real, f"driftsieve.{topic}", topic)
    assert_undisturbed(real, topic, stream)
    assert all(event["offset"] > event["position"] for event in events_on(real, topic))


def test_unusable_records_are_dead_letters_and_take_no_position(broker, topic, start, tmp_path):
    stream = attacked("sea", 5000, drifts=[3500])[0]
    bad = {
        b"\xff\xfe": "not a JSON object",
        b"[1, 2]": "not a JSON object",
        b'{"x0": 1, "label": 1': "not a JSON object",
        b"[" * 100_000: "not a JSON object",
        b'{"a":' * 40 + b"1" + b"}" * 40: "nested more than",
        b'{"x0": 1}': "label is missing",
        b'{"x0": 1, "label": NaN}': "label is missing",
        None: "tombstone",
    }
    values = stream.to_records()
    for index, value in enumerate(bad):
        values.insert(600 * index, value)
    Cluster(broker).ensure({topic: {}}, partitions=1)
    produce(
        broker,
        topic,
        values,
        key=b"key",
        headers=[("trace", b"7"), ("driftsieve-event", b"forged")],
    )
    config = tmp_path / "agent.toml"
    config.write_text(
        f'checkpoint_seconds = 0.5\n[kafka]\nbootstrap = "{broker.bootstrap}"\n'
        f'[monitor]\ntopic = "{topic}"\nlabel = "label"\n'
    )
    agent = start("agent", "--config", config)
    wait_until_committed(broker, f"driftsieve.{topic}", topic)

    assert_undisturbed(broker, topic, stream)
    kept = routed_on(broker, topic, "clean")[0]
    assert kept.key() == b"key"
    assert dict(kept.headers()) == {"trace": b"7", "driftsieve-id": f"{topic}:0:0".encode()}
    letters = {
        m.value(): dict(m.headers()) for m in read(broker, f"driftsieve.{topic}.dead-letter")
    }
    assert letters.keys() == bad.keys()
    for index, (value, reason) in enumerate(bad.items()):
        assert reason in letters[value]["driftsieve-reason"].decode()
        assert letters[value]["driftsieve-origin"].decode() == f"{topic}:0:{600 * index}"
    assert agent.metric("driftsieve_routed_records_total", route="dead-letter") == len(bad)
    assert agent.metric("driftsieve_events_total", type="poisoning") == 0


def test_changed_settings_are_refused_and_not_silently_reset(real, topic, options, start):
    call("replay", "sea", *options[:4], "--rows", 300)
    agent = start("agent", *options, "--checkpoint-seconds", 0.5)
    wait_until_committed(real, f"driftsieve.{topic}", topic)
    agent.stop()
    call("replay", "sea", *options[:4], "--rows", 300)
    changed = start("agent", *options, "--ignore", "x2")
    assert changed.process.wait(60) == 1
    assert "ignore was [] and is now ['x2']" in changed.log.splitlines()[-1]
    assert "Traceback" not in changed.log


def test_a_new_monitor_that_starts_at_the_latest_record_stays_there(real, topic, options, start):
    call("replay", "sea", *options[:4], "--rows", 300)
    agent = start("agent", *options, "--start", "latest")
    agent.wait_until_it_says("starting at offset 300(?s:.*)watching")
    agent.stop()
    call("replay", "sea", *options[:4], "--rows", 500)
    agent = start("agent", *options, "--start", "latest")
    wait_for(lambda: agent.metric("driftsieve_records_total") == 500, "the later records")


def test_a_recreated_topic_stops_a_running_agent_and_a_restarted_one(real, topic, options, start):
    call("replay", "sea", *options[:4], "--rows", 300)
    agent = start("agent", *options, "--checkpoint-seconds", 0.5)
    wait_until_committed(real, f"driftsieve.{topic}", topic)
    Cluster(real).delete([topic], ["none"])
    call("replay", "sea", *options[:4], "--rows", 500)
    assert agent.process.wait(60) == 1
    assert "was recreated" in agent.log.splitlines()[-1]
    restarted = start("agent", *options)
    assert restarted.process.wait(60) == 1
    assert f"it watched {topic} (id " in restarted.log.splitlines()[-1]


def test_a_field_mistyped_before_the_first_record_can_be_put_right(real, topic, options, start):
    mistaken = start("agent", *options[:4], "--label", "lable")
    mistaken.wait_until_it_says("watching")
    call("replay", "sea", *options[:4], "--rows", 300)
    assert mistaken.process.wait(60) == 1
    assert "no field 'lable'" in mistaken.log.splitlines()[-1]
    agent = start("agent", *options)
    wait_for(lambda: agent.metric("driftsieve_records_total") == 300, "all the records")


def test_a_header_name_that_is_not_utf8_stops_nothing(real, topic, options, start):
    stream = attacked("sea", 3000)[0]
    records = stream.to_records()
    produce(real, topic, records[:1000])
    produce(real, topic, records[1000:1002], headers=[(b"\xff\xfe", b"")])
    produce(real, topic, records[1002:])
    start("agent", *options, "--checkpoint-seconds", 0.5)
    wait_until_committed(real, f"driftsieve.{topic}", topic)
    assert_undisturbed(real, topic, stream)


def test_an_unknown_field_gets_one_line(broker, topic):
    place = ("--bootstrap", broker.bootstrap, "--topic", topic)
    call("replay", "sea", *place, "--rows", 10)
    line = refusal("agent", *place, "--label", "klass")
    assert "no field 'klass'" in line
    assert "x0, x1, x2, label" in line


def test_a_missing_topic_gets_one_line(real, topic):
    line = refusal("agent", "--bootstrap", real.bootstrap, "--topic", topic, "--label", "label")
    assert f"no topic '{topic}'" in line
