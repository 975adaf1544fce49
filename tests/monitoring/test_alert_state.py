"""The gauges that alerts rest on, against the events and incidents of the same tasks."""

import json
import time
from functools import cache
from pathlib import Path

import msgspec
import pyarrow as pa
import pytest
from support.late_labels import Joiner, Runner, Topics, late_watch
from support.streams import eventful

from driftsieve.agents.eras import Era
from driftsieve.agents.incident_task import IncidentTask
from driftsieve.agents.joined_tasks import FeatureTask, JoinedMonitorTask
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.settings import Watch
from driftsieve.agents.tasks import MonitorTask
from driftsieve.monitor.events import Origin
from driftsieve.monitor.incidents import Sighting
from driftsieve.monitor.snapshots import decode_snapshot
from driftsieve.topics.names import Role

STORED = Path(__file__).parents[1] / "stored"
WATCH = Watch(topic="records", label="label", epsilon_sample=0)
IN_THE_FLIPS, AFTER_THE_FLIPS = 9000, 11_500
DAY = 86_400
PLACE = {"monitor": "records", "partition": "0"}


@cache
def story():
    """A drift at 4,000, flips from 7,000 to 9,500, and a burst at 12,000."""
    return [json.dumps(record).encode() for record in eventful()[0].to_records()]


def write(topics, rows, age=0):
    topics.now = int(1000 * (time.time() - age))
    topics.add("records", *rows)
    return topics


class Agent:
    """The monitor and the incidents of partition 0, in one process's life."""

    def __init__(self, topics, earlier=None):
        self.topics, self.metrics = topics, AgentMetrics("records", WATCH)
        self.outbox = Outbox(topics, WATCH.topics, 0, self.metrics)
        self.tasks = MonitorTask(self.outbox, WATCH), IncidentTask(self.outbox, WATCH, 3)
        self.offsets = list(earlier.offsets) if earlier else [0, 0]
        for number, task in enumerate(self.tasks):
            if earlier:
                assert task.restore(earlier.tasks[number].snapshot(), topics)
            else:
                task.begin(None, None, topics)
            task.publish()

    def read(self, until=None):
        logs = self.topics.logs["records", 0][:until], self.topics.of("verdicts")
        for number, (task, log) in enumerate(zip(self.tasks, logs, strict=True)):
            task.process(log[self.offsets[number] :])
            self.offsets[number] = len(log)
        return self

    def value(self, name, **labels):
        (value,) = (
            sample.value
            for family in self.metrics.registry.collect()
            for sample in family.samples
            if sample.name == f"driftsieve_{name}" and labels.items() <= sample.labels.items()
        )
        return value

    def alert_state(self):
        times = [
            self.value(f"last_{kind}_timestamp_seconds", type=cause)
            for kind in ("verdict", "page")
            for cause in ("drift", "poisoning")
        ]
        return [self.value("open_attacks"), self.value("open_paged_incidents"), *times]

    def said(self, role):
        return [json.loads(record.value) for record in self.topics.of(role)]

    def hear(self, kind, partition, strength):
        attack = "instance" if kind != "drift" else None
        fields = {"onset": 4000, "evidence": {"strength": strength}, "summary": ""}
        event = Origin("records", partition).event(kind, 5000, attack=attack, **fields)
        self.outbox.sighting(Sighting(event, 0, 1000, 100.0), is_history=False)
        self.read()


def test_the_state_follows_the_events():
    agent, states = Agent(write(Topics(), story())), set()
    for position in range(0, len(story()) + 1, 100):
        kinds = [event["type"] for event in agent.read(position).said("events")]
        attacks = kinds.count("poisoning") - kinds.count("ended")
        is_warned = [kind for kind in kinds if kind not in ("alarm", "ended")][-1:] == ["warning"]
        state = "attack" if attacks else "warning" if is_warned else "quiet"
        states.add(state := "warming_up" if position < WATCH.warm_up else state)
        assert agent.value("partition_state", state=state) == 1
        assert agent.value("open_attacks") == attacks
        assert agent.value("warm_up_ratio") == min(position / WATCH.warm_up, 1)
    assert len(states) == 4


