"""The Kafka commands, each as a whole process, on one partition of a real broker."""

import secrets
import time
from contextlib import ExitStack

from agent import FAUST, Bench
from support import user_model
from support.brokers import real_broker
from support.commands import Service, wait_for
from support.topics import events_on
from timing import Cost, peak_mb_of

from driftsieve.topics.connection import Connection
from sections.sheet import Run, Table
from sections.streams import hyperplane, write_csv

_DRILL_OUTCOMES = (0, 3, 4)


def kafka(run: Run) -> None:
    with ExitStack() as stack:
        given = run.bootstrap and Connection(bootstrap=run.bootstrap)
        broker = given or stack.enter_context(real_broker())
        bench = Bench(broker, run.folder, f"benchmark.{secrets.token_hex(3)}")
        stack.callback(bench.delete_topics)
        _time_all(run, bench, max(run.rows(1_000_000), 100_000))


def _time_all(run: Run, bench: Bench, rows: int) -> None:
    topic, cluster = bench.topic("json"), ("--bootstrap", bench.broker.bootstrap)
    file = write_csv(run.folder / "replayed.csv", hyperplane(rows))
    replayed = run.command("replay", file, "--topic", topic, *cluster)
    faust = bench.peer_rate("faust", topic, run.rows(20_000))
    table = Table("Kafka, JSON records of 10 features", "Faust with River")
    table.add("`replay` of a CSV file", rows, replayed)

    for options in (["--watch-only"], []):
        with bench.agent(topic, *options) as (monitor, agent):
            cost = _cost_until(agent, "driftsieve_records_total", rows)
            errors = int(agent.metric("driftsieve_sampled_errors_total"))
            agent.stop()
        table.add(f"`{' '.join(['agent', *options])}`", rows, cost, faust)
    table.add_peer(FAUST, faust, faust)

    served = ("--monitor", monitor, "--group", f"{monitor}.workers", "--max-lag", 86_400)
    worker = Service(run.folder / "verifier.log", "verifier", *cluster, *served)
    try:
        cost = _cost_until(worker, "driftsieve_verifier_rows_total", errors)
    finally:
        worker.kill()
    table.add("`verifier`, on the agent's errors", errors, cost)

    attack = next(e["id"] for e in events_on(bench.broker, monitor) if e["type"] == "poisoning")
    network = user_model.write_onnx(run.folder / "network.onnx", 10)
    ranges = user_model.write_ranges(run.folder / "ranges.csv")
    watched = ("--topic", topic, "--name", monitor)
    drill = ("drill", "--topic", topic, "--label", "label")
    for name, arguments in {
        "`status`": ("status", monitor),
        "`report`": ("report", monitor),
        "`release` of one attack": ("release", attack, "--yes"),
        "`topics --check`": ("topics", *watched, "--check"),
        "`publish`": ("publish", network, "--ranges", ranges, "--monitor", monitor),
        "`reset`": ("reset", "--monitor", monitor),
        "`drill`": (*drill, "--linger", 0, "--metrics-port", 0),
        "`drill --in-memory`": (*drill, "--in-memory"),
        "`drill --sweep`": (*drill, "--sweep"),
    }.items():
        statuses = _DRILL_OUTCOMES if arguments[0] == "drill" else (0,)
        table.add(name, None, run.command(*arguments, *cluster, statuses=statuses))


def _cost_until(service: Service, counter: str, count: int) -> Cost:
    """From the start of a service until it has counted so far."""
    started = time.perf_counter()
    wait_for(lambda: (service.metric(counter) or 0) >= count or time.sleep(0.15), counter, 600)
    wall, cpu = time.perf_counter() - started, service.metric("process_cpu_seconds_total")
    return Cost(cpu, wall, peak_mb_of(service.process.pid))
