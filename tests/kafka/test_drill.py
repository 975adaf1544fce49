"""Whole drills on Apache Kafka. The first follows docs/drills.md, with a real Prometheus."""

import json
import signal
import socket
import subprocess
import threading
from contextlib import closing
from itertools import cycle, takewhile

import pytest
from click.testing import CliRunner
from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic
from support.brokers import free_port
from support.commands import wait_for
from support.formats import arrow_rows, encoded
from support.manual import activated, follow, shell_blocks
from support.prometheus import prometheus
from support.streams import REAL_DATA, attacked, write_csv
from support.topics import lag, produce, read

from driftsieve.cli import driftsieve
from driftsieve.streams.batch import Batch

HEADER = "x-driftsieve-drill"


@pytest.fixture
def admin(real):
    return AdminClient(real.config())


@pytest.fixture
def drill(real, topic, tmp_path, monkeypatch):
    """Runs the command in this process. Gives its result, and its scorecard if it wrote one."""
    monkeypatch.chdir(tmp_path)

    def drill(*options, label="label"):
        (card := tmp_path / "drill-scorecard.json").unlink(missing_ok=True)
        common = ["drill", f"--bootstrap={real.bootstrap}", f"--topic={topic}", f"--label={label}"]
        result = CliRunner().invoke(driftsieve, [*common, *options], standalone_mode=False)
        return result, card.exists() and json.loads(card.read_text())

    return drill


def create(admin, topic, partitions=1, **settings):
    admin.create_topics([NewTopic(topic, partitions, config=settings)])[topic].result()


def topics_about(admin, topic):
    return {name for name in admin.list_topics(timeout=20).topics if topic in name}


def groups_about(admin, topic):
    """Those that are named after it, those of drills, and all with offsets or members on it."""
    names = [group.group_id for group in admin.list_consumer_groups().result().valid]
    found = {}
    for name in names:
        asked = admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(name)])
        places = asked[name].result().topic_partitions
        offsets = {place.partition: place.offset for place in places if place.topic == topic}
        if offsets or topic in name or name == "driftsieve.readers":
            found[name] = offsets
    return found


def contents(real, topic):
    messages = read(real, topic)
    return [(m.offset(), m.timestamp(), m.key(), m.value(), m.headers()) for m in messages]