def test_an_open_attack_and_a_finished_burst_outlast_a_restart():
    started = time.time()
    first = Agent(topics := write(Topics(), story())).read(IN_THE_FLIPS)
    attacks, incidents, *times = first.alert_state()
    assert (attacks, incidents) == (1, 1)
    assert all(started <= each <= time.time() for each in times)
    second = Agent(topics, first)
    assert second.alert_state() == first.alert_state()
    assert second.read(AFTER_THE_FLIPS).alert_state() == [0, 0, *times]

    before_the_burst = time.time()
    third = Agent(topics, second.read())
    assert third.value("open_attacks") == 0
    for kind in ("verdict", "page"):
        assert third.value(f"last_{kind}_timestamp_seconds", type="poisoning") >= before_the_burst


def test_history_raises_nothing_until_its_attack_reaches_the_present():
    first = Agent(topics := write(Topics(), story()[:IN_THE_FLIPS], age=DAY)).read(5000)
    agent = Agent(topics, first).read()
    assert [each["type"] for each in agent.said("incidents") if each["page"]] == [
        "drift",
        "poisoning",
    ]
    assert agent.alert_state() == [0, 1, 0, 0, 0, 0]
    assert agent.value("reading_history") == agent.value("partition_state", state="attack") == 1
    write(topics, story()[IN_THE_FLIPS : IN_THE_FLIPS + 1])
    assert agent.read().alert_state() == [1, 1, 0, 0, 0, 0]
    assert agent.value("reading_history") == 0


def late_monitor(topics):
    watch = late_watch({"epsilon_sample": 0})
    return Runner(topics, lambda outbox: JoinedMonitorTask(outbox, watch), topics.of("joined"))


def write_apart(topics, topic, ids, age=0):
    topics.now = int(1000 * (time.time() - age))
    topics.add(topic, *({"id": n, "x" if topic == "records" else "label": n % 2} for n in ids))
    topics.now = int(1000 * time.time())


def test_a_joined_row_is_history_if_its_record_and_its_label_both_are():
    write_apart(topics := Topics(), "records", range(3), age=DAY)
    write_apart(topics, "labels", [0, 3], age=DAY)
    write_apart(topics, "labels", [1])
    write_apart(topics, "records", [3])
    joiner = Joiner(topics, late_watch(order_seconds=0))
    joiner.task.plan(topics.now)
    joiner.read()
    write_apart(topics, "labels", [2], age=DAY)  # Backdated.
    Joiner(topics, late_watch(order_seconds=0), joiner.save()).settle()
    monitor, seen = late_monitor(topics), {}
    value = monitor.metrics.registry.get_sample_value
    for row in topics.joined():
        monitor.read(1)
        seen[row["id"]] = value("driftsieve_reading_history", PLACE)
    assert seen == {0: 1, 1: 0, 2: 0, 3: 0}

    features = Runner(topics, lambda box: FeatureTask(box, late_watch()), topics.logs["records", 0])
    features.read()
    value = features.metrics.registry.get_sample_value
    assert value("driftsieve_join_arrived_records_total", {"monitor": "records"}) == 4


def test_backdated_records_are_no_history():
    agent = Agent(topics := Topics())
    write(topics, story()[:IN_THE_FLIPS], age=DAY)
    assert all(agent.read().alert_state())


def test_a_page_counts_for_its_cause_and_a_reset_closes_its_incident():
    agent = Agent(Topics())
    for partition in (0, 1):
        agent.hear("drift", partition, strength=12)
    assert not any(agent.alert_state())
    agent.hear("poisoning", 2, strength=99)
    assert agent.said("incidents")[-1]["type"] == "drift"
    assert agent.value("last_page_timestamp_seconds", type="poisoning") > 0
    assert agent.value("open_paged_incidents") == 1
    agent.outbox.era = Era(1)
    agent.hear("poisoning", 2, strength=12)
    assert agent.value("open_paged_incidents") == 0


