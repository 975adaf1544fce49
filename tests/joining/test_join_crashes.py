"""Seeded crashes, and agents that carry on after they were replaced. No broker is needed."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest
from support.late_labels import Joiner, Runner, Topics, late_watch
from support.streams import Told, eventful

from driftsieve import Monitor
from driftsieve.agents import join_task
from driftsieve.agents.joined_tasks import FeatureTask, JoinedMonitorTask


def unruly_traffic(rng, count):
    """Rows by time, as (time, topic, value). Labels are early, late, double, wrong or absent."""
    rows = []
    for number in range(count):
        time = 20 * number
        for _ in range(rng.choices((0, 1, 2), (5, 90, 5))[0]):
            rows.append((time + rng.random(), "records", {"id": number, "copy": len(rows)}))
        for _ in range(rng.choices((0, 1, 2), (10, 75, 15))[0]):
            label = {"id": rng.choice((int, str))(number), "label": rng.randrange(2)}
            rows.append((time - 300 + rng.expovariate(1 / 800), "labels", label))
    return sorted(rows, key=lambda row: row[0])


@pytest.mark.parametrize("seed", range(100, 130))
def test_every_record_is_joined_once_or_is_a_dead_letter(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(join_task, "STEP_ROWS", rng.choice((7, 50, 1000)))
    topics = Topics(rng.randint(1, 3), rng.randint(1, 4), seed)
    topics.longest_fetch = 20

    def any_watch():
        limits = rng.choice((32, 100, 10_000)), rng.choice((1, 3, 100)), rng.choice((0, 0.5, 100))
        return late_watch(max_records=limits[0], wait_seconds=limits[1], order_seconds=limits[2])

    agents, checkpoints = [Joiner(topics, any_watch())], [None]
    for time, topic, value in unruly_traffic(rng, 400):
        topics.now = max(round(time), 0)
        topics.send(topic, rng.randrange(topics.counts[topic]), value)
        agent, chance = rng.choice(agents), rng.random()
        if chance < 0.1:
            agent.task.plan(topics.now + rng.randint(-500, 500))
        elif chance < 0.2:
            agent.read(rng.randint(1, 4))
        elif chance < 0.23:
            checkpoints.append(agent.save())
        elif chance < 0.25:
            # Its successor may start from an old checkpoint, and it may be only paused.
            agents = [*agents[-2:], Joiner(topics, any_watch(), rng.choice(checkpoints[-3:]))]
    agents[-1].settle().settle(after_seconds=200)
    for agent in agents:
        agent.read()
    # A join that never crashed must write the same again, which `Topics` checks.
    counts = Joiner(topics, any_watch()).settle().counts()

    letters, labels_used = topics.dead_letters(), Counter()
    for partition in range(topics.counts["records"]):
        log, joined = topics.logs["records", partition], topics.joined(partition)
        alive = [r for r in log if f"records:{partition}:{r.offset}" not in letters]
        copies = sorted(json.loads(record.value)["copy"] for record in alive)
        assert sorted(row["copy"] for row in joined) == copies
        labels_used.update((row["id"], row["label"]) for row in joined)
    labels_alive = Counter(
        (int((label := json.loads(record.value))["id"]), label["label"])
        for partition in range(topics.counts["labels"])
        for record in topics.logs["labels", partition]
        if f"labels:{partition}:{record.offset}" not in letters
    )
    assert labels_used.total() > 100
    assert labels_used <= labels_alive
    assert (labels_alive - labels_used).total() == counts["label repeated"]


def test_through_crashes_the_monitor_says_what_it_would_with_the_labels_in_place():
    stream, rng, topics = eventful()[0], random.Random(5), Topics(labels=3)
    watch, rows = late_watch(), stream.to_records()
    makers = [
        lambda saved: Joiner(topics, watch, saved),
        lambda saved: Runner(
            topics, lambda outbox: JoinedMonitorTask(outbox, watch), topics.of("joined"), 0, saved
        ),
    ]
    topics.send_and_wait = lambda topic, partition, values: range(len(values))
    runners, checkpoints = [make(None) for make in makers], [None, None]
    for start in range(0, len(rows) + 1, 1000):
        for number, row in enumerate(rows[start : start + 1000], start):
            topics.add("records", {"id": number} | {k: v for k, v in row.items() if k != "label"})
        for number in rng.sample(range(start - 1000, start), 1000) if start else ():
            label = {"id": str(number), "label": rows[number]["label"]}
            topics.add("labels", label, partition=number % 3)
        runners[0].settle()
        runners[1].read(rng.randrange(3000))
        for index, make in enumerate(makers):
            if (chance := rng.random()) < 0.4:
                checkpoints[index] = runners[index].save()
            elif chance < 0.8:
                runners[index] = make(checkpoints[index])
    runners[0].settle()
    runners[1].read()

    told = Told().add(Monitor(name="records").update(stream))
    assert len(topics.of("joined")) > len(rows) + 2000
    assert len(told.verdicts) >= 3
    assert {record.key.decode() for record in topics.of("events")} == {e.id for e in told.events}
    for route, wanted in (("clean", ~told.quarantined), ("quarantine", told.quarantined)):
        found = {json.loads(record.value)["id"] for record in topics.of(route)}
        assert found == set(wanted.nonzero()[0].tolist())


def shifting_records(numbers):
    rng = random.Random(numbers[0])
    return [
        {"id": n, "x": round(rng.random(), 3), "y": rng.randrange(9) + 5 * (n >= 4000)}
        for n in numbers
    ]


def features_and_monitor(topics, saved=(None, None)):
    watch = late_watch()
    logs = topics.logs["records", 0], topics.of("joined")
    return [
        Runner(topics, lambda outbox, kind=kind: kind(outbox, watch), log, 0, each)
        for kind, log, each in zip((FeatureTask, JoinedMonitorTask), logs, saved, strict=True)
    ]


def test_a_change_in_the_features_is_told_once_and_before_its_labels():
    topics = Topics()
    topics.add("records", *shifting_records(range(9000)), b"junk")
    topics.add("labels", *({"id": number, "label": number % 2} for number in range(300)))
    Joiner(topics, late_watch()).settle()
    features, monitor = features_and_monitor(topics)
    features.read(4321)
    saved = features.save()
    features.read()
    features_and_monitor(topics, (saved, None))[0].read()
    topics.add("driftsieve.records.joined", {"id": 1, "label": 1})
    monitor.read()

    assert len(topics.of("joined")) == 300 + 2 + 1
    (event,) = (json.loads(record.value) for record in topics.of("events"))
    assert (event["type"], event["detector"], event["features"]) == ("alarm", "FeatureShift", ["y"])
    assert (event["position"], event["evidence"]["record_offset"]) == (300, 4999)
    assert "only the join" in topics.dead_letters()["driftsieve.records.joined:0:302"][0]


STORED = Path(__file__).parents[1] / "stored" / "join-1"


def topics_of_the_stored_example():
    topics = Topics(labels=2)
    topics.add("records", *shifting_records(range(4500)))
    for number in (0, 1, 3, 4600):
        topics.add("labels", {"id": number, "label": number % 2}, partition=number % 2)
    return topics


def test_the_stored_example_carries_on():
    """Records 0 and 1 have left, 3 waits for 2, and label 4600 waits for its record."""
    topics, stored = (
        topics_of_the_stored_example(),
        {p.name: p.read_bytes() for p in STORED.iterdir()},
    )
    topics.add("driftsieve.records.join-steps", stored["step"])
    Joiner(topics, late_watch()).read()
    assert [row["id"] for row in topics.joined()] == [0, 1]

    topics.add("records", *shifting_records(range(4500, 5000)))
    topics.add("labels", {"id": 2, "label": 0}, {"id": 0, "label": 1})
    joiner = Joiner(topics, late_watch(), (1, stored["join"])).settle().settle(after_seconds=11)
    assert [row["id"] for row in topics.joined()] == [0, 1, 2, 3, 4600]
    assert joiner.counts()["label conflicting"] == 1

    features, monitor = features_and_monitor(
        topics, ((4500, stored["features"]), (2, stored["monitor"]))
    )
    topics.send("driftsieve.records.joined", 0, stored["shift"], None, [("driftsieve-shift", b"")])
    monitor.log += topics.of("joined")[:2]
    features.read()
    monitor.read()
    assert topics.of("joined")[-1].value == stored["shift"]
    (event,) = topics.of("events")
    assert event.key == b"records:0:5:alarm:FeatureShift:4999.4999"
    assert monitor.task._monitor.position == 5


def test_a_join_that_is_reset_begins_at_the_stored_bookmark():
    topics = topics_of_the_stored_example()
    topics.send("driftsieve.records.join-steps", 0, (STORED / "bookmark").read_bytes(), b"bookmark")
    topics.add("labels", {"id": 2, "label": 0})
    joiner = Joiner(topics, late_watch())
    joiner.task.begin(None, 0, topics)
    joiner.settle()
    assert [row["id"] for row in topics.joined()] == [2, 3]
