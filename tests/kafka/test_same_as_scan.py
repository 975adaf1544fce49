"""A partition and a file with the same rows give the same events."""

import json

import msgspec
import numpy as np
import pytest
from support.commands import call
from support.streams import Told, eventful, read_events, real_file, write_csv
from support.topics import comparable, events_on, produce, read, routed_on, wait_until_committed

from driftsieve import Monitor
from driftsieve.topics.creation import Cluster


@pytest.mark.parametrize(
    ("kind", "data"), [("real", "electricity"), ("real", "generated"), ("embedded", "generated")]
)
def test_a_replayed_file_gives_the_events_of_scan(request, kind, data, topic, start, tmp_path):
    broker = request.getfixturevalue(kind)
    if data == "electricity":
        file, label = real_file("elecNorm.arff"), "class"
    else:
        file, label = write_csv(tmp_path / "tree.csv", eventful(family="tree")[0]), "label"
    place = ("--bootstrap", broker.bootstrap, "--topic", topic)
    call("replay", file, *place)
    agent = start("agent", *place, "--label", label, "--checkpoint-seconds", 0.5)
    verifier = start("verifier", *place, "--group", topic)
    outputs = ("--events", tmp_path / "scan.jsonl", "--report", tmp_path / "scan.html")
    call("scan", file, "--label", label, *outputs)

    group = f"driftsieve.{topic}"
    wait_until_committed(broker, group, topic)
    wait_until_committed(broker, topic, f"{group}.misclassified")
    wait_until_committed(broker, group, f"{group}.epsilon")
    events = events_on(broker, topic)
    assert comparable(events) == comparable(read_events(tmp_path / "scan.jsonl"))
    assert {"DDM", "EDDM", "ADWIN"} < {event.get("detector") for event in events}
    assert {"MannWhitneyU", "Threshold"} & {event.get("detector") for event in events}
    assert "drift" in {event["type"] for event in events}
    assert all(event["offset"] == event["position"] for event in events)

    drifts = sum(event["type"] == "drift" for event in events)
    assert agent.metric("driftsieve_events_total", monitor=topic, type="drift") == drifts
    measured = verifier.metric("driftsieve_verifier_rows_total", outcome="measured")
    assert agent.metric("driftsieve_epsilon_count") == measured > 100
    agent.stop()
    verifier.stop()


def test_four_partitions_shared_by_two_agents_each_give_their_own(broker, topic, start):
    Cluster(broker).ensure({topic: {}}, partitions=4)
    options = ("--bootstrap", broker.bootstrap, "--topic", topic, "--label", "label")
    agents = [start("agent", *options, "--no-epsilon", "--checkpoint-seconds", 0.5) for _ in "ab"]
    for agent in agents:
        agent.wait_until_it_says(r"partitions \[\d, \d\]")
    streams = [eventful(seed)[0] for seed in range(4)]
    for partition, stream in enumerate(streams):
        produce(broker, topic, stream.to_records(), partition)
    wait_until_committed(broker, f"driftsieve.{topic}", topic, range(4))

    for partition, stream in enumerate(streams):
        told = Told().add(Monitor(name=topic, partition=partition).update(stream))
        assert told.verdicts == [
            ("drift", None),
            ("poisoning", "instance"),
            ("poisoning", "concept"),
        ]
        expected = [msgspec.structs.replace(event, offset=event.position) for event in told.events]
        assert events_on(broker, topic, partition) == json.loads(msgspec.json.encode(expected))
        quarantine = routed_on(broker, topic, "quarantine", partition)
        clean = routed_on(broker, topic, "clean", partition)
        assert list(quarantine) == np.flatnonzero(told.quarantined).tolist()
        assert list(clean) == np.flatnonzero(~told.quarantined).tolist()
        records = stream.to_records()
        for position, message in (clean | quarantine).items():
            holder = dict(message.headers()).get("driftsieve-event", b"").decode() or None
            assert (json.loads(message.value()), holder) == (
                records[position],
                told.holders[position],
            )
    wait_until_committed(broker, f"driftsieve.{topic}", f"driftsieve.{topic}.verdicts")
    revisions = [json.loads(m.value()) for m in read(broker, f"driftsieve.{topic}.incidents")]
    incidents = {revision["id"]: revision for revision in revisions}.values()
    assert [
        (each["type"], each["attack"], each["partitions"], each["ongoing"]) for each in incidents
    ] == [(kind, attack, [0, 1, 2, 3], False) for kind, attack in told.verdicts]
    assert [each["id"] for each in revisions if each["page"]] == [each["id"] for each in incidents]
    assert [agent.metric("driftsieve_records_total") for agent in agents] == [28_000, 28_000]
    for agent in agents:
        agent.stop()