def test_the_first_drill_of_the_manual(real, admin, topic, drill, tmp_path):
    if (REAL_DATA / "elec.csv").exists():
        (tmp_path / "elec.csv").symlink_to(REAL_DATA / "elec.csv")
    else:
        columns = dict(attacked("hyperplane", 20_000)[0].columns)
        write_csv(tmp_path / "elec.csv", Batch.of({"class": columns.pop("label"), **columns}))
    blocks = shell_blocks("docs/drills.md", real, electricity=topic)
    fill, attack, control = (each for each in blocks if each.startswith(("python", "driftsieve")))
    follow(fill, tmp_path)
    with closing(Consumer(real.config({"group.id": f"{topic}.app"}))) as application:
        assert lag(real, f"{topic}.app", topic) >= 20_000
        application.commit(offsets=[TopicPartition(topic, 0, 123)], asynchronous=False)
    before = contents(real, topic), groups_about(admin, topic), topics_about(admin, topic)
    assert before[1:] == ({f"{topic}.app": {0: 123}}, {topic})

    ports, drills = (free_port(), free_port()), {}
    with prometheus(tmp_path, drill=[f"127.0.0.1:{port}" for port in ports]) as server:
        try:
            for name, command, port in zip(
                ("Poisoning", "Drift"), (attack, control), ports, strict=True
            ):
                (tmp_path / name).mkdir()
                drills[name] = subprocess.Popen(
                    [*command.split(), f"--metrics-port={port}", "--linger=200"],
                    cwd=tmp_path / name,
                    env=activated(),
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                )
            cards = {}
            for name, process in drills.items():
                said = "".join(takewhile(lambda line: "Serving" not in line, process.stdout))
                assert "PASSED" in said, said
                cards[name] = json.loads((tmp_path / name / "drill-scorecard.json").read_text())
                shadow = cards[name]["shadow_monitor"]
                alert = server.wait_for_alert(f"Driftsieve{name}", monitor=shadow)
                assert (alert["drill"], alert["severity"]) == ("true", "drill")
            for name, other in (("Poisoning", "Drift"), ("Drift", "Poisoning")):
                assert not server.firing(
                    f"Driftsieve{other}", monitor=cards[name]["shadow_monitor"]
                )
            assert {alert.get("severity") for alert in server.firing()} == {"drill"}
            assert groups_about(admin, topic)[f"{topic}.app"] == {0: 123}
            assert not any(
                offsets for name, offsets in groups_about(admin, topic).items() if "drill" in name
            )
            copies = [
                ConfigResource("topic", name) for name in topics_about(admin, topic) - {topic}
            ]
            assert len(copies) > 20
            for settings in (each.result() for each in admin.describe_configs(copies).values()):
                assert settings["cleanup.policy"].value == "delete"
                assert 0 < int(settings["retention.ms"].value) < 2 * 3_600_000
        finally:
            for process in drills.values():
                process.send_signal(signal.SIGINT)
            ends = [
                (process.communicate(timeout=100)[0], process.returncode)
                for process in drills.values()
            ]
    assert ends == [("", 0)] * 2
    wait_for(lambda: topics_about(admin, topic) == before[2], "the shadow topics to go", 20)
    assert (contents(real, topic), groups_about(admin, topic)) == before[:2]

    assert "Called poisoning after" in (tmp_path / "Poisoning" / "drill-scorecard.html").read_text()
    (used,) = cards["Poisoning"]["traffic"]
    again = f"--offset={used['first_offset']}", f"--records={used['records']}"
    _, in_memory = drill("--in-memory", *again, label="class")
    for card in (in_memory, cards["Poisoning"]):
        del card["steps"][0]["partitions"][0]["event"]
    assert in_memory["steps"] == cards["Poisoning"]["steps"]


def test_a_killed_drill_takes_its_agent_along(real, admin, topic, tmp_path, drill):
    create(admin, topic)
    produce(real, topic, attacked("sea", 9000)[0].to_records())
    monitor = f"--bootstrap={real.bootstrap}", f"--topic={topic}", "--label=label"
    command = ["driftsieve", "drill", *monitor, f"--metrics-port={(port := free_port())}"]
    environment = activated() | {"TMPDIR": str(tmp_path)}

    def is_served():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: len(topics_about(admin, topic)) > 1, "the shadow topics")
            wait_for(is_served, "the shadow monitor")
        finally:
            process.kill()
    wait_for(lambda: not is_served(), "its port to be free")
    assert "Deleted" in drill("--clean-up")[0].output


def test_a_live_drill_adds_marked_arrow_messages_and_nothing_else(real, admin, topic, drill, start):
    create(admin, topic, 2)
    rows = attacked("sea", 16_000)[0].to_records()
    messages = encoded("arrow", rows, rows_a_message=40)
    for partition in (0, 1):
        produce(real, topic, encoded("arrow", rows[partition::2][:4000]), partition)
    live = ("--format=arrow", "--live", f"--confirm={topic}")
    assert "needs a running monitor" in str(drill(*live)[0].exception)
    watched = (f"--bootstrap={real.bootstrap}", f"--topic={topic}", "--label=label")
    served = ("--format=arrow", "--no-epsilon", "--checkpoint-seconds=0.2", "--metrics-port=0")
    start("agent", *watched, *served).wait_until_it_says("watching")
    wait_for(lambda: not lag(real, f"driftsieve.{topic}", topic, (0, 1)), "the agent")
    producer, sent, is_over = (
        Producer(real.config({"enable.idempotence": True})),
        [],
        threading.Event(),
    )

    def application():
        for message in cycle(messages[200:]):
            if is_over.wait(0.01):
                return
            sent.append(message)
            for partition in (0, 1):
                producer.produce(topic, message, b"key", partition, headers={"trace": "7"})

    (thread := threading.Thread(target=application)).start()
    try:
        result, card = drill(*live, "--length=2000", "--idle-seconds=60")
    finally:
        is_over.set()
        thread.join()
    assert producer.flush(30) == 0
    assert result.return_value == 0, (result.output, result.exception)

    def marked(name, partition):
        found = [m for m in read(real, name, partition) if HEADER in dict(m.headers() or ())]
        for message in found:
            assert dict(message.headers())[HEADER].decode().startswith(f"{card['id']}:1:")
            assert (message.key(), dict(message.headers())["trace"]) == (None, b"7")
        return [row for message in found for row in arrow_rows(message.value())]

    real_rows = {tuple(row.values()) for row in rows}
    assert [part["partition"] for part in card["steps"][0]["partitions"]] == [0, 1]
    for partition, part in enumerate(card["steps"][0]["partitions"]):
        added = marked(topic, partition)
        assert 300 < len(added) == part["poisoned"] < 500
        assert all(
            tuple((row | {"label": 1 - row["label"]}).values()) in real_rows for row in added
        )
        assert [m.value() for m in read(real, topic, partition) if m.key()] == sent
        wait_for(lambda: not lag(real, f"driftsieve.{topic}", topic, (0, 1)), "the agent")
        for route, figure in (("clean", "poison_in_clean"), ("quarantine", "poison_held")):
            routed = len(marked(f"driftsieve.{topic}.{route}", partition))
            assert 0 <= routed - part["routes"][figure] <= part["routes"]["poison_waiting"]


