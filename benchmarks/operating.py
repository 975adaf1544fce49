"""Times `status`, `report` and `release` on the topics of a large deployment.

    python benchmarks/operating.py [--rows 1000000] [--partitions 64] [--bootstrap B]

The topics are written directly, with the agent's own outbox: judging that many records would take
far longer than what is timed. `release` stands beside a bare loop that only copies the rows.
"""

import argparse
import json
import logging
import math
import random
import secrets
import sys
import tempfile
from contextlib import ExitStack

from confluent_kafka import Consumer, TopicPartition
from timing import cost_of

from driftsieve.agents.checkpoints import Mark
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.outbox import Outbox
from driftsieve.monitor.alarms import alarm
from driftsieve.monitor.events import Origin
from driftsieve.monitor.incidents import IncidentDesk, Sighting
from driftsieve.monitor.output import Reading, Route
from driftsieve.reports.moments import now
from driftsieve.topics.connection import Connection
from driftsieve.topics.creation import Cluster
from driftsieve.topics.names import MonitorTopics, Role
from driftsieve.topics.reader import Record
from driftsieve.topics.sender import Sender

JUDGED_A_HELD_ROW = 100
DRIFTS = 50
ALARM_EVERY = 1000
READINGS_A_MESSAGE = 10

BARE_COPY = """
import sys
from confluent_kafka import Consumer, Producer, TopicPartition
bootstrap, source, target, partitions, rows = *sys.argv[1:4], *map(int, sys.argv[4:])
common = {"bootstrap.servers": bootstrap}
consumer = Consumer(common | {"group.id": "bare", "fetch.queue.backoff.ms": 10})
producer = Producer(common | {"enable.idempotence": True, "compression.type": "lz4"})
consumer.assign([TopicPartition(source, n, 0) for n in range(partitions)])
while rows:
    for m in consumer.consume(min(rows, 10_000), 1):
        producer.produce(target, m.value(), m.key(), m.partition(), headers=m.headers())
        rows -= 1
    producer.flush()
"""


def fill(broker: Connection, topics: MonitorTopics, partitions: int, held: int) -> str:
    """`held` rows a partition, all of one attack that is still open. Returns its incident's id."""
    rng, sender, metrics = random.Random(0), Sender(broker), AgentMetrics(topics.monitor)
    judged, desk = held * JUDGED_A_HELD_ROW, IncidentDesk(partitions, 0.1, 60)
    rows = [{f"x{n}": round(rng.random(), 9) for n in range(10)} for _ in range(held)]
    records = [Record(0, 0, b"key", json.dumps(row | {"label": 0}).encode(), []) for row in rows]
    outboxes = [Outbox(sender, topics, number, metrics) for number in range(partitions)]
    step = judged // (DRIFTS + 5)
    for count in range(1, DRIFTS + 2):
        kind, attack = ("drift", None) if count <= DRIFTS else ("poisoning", "instance")
        at, when = count * step, now() - 600_000 * (DRIFTS + 2 - count)
        for outbox in outboxes:
            told = {"onset": at - 500, "evidence": {"strength": 99.0}, "summary": f"A {kind}."}
            event = Origin(topics.monitor, outbox.partition).event(kind, at, attack=attack, **told)
            outbox.event(event, at)
            outbox.sighting(sighting := Sighting(event, when - 1000, when, 1000), False)
            outboxes[0].incident(incident := desk.add(sighting))
    for outbox, verdict in zip(outboxes, incident.events, strict=True):
        origin = Origin(topics.monitor, outbox.partition)
        outbox.routed(Route(at, at + held, verdict), records)
        for position in range(2000, judged, ALARM_EVERY):
            outbox.event(alarm(origin, "EDDM", position, "the error rate", error_rate=0.1), 0)
        readings = [
            Reading(end, 0.05 + 0.1 * math.exp(-(end % step) / 3000) + 0.2 * (end > at), 0.4, 0.02)
            for end in range(2099, judged, 100)
        ]
        for start in range(0, len(readings), READINGS_A_MESSAGE):
            outbox.readings(readings[start : start + READINGS_A_MESSAGE])
    sender.flush()
    marks = [TopicPartition(topics.monitor, n, 0, Mark(0, 0).note) for n in range(partitions)]
    Consumer(broker.config({"group.id": topics.group})).commit(offsets=marks, asynchronous=False)
    return incident.id


def main() -> None:
    from support.brokers import real_broker

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--partitions", type=int, default=64)
    parser.add_argument("--bootstrap")
    options = parser.parse_args()
    logging.disable()  # The outbox logs each page.
    with ExitStack() as stack:
        given = options.bootstrap
        broker = Connection(given) if given else stack.enter_context(real_broker())
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        name, count = f"operating-{secrets.token_hex(4)}", options.partitions
        cluster, topics, held = Cluster(broker), MonitorTopics(name), options.rows // count
        stack.callback(cluster.delete, [name, *(topics[role] for role in Role)], [topics.group])
        cluster.ensure({name: {}}, count)
        cluster.ensure_monitor(topics, count)
        incident = fill(broker, topics, count, held)

        def ours(*arguments: str) -> tuple[str, ...]:
            return sys.executable, "-m", "driftsieve", *arguments, f"--bootstrap={broker.bootstrap}"

        copy = broker.bootstrap, topics[Role.QUARANTINE], name, count, held * count
        commands = {
            "`status`": ours("status", name),
            "`report`": ours("report", name),
            "`release --dry-run`": ours("release", incident, "--dry-run"),
            "`release --yes`": ours("release", incident, "--yes", "--ongoing"),
            "The same again, with nothing left": ours("release", incident, "--yes", "--ongoing"),
            "A bare loop that copies the rows": (sys.executable, "-c", BARE_COPY, *copy),
        }
        print("| | Seconds | CPU-seconds | Memory |\n|---|---|---|---|")
        for title, command in commands.items():
            cost = cost_of(*command, cwd=folder)
            if title == "`release --yes`":
                assert f"Released {held * count:,} rows" in cost.output, cost.output
            figures = f"{cost.wall_seconds:.1f} | {cost.cpu_seconds:.1f}"
            print(f"| {title} | {figures} | {cost.peak_mb:,.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
