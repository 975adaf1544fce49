"""Times the agent in each format on a real broker, beside its peers and `scan`, and its delay.

python benchmarks/agent.py [--quix FOLDER] [--bootstrap BROKER]
"""

import argparse
import secrets
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import pyarrow as pa
from agent_delay import print_delays, time_delays
from confluent_kafka.admin import AdminClient
from timing import busy_stream, cost_of, print_rates

from driftsieve.producers.replay import replay
from driftsieve.streams.batch import concat, rebatch
from driftsieve.topics.connection import Connection
from driftsieve.topics.creation import Cluster
from driftsieve.topics.sender import Sender

FAUST = "Faust with River's adaptive tree and ADWIN"
SCAN = "`scan --no-epsilon`"
PEERS = Path(__file__).with_name("agent_peers.py")
UNTIMED_ROWS = 50_000
SCHEMA_ROWS = 300_000
ROWS_A_MESSAGE = 1000
TRICKLE = 200


@dataclass
class Bench:
    broker: Connection
    folder: Path
    prefix: str

    def topic(self, name: str, values=()) -> str:
        from support.topics import produce

        topic = f"{self.prefix}.{name}"
        Cluster(self.broker).ensure({topic: {}}, partitions=1)
        settings = {"compression.type": "lz4", "queue.buffering.max.messages": 0}
        produce(self.broker, topic, values, settings=settings)
        return topic

    def delete_topics(self) -> None:
        admin = AdminClient(self.broker.config())
        ours = [name for name in admin.list_topics().topics if self.prefix in name]
        for deletion in admin.delete_topics(ours).values():
            deletion.result()

    @contextmanager
    def agent(self, topic: str, *options):
        from support.commands import Service

        name = f"{self.prefix}.{secrets.token_hex(2)}"
        place = ("--bootstrap", self.broker.bootstrap, "--topic", topic, "--name", name)
        agent = Service(self.folder / "agent.log", "agent", *place, "--label", "label", *options)
        try:
            yield name, agent
        finally:
            agent.kill()

    def agent_rate(self, topic: str, rows: int, *options) -> float:
        """From its first records to its last, by the agent's own metrics."""

        def progress_past(least: int) -> tuple[float, float]:
            while (records := agent.metric("driftsieve_records_total") or 0) < least:
                time.sleep(0.25)
            return records, agent.metric("process_cpu_seconds_total")

        with self.agent(topic, *options) as (_, agent):
            (first, started), (last, ended) = progress_past(UNTIMED_ROWS), progress_past(rows)
        return (last - first) / (ended - started)

    def peer_rate(self, peer: str, topic: str, rows: int, **environment: str) -> float:
        command = (sys.executable, PEERS, peer, self.broker.bootstrap, topic, rows)
        return float(cost_of(*command, cwd=self.folder, environment=environment).output.split()[-1])

    def scan_rate(self, stream, *options) -> float:
        """Start-up is left out, by taking off the cost of the first rows alone."""
        from support.commands import COMMAND
        from support.streams import write_csv

        costs = []
        for part in (stream.slice(0, UNTIMED_ROWS), stream):
            file = write_csv(self.folder / "stream.csv", part)
            command = (*COMMAND, "scan", file, "--label", "label", "--no-epsilon", *options)
            costs.append(cost_of(*command, cwd=self.folder).cpu_seconds)
        return (len(stream) - UNTIMED_ROWS) / (costs[1] - costs[0])


def time_json(bench: Bench, rows: int, quix: str | None) -> dict[str, float]:
    topic, started = bench.topic("json"), time.process_time()
    *_, rows = replay(busy_stream("hyperplane", rows), Sender(bench.broker), topic, [0])
    print(f"replay: {rows / (time.process_time() - started):,.0f} rows per CPU-second")
    rates = {
        "`agent --watch-only`": bench.agent_rate(topic, rows, "--watch-only"),
        "`agent`, routing every record": bench.agent_rate(topic, rows),
        FAUST: bench.peer_rate("faust", topic, 50_000),
    }
    if quix:
        rate = bench.peer_rate("quix", topic, rows // 2, PYTHONPATH=quix)
        rates["Quix Streams, a step that does nothing"] = rate
    return rates


def time_schemas(bench: Bench, stream) -> dict[str, float]:
    from support.formats import client_of, encoded
    from support.registry import loopback_registry

    rates, rows = {}, stream.slice(0, SCHEMA_ROWS).to_records()
    with loopback_registry() as registry:
        for kind in ("avro", "protobuf", "json-schema"):
            topic = bench.topic(kind, encoded(kind, rows, client_of(registry)))
            options = ("--format", kind, "--registry", registry.url, "--watch-only")
            rates[f"`agent --watch-only --format {kind}`"] = bench.agent_rate(
                topic, len(rows), *options
            )
    return rates


def time_arrow(bench: Bench, stream) -> dict[str, float]:
    from support.formats import arrow_message

    messages = (arrow_message(pa.table(part.columns)) for part in rebatch([stream], ROWS_A_MESSAGE))
    run = (bench.topic("arrow", messages), len(stream), "--format", "arrow")
    routes = ("--clean", "clean.csv", "--quarantine", "quarantine.csv")
    timings = {
        "`agent --watch-only`": partial(bench.agent_rate, *run, "--watch-only"),
        "`agent`, routing every row": partial(bench.agent_rate, *run),
        SCAN: partial(bench.scan_rate, stream),
        "with `--clean` and `--quarantine`": partial(bench.scan_rate, stream, *routes),
    }
    # Each takes only seconds, so all take turns and keep the better of two runs.
    turns = [{name: rate() for name, rate in timings.items()} for _ in range(2)]
    return {name: max(turn[name] for turn in turns) for name in timings}


def main() -> None:
    from support.brokers import real_broker

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quix", help="a folder made by `pip install --target FOLDER quixstreams`")
    parser.add_argument("--bootstrap", help="a broker to use, in place of one that is started")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--seconds", type=float, default=10, help="of each load, for the delays")
    options = parser.parse_args()
    stream = concat(list(busy_stream("hyperplane", options.rows)))
    encode = msgspec.json.Encoder().encode
    values = [encode(row) for part in rebatch([stream], 10_000) for row in part.to_records()]
    with ExitStack() as stack:
        given = options.bootstrap and Connection(bootstrap=options.bootstrap)
        broker = given or stack.enter_context(real_broker())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bench = Bench(broker, folder, f"benchmark.{secrets.token_hex(3)}")
        stack.callback(bench.delete_topics)

        rates = time_json(bench, options.rows, options.quix) | time_schemas(bench, stream)
        print_rates("10 features, one record a message", rates, FAUST)
        print_rates(f"Arrow, {ROWS_A_MESSAGE:,} rows a message", time_arrow(bench, stream), SCAN)

        watching, routing, *_ = rates.values()
        loads = {
            "Watching only, at half its rate": (watching / 2, options.seconds, "--watch-only"),
            "Routing, at half its rate": (routing / 2, options.seconds),
            "Routing, on a trickle": (TRICKLE, 3 * options.seconds),
        }
        delays = {}
        for name, (rate, seconds, *more) in loads.items():
            with bench.agent(topic := bench.topic(f"paced{len(delays)}"), *more) as (monitor, _):
                delays[name] = time_delays(broker, topic, monitor, values, rate, seconds)
        print_delays(delays)


if __name__ == "__main__":
    main()
