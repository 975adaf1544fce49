"""Times the agent beside Faust with River, and Quix Streams, on one topic of a real broker.

python benchmarks/agent.py [--quix FOLDER]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from timing import busy_stream, cost_of, print_rates

from driftsieve.producers.replay import replay
from driftsieve.topics.creation import Cluster
from driftsieve.topics.sender import Sender

TOPIC = "benchmark"
FAUST = "Faust with River's adaptive tree and ADWIN"
PEERS = Path(__file__).with_name("agent_peers.py")


def agent_rate(bootstrap: str, rows: int, folder: Path) -> float:
    """From its first records to its last, by the agent's own metrics."""
    from support.commands import Service

    place = ("--bootstrap", bootstrap, "--topic", TOPIC)
    agent = Service(folder / "agent.log", "agent", *place, "--label", "label")

    def progress_past(least: int) -> tuple[float, float]:
        while (records := agent.metric("driftsieve_records_total")) < least:
            time.sleep(0.25)
        return records, agent.metric("process_cpu_seconds_total")

    try:
        (first, started), (last, ended) = progress_past(100_000), progress_past(rows)
    finally:
        agent.kill()
    return (last - first) / (ended - started)


def main() -> None:
    from support.brokers import real_broker

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quix", help="a folder made by `pip install --target FOLDER quixstreams`")
    parser.add_argument("--rows", type=int, default=2_000_000)
    options = parser.parse_args()
    with real_broker() as broker, tempfile.TemporaryDirectory() as folder:

        def peer_rate(peer: str, rows: int, **environment: str) -> float:
            command = (sys.executable, PEERS, peer, broker.bootstrap, TOPIC, rows)
            return float(cost_of(*command, cwd=folder, environment=environment).output.split()[-1])

        Cluster(broker).ensure({TOPIC: {}}, partitions=1)
        started = time.process_time()
        *_, rows = replay(busy_stream("hyperplane", options.rows), Sender(broker), TOPIC, [0])
        print(f"replay: {rows / (time.process_time() - started):,.0f} rows per CPU-second")
        rates = {
            "`agent`, routing every record": agent_rate(broker.bootstrap, rows, Path(folder)),
            FAUST: peer_rate("faust", 50_000),
        }
        if options.quix:
            rates["Quix Streams, a step that does nothing"] = peer_rate(
                "quix", rows // 2, PYTHONPATH=options.quix
            )
    print_rates(f"10-feature JSON, {rows:,} records", rates, FAUST)


if __name__ == "__main__":
    main()
