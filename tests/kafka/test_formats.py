"""One agent on topics in every format, from producers that use none of driftsieve."""

import json
import random

import pyarrow as pa
from confluent_kafka.admin import AdminClient, NewTopic
from support.commands import call, wait_for
from support.formats import arrow_rows, client_of, encoded
from support.registry import loopback_registry
from support.streams import attacked, read_events, write_csv
from support.topics import comparable, events_on, produce, read, routed_on, wait_until_committed

from driftsieve.streams.batch import Batch

KINDS = ("json", "avro", "protobuf", "json-schema", "arrow")


def test_every_format_gives_the_events_of_scan_through_an_outage(real, topic, start, tmp_path):
    flat = attacked("sea", 5000, drifts=[3500])[0].to_records()
    rows = [{"truth": {"label": row.pop("label")}, "at": row, "note": "x"} for row in flat]
    write_csv(tmp_path / "rows.csv", Batch.of(pa.Table.from_pylist(rows).flatten()))
    options = ("--label", "truth.label", "--ignore", "note", "--no-epsilon")
    outputs = ("--events", tmp_path / "scan.jsonl", "--report", tmp_path / "scan.html")
    call("scan", tmp_path / "rows.csv", *options, *outputs)
    expected = comparable(read_events(tmp_path / "scan.jsonl"))
    assert "drift" in {event["type"] for event in expected}

    admin, topics = AdminClient(real.config()), {kind: f"{topic}.{kind}" for kind in KINDS}
    new = [NewTopic(name, 1, config={"max.message.bytes": "3000000"}) for name in topics.values()]
    for creation in admin.create_topics(new).values():
        creation.result()
    huge = random.Random(0).randbytes(2_000_000)
    produce(real, topics["json"], [huge], settings={"message.max.bytes": 3_000_000})
    with loopback_registry() as registry:
        values = {kind: encoded(kind, rows, client_of(registry), 730) for kind in KINDS}
        config = f'checkpoint_seconds = 0.3\nkafka.bootstrap = "{real.bootstrap}"\n'
        config += f'registry.url = "{registry.url}"\n'
        for kind, name in topics.items():
            config += f'[[monitors]]\ntopic = "{name}"\nformat = "{kind}"\nlabel = "truth.label"\n'
            config += f'features = ["at"]\nwatch_only = {json.dumps(kind == "protobuf")}\n'
        (tmp_path / "agent.toml").write_text(config)
        agent = start("agent", "--config", tmp_path / "agent.toml")
        registry.faults = [(503, "Service Unavailable")] * 100_000
        agent.wait_until_it_says("metrics at")
        for kind, name in topics.items():
            produce(real, name, values[kind])
        wait_for(lambda: agent.log.count("waiting for schema") == 3, "the outage to be noticed")
        registry.faults = []
        for name in topics.values():
            wait_until_committed(real, f"driftsieve.{name}", name)
    agent.stop()

    for kind, name in topics.items():
        assert comparable(events_on(real, name)) == expected
        letters = read(real, f"driftsieve.{name}.dead-letter")
        assert b"".join(letter.value() for letter in letters) == (huge if kind == "json" else b"")
    assert f"driftsieve.{topics['protobuf']}.clean" not in admin.list_topics().topics
    clean = {kind: routed_on(real, topics[kind], "clean") for kind in ("avro", "arrow")}
    assert [each.value() for each in clean["avro"].values()][:4000] == values["avro"][:4000]
    assert [row for each in clean["arrow"].values() for row in arrow_rows(each.value())] == rows[
        :4380
    ]
