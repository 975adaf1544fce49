"""Measures an agent's memory, and how soon work resumes after a crash, on a real broker.

python benchmarks/recovery.py [--records 10000000] [--partitions 256]
"""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack
from itertools import count, cycle, islice
from pathlib import Path

import msgspec
from timing import ONE_THREAD, busy_stream

from driftsieve.topics.creation import Cluster
from driftsieve.topics.sender import Sender

ROWS_A_PARTITION = 10_000
MEGABYTE = 1e6


class Bench:
    def __init__(self, broker, folder: Path, stack: ExitStack) -> None:
        self.broker, self.folder, self.stack, self.numbers = broker, folder, stack, count()
        batches = busy_stream("hyperplane", 500_000)
        self.values = cycle([msgspec.json.encode(r) for b in batches for r in b.to_records()])

    def fill(self, topic: str, partitions: int, rows: int) -> None:
        Cluster(self.broker).ensure({topic: {}}, partitions)
        sender = Sender(self.broker)
        for partition in range(partitions):
            for value in islice(self.values, rows):
                sender.send(topic, partition, value)
        sender.flush()

    def agent(self, topic: str):
        from support.commands import Service

        place = ("--bootstrap", self.broker.bootstrap, "--topic", topic, "--label", "label")
        agent = Service(self.folder / f"{next(self.numbers)}.log", "agent", *place)
        self.stack.callback(agent.kill)
        return agent

    def settle(self, topic: str, partitions: int) -> None:
        from support.topics import wait_until_committed

        wait_until_committed(self.broker, f"driftsieve.{topic}", topic, range(partitions))


def peak_until(agent, records: int) -> float:
    """The most resident memory, in megabytes, from now until it has taken that many records."""
    peak = 0.0
    while True:
        peak = max(peak, agent.metric("process_resident_memory_bytes") / MEGABYTE)
        if agent.metric("driftsieve_records_total") >= records:
            return peak
        time.sleep(0.25)


def memory_over_time(bench: Bench, records: int):
    """All the records wait from the start, so all of this is under a backlog."""
    bench.fill("long", 1, records)
    agent = bench.agent("long")
    print("\n| Records of a backlog, in one partition | Peak memory in that tenth |\n|---|---|")
    for tenth in range(1, 11):
        stop = records * tenth // 10
        print(f"| {stop:,} | {peak_until(agent, stop):.0f} MB |", flush=True)
    bench.settle("long", 1)
    return agent


def seconds_to_resume(bench: Bench, topic: str, partitions: int, victim, survivor=None):
    """From `kill -9` until a new record of every partition is taken. Returns the agent, too."""
    before = survivor.metric("driftsieve_records_total") if survivor else 0
    victim.kill()
    killed, agent = time.monotonic(), survivor or bench.agent(topic)
    bench.fill(topic, partitions, 1)
    peak_until(agent, before + partitions)
    return time.monotonic() - killed, agent


def crashes(bench: Bench, topic: str, partitions: int, agent) -> None:
    seconds, agent = seconds_to_resume(bench, topic, partitions, agent)
    print(f"| {partitions} | restarted at once | {seconds:.1f} s |")
    bench.settle(topic, partitions)
    other = bench.agent(topic)
    if "partitions [] " not in other.wait_until_it_says("watching.*")[0]:
        agent, other = other, agent
    seconds, other = seconds_to_resume(bench, topic, partitions, agent, survivor=other)
    print(f"| {partitions} | the other of two takes over | {seconds:.1f} s |")
    other.kill()


def main() -> None:
    from support.brokers import real_broker

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10_000_000)
    parser.add_argument("--partitions", type=int, default=256)
    options = parser.parse_args()
    os.environ |= ONE_THREAD
    partitions = options.partitions
    with real_broker() as broker, tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        bench = Bench(broker, Path(folder), stack)
        memory_over_time(bench, options.records).stop()

        print(f"\n| Partitions of {ROWS_A_PARTITION:,} records | Peak memory | For each |")
        print("|---|---|---|")
        agents = {}
        for number in (1, partitions):
            bench.fill(topic := f"of-{number}", number, ROWS_A_PARTITION)
            agent = agents[number] = bench.agent(topic)
            peak = peak_until(agent, number * ROWS_A_PARTITION)
            bench.settle(topic, number)
            peak = max(peak, peak_until(agent, 0))
            print(f"| {number} | {peak:.0f} MB | {peak / number:.1f} MB |", flush=True)

        print("\n| Partitions | After `kill -9` | Work resumes in |\n|---|---|---|")
        for number, agent in agents.items():
            crashes(bench, f"of-{number}", number, agent)


if __name__ == "__main__":
    main()
