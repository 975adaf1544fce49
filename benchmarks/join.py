"""Times the join of late labels beside Quix Streams' on a real broker, and weighs its state.

python benchmarks/join.py [--quix FOLDER] [--bootstrap B]
"""

import argparse
import gc
import json
import secrets
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from confluent_kafka import Producer
from prometheus_client import REGISTRY
from timing import busy_stream, cost_of, print_rates

from driftsieve.agents.join_settings import LateLabels
from driftsieve.agents.join_task import JoinTask
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.provision import provision
from driftsieve.agents.settings import Watch
from driftsieve.topics.connection import Connection
from driftsieve.topics.creation import Cluster
from driftsieve.topics.names import Role
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender

PARTITIONS, DELAY_ROWS = 4, 20_000
QUIX = "Quix Streams' `join_asof`, writing its rows"
PEER = Path(__file__).with_name("join_peer.py")


def write_topics(broker: Connection, topic: str, rows: int) -> None:
    """Both are keyed by the id, which only the peer needs. A row takes a millisecond."""
    producer, number = Producer(broker.config({"compression.type": "lz4"})), 0
    start = int(1000 * time.time()) - rows - DELAY_ROWS
    for batch in busy_stream("hyperplane", rows):
        for record in batch.to_records():
            key, number = f"payment-{number:012d}", number + 1
            label = json.dumps({"id": key, "label": record.pop("label")})
            producer.produce(topic, json.dumps({"id": key} | record), key, timestamp=start + number)
            producer.produce(f"{topic}.labels", label, key, timestamp=start + number + DELAY_ROWS)
        producer.flush()


class Driver:
    """The join's task by itself, as an agent would run it."""

    def __init__(self, broker: Connection, watch: Watch) -> None:
        provision(Cluster(broker), watch, PARTITIONS)
        self.broker, self.watch, self.sender = broker, watch, Sender(broker)
        self.metrics = AgentMetrics(watch.topics.monitor)

    def new_task(self) -> JoinTask:
        outbox = Outbox(self.sender, self.watch.topics, 0, self.metrics)
        return JoinTask(outbox, self.watch, PARTITIONS)

    def catch_up(self, task: JoinTask) -> None:
        steps, offset = self.watch.topics[Role.JOIN_STEPS], 0
        with closing(Reader(self.broker)) as reader:
            while task.plan(int(1000 * time.time())) or not offset:
                self.sender.flush()
                records = reader.read(steps, 0, range(offset, reader.extent(steps, 0).stop))
                task.process(records)
                offset += len(records)
        self.sender.flush()


def weigh_waiting_records(driver: Driver, rows: int) -> None:
    with closing(driver.new_task()) as task:
        before = REGISTRY.get_sample_value("process_resident_memory_bytes")
        driver.catch_up(task)
        memory = REGISTRY.get_sample_value("process_resident_memory_bytes") - before
        task.snapshot()
        started = time.process_time()
        snapshot, saving = task.snapshot(), time.process_time() - started
    with closing(driver.new_task()) as task:
        started, wall = time.process_time(), time.perf_counter()
        task.restore(snapshot, None)
        restoring, wall = time.process_time() - started, time.perf_counter() - wall
    print(
        f"{rows:,} records wait in {memory / 1e6:,.0f} MB, which is {memory / rows:.0f} bytes each"
    )
    print(f"A checkpoint of them has {len(snapshot):,} bytes and takes {saving:.3f} CPU-seconds")
    print(f"Resuming takes {restoring:.1f} CPU-seconds, and {wall:.1f} seconds")


def join_rate(driver: Driver, rows: int) -> float:
    with closing(driver.new_task()) as task:
        started = time.process_time()
        driver.catch_up(task)
        seconds = time.process_time() - started
    labels = {"monitor": driver.metrics.monitor, "kind": "record", "outcome": "joined"}
    assert driver.metrics.registry.get_sample_value("driftsieve_join_rows_total", labels) == rows
    return rows / seconds


def agent_rate(broker: Connection, topic: str, rows: int, folder: Path) -> float:
    from support.commands import Service

    place = "--bootstrap", broker.bootstrap, "--topic", topic, "--labels-topic", f"{topic}.labels"
    agent = Service(folder / "agent.log", "agent", *place, "--label", "label", "--id", "id")
    try:
        agent.wait_until_it_says("watching")
        started = agent.metric("process_cpu_seconds_total")
        while agent.metric("driftsieve_records_total") < rows:
            agent.wait_until_it_says("watching")
            time.sleep(0.25)
        return rows / (agent.metric("process_cpu_seconds_total") - started)
    finally:
        agent.kill()


def main() -> None:
    from support.brokers import real_broker

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quix", help="a folder made by `pip install --target FOLDER quixstreams`")
    parser.add_argument("--bootstrap", help="a broker to use, in place of starting one")
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    gc.set_threshold(100_000)  # As an agent does.
    topic, rows = f"benchmark.{secrets.token_hex(4)}", options.rows
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        given = options.bootstrap and Connection(options.bootstrap)
        broker = given or stack.enter_context(real_broker())
        cluster = Cluster(broker)
        cluster.ensure({topic + end: {} for end in ("", ".labels", ".none", ".out")}, PARTITIONS)
        stack.callback(
            lambda: cluster.delete(
                [name for name in broker.check().topics if topic in name],
                [f"driftsieve.{topic}", topic],
            )
        )
        write_topics(broker, topic, rows)

        def driver(end: str) -> Driver:
            labels = LateLabels(topic=topic + end, max_megabytes=1000)
            watch = Watch(topic=topic, name=topic + end, label="label", id="id", labels=labels)
            return Driver(broker, watch)

        weigh_waiting_records(driver(".none"), rows)
        rates = {
            "The join alone, writing its rows": join_rate(driver(".labels"), rows),
            "`agent`: join, features, monitor and routes": agent_rate(broker, topic, rows, folder),
        }
        if options.quix:
            command = sys.executable, PEER, broker.bootstrap, topic, min(rows // 2, 100_000)
            cost = cost_of(*command, cwd=folder, environment={"PYTHONPATH": options.quix})
            rates[QUIX] = float(cost.output.split()[-1])
    print_rates(f"10-feature JSON, {rows:,} pairs", rates, list(rates)[-1])


if __name__ == "__main__":
    main()