@pytest.mark.parametrize("is_desk_lost", [False, True])
def test_a_reset_closes_its_partitions_attack_at_once_and_no_other(is_desk_lost):
    agent = Agent(topics := Topics())
    for partition in (0, 1):
        agent.hear("poisoning", partition, strength=99)
    if is_desk_lost:
        agent.tasks = agent.tasks[0], IncidentTask(agent.outbox, WATCH, 3)
        agent.tasks[1].begin(None, agent.offsets[1], topics)
    agent.outbox.era = Era(1_800_000_000)
    for _ in "ab":  # Each resumption tells of it again.
        agent = Agent(topics, agent)
        agent.outbox.era = Era(1_800_000_000)
        agent.tasks[0].note_delivered()
        assert agent.read().value("open_paged_incidents") == 1
    agent.outbox.era = Era()
    agent.hear("ended", 1, strength=0)
    assert agent.value("open_paged_incidents") == 0
    said = agent.said("incidents")
    assert [(each["revision"], each["ongoing"], each["page"]) for each in said] == [
        (1, True, True),
        (2, True, False),
        (3, True, False),
        (4, False, False),
    ]
    assert "A reset made partition 0 forget" in said[2]["summary"]


def test_unlabelled_records_are_counted_apart():
    agent = Agent(write(Topics(), [*story()[:50], b'{"x0": 1}', b"rubbish"])).read()
    assert agent.value("routed_records_total", route="dead-letter") == 2
    assert agent.value("unlabelled_records_total") == 1


def test_no_value_of_a_record_is_logged(caplog):
    rows = [{"x": "4111-private" if n % 3 else n, "label": n % 2} for n in range(300)]
    Agent(write(Topics(), [*rows, b"4111-private"])).read().tasks[0].snapshot()
    assert "'x' holds numbers and also texts" in caplog.text
    assert "dead letter" in caplog.text
    assert "private" not in caplog.text


def test_a_decoder_that_quotes_a_record_does_not_reach_the_log(caplog):
    watch = Watch(topic="records", label="label", format="arrow")
    table = pa.table({"at": pa.array([41111111], pa.int32()).view(pa.time32("s")), "label": [0]})
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write(table)
    log = write(topics := Topics(), [sink.getvalue().to_pybytes()]).logs["records", 0]
    Runner(topics, lambda outbox: MonitorTask(outbox, watch), log).read()
    assert "41111111" in topics.dead_letters()["records:0:0"][0]
    assert "dead letter" in caplog.text and "41111111" not in caplog.text


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
def test_incidents_saved_without_the_times_of_pages_are_taken_over(folder):
    agent, snapshot = Agent(Topics()), (STORED / folder / "incident-desk").read_bytes()
    assert agent.tasks[1].restore(snapshot, agent.topics)
    agent.tasks[1].publish()
    assert agent.value("last_page_timestamp_seconds", type="poisoning") == 0
    before, after = (decode_snapshot(each, dict) for each in (snapshot, agent.tasks[1].snapshot()))
    assert len(after["cases"]) == len(before["cases"]) > 0


def test_the_stored_example_opens():
    agent, folder = Agent(write(Topics(), story())), STORED / "standing-1"
    for task in agent.tasks:
        assert task.restore((folder / task.KEY.decode()).read_bytes(), agent.topics)
        task.publish()
    assert agent.alert_state() == msgspec.json.decode((folder / "alert-state.json").read_bytes())
    assert all(agent.alert_state())
    verdicts, reset = WATCH.topics[Role.VERDICTS], (folder / "reset").read_bytes()
    agent.topics.send(verdicts, 0, reset, headers=[("driftsieve-reset", b"")])
    agent.tasks[1].process(agent.topics.of("verdicts"))
    assert agent.value("open_paged_incidents") == 0


def test_the_stored_join_knows_its_history():
    topics = Topics()
    for topic in ("records", "labels"):
        write_apart(topics, topic, range(2), age=DAY)
        topics.logs[topic, 0][:] = [each._replace(timestamp=0) for each in topics.logs[topic, 0]]
    Joiner(topics, late_watch(), (0, (STORED / "standing-1" / "join").read_bytes())).settle()
    assert [row["id"] for row in topics.joined()] == [1]
    assert topics.of("joined")[0].headers[0] == ("driftsieve-history", b"")