def test_what_is_no_pass_and_what_is_refused(real, admin, topic, drill):
    assert "no such topic" in str(drill("--in-memory")[0].exception)
    assert not topics_about(admin, topic)
    create(admin, topic, 3)
    quick = ("--in-memory", "--idle-seconds=0.1")
    result, card = drill(*quick)
    assert (result.return_value, card["result"], card["steps"]) == (4, "inconclusive", [])
    assert "needs 9,000 usable records in one partition, the fullest has 0" in result.output

    for partition, count in enumerate((9000, 500, 9500)):
        produce(real, topic, attacked("sea", count, seed=partition)[0].to_records(), partition)
    result, card = drill(*quick, "--rate=0.002")
    assert (result.return_value, card["steps"][0]["outcome"]) == (3, "missed")
    read_ = [(each["partition"], each["last_offset"]) for each in card["traffic"]]
    assert read_ == [(0, 8999), (2, 9499)]
    assert "under 9,000 records: 1 (500)" in card["notes"][0]

    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, words in (
            (["--live"], f"needs --confirm {topic}"),
            (["--live", "--confirm=another"], f"needs --confirm {topic}"),
            ([f"--confirm={topic}"], "is for --live"),
            (["--live", f"--confirm={topic}", "--attack=drift"], "cannot run the drift control"),
            (["--live", f"--confirm={topic}", "--labels-topic=l", "--id=n"], "late labels"),
            (["--in-memory", "--labels-topic=l", "--id=n"], "its agent must have run first"),
            (["--records=5000"], "needs --records 9000"),
            (["--in-memory", "--partition=3"], "no partition 3"),
            (["--in-memory", "--source=who"], "no field 'who'"),
            (["--scenario=drill-scorecard.html"], "are the same file"),
            ([f"--metrics-port={taken.getsockname()[1]}"], "give --metrics-port"),
        ):
            result, card = drill(*options)
            assert words in str(result.exception), options
            assert not card
    assert [len(read(real, topic, partition)) for partition in range(3)] == [9000, 500, 9500]

    create(admin, f"compact{id(admin)}", **{"cleanup.policy": "compact"})
    compacted = (f"--{option}=compact{id(admin)}" for option in ("topic", "confirm"))
    assert "the compacted topic" in str(drill("--live", *compacted)[0].exception)

    left, other = f"driftsieve.drill.{topic}.0a1b2c3d", f"driftsieve.drill.{topic}.x.0a1b2c3d.clean"
    for name in (f"{left}.shadow", f"{left}.clean", other):
        create(admin, name)
    wait_for(lambda: len(topics_about(admin, topic)) == 4, "the topics")
    assert "Deleted 2 topics" in drill("--clean-up")[0].output
    assert topics_about(admin, topic) == {topic, other}
