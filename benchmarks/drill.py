"""Times `driftsieve drill` from its start to its exit, on a small topic and a large one.

python benchmarks/drill.py [--bootstrap HOST:PORT] [--quick]
"""

import argparse
import secrets
import tempfile
from contextlib import nullcontext

from timing import cost_of

from driftsieve.producers.replay import replay
from driftsieve.streams.generators import GeneratedStream
from driftsieve.topics.connection import Connection
from driftsieve.topics.creation import Cluster
from driftsieve.topics.sender import Sender

ROWS = 20_000
MODES = {
    "Shadow": ("--linger=0", "--metrics-port=0"),
    "`--in-memory`": ("--in-memory",),
    "`--sweep`": ("--sweep",),
}


def time_drills(broker: Connection, partitions: int) -> list[str]:
    from support.commands import COMMAND

    cluster, topic = Cluster(broker), f"benchmark.{secrets.token_hex(4)}"
    cluster.ensure({topic: {}}, partitions)
    drill = (*COMMAND, "drill", f"--bootstrap={broker.bootstrap}", f"--topic={topic}")
    try:
        stream = GeneratedStream("hyperplane", ROWS * partitions, seed=1000)
        list(replay(stream, Sender(broker), topic, range(partitions)))
        with tempfile.TemporaryDirectory() as folder:
            # The first run may compile kernels.
            cost_of(*drill, "--label=label", "--in-memory", "--partition=0", cwd=folder)
            costs = [cost_of(*drill, "--label=label", *mode, cwd=folder) for mode in MODES.values()]
    finally:
        cluster.delete([topic], [topic])
    return [f"{cost.wall_seconds:.1f} s ({cost.cpu_seconds:.1f} CPU)" for cost in costs]


def main() -> None:
    from support.brokers import real_broker

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstrap", help="by default it starts Apache Kafka")
    parser.add_argument("--quick", action="store_true", help="the small topic only")
    arguments = parser.parse_args()
    given = arguments.bootstrap
    with nullcontext(Connection(given)) if given else real_broker() as broker:
        print(f"| Records | {' | '.join(MODES)} |\n|---|---|---|---|")
        for partitions in (1,) if arguments.quick else (1, 24):
            where = "one partition" if partitions == 1 else f"{partitions} partitions"
            cells = " | ".join(time_drills(broker, partitions))
            print(f"| {ROWS * partitions:,} in {where} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
