"""An agent's process: each monitor in a thread of its own, so that none holds up another."""

import gc
import time
from functools import cache, partial

from driftsieve.agents.metrics import AGENT_PORT, AgentMetrics, Families
from driftsieve.agents.runs import Run, why_stuck, why_unready
from driftsieve.agents.settings import AgentSettings
from driftsieve.logs import from_now_about
from driftsieve.metrics_server import Probes, serve_metrics
from driftsieve.topics.creation import Cluster
from driftsieve.topics.patience import Patience


def run_agent(settings: AgentSettings) -> None:
    """Run the monitors until SIGINT or SIGTERM, or until every one has stopped with a fault."""
    families, patience = Families(), Patience(endless=True)
    connect = cache(partial(Cluster, settings.kafka))
    runs = [
        Run(settings, watch, connect, AgentMetrics(watch.topics.monitor, watch, families))
        for watch in settings.in_feeding_order
    ]

    def serve() -> None:
        stuck = partial(why_stuck, runs, settings.metrics.stuck_seconds)
        probes = Probes(stuck, partial(why_unready, runs, patience))
        patience.stop_on_signals()
        host, port = settings.metrics.host, settings.metrics.port
        serve_metrics(families.registry, probes, host, port, AGENT_PORT)

    if settings.wait_at_start:
        serve()
        patience.outwait(connect)
    else:
        connect()
    for run in runs:
        if not patience.is_stopping:
            run.prepare()
    _raise_if_all_failed(runs)
    if not settings.wait_at_start:  # Not before now, so that a mistake gets just its one line.
        serve()
    # Each fetch makes thousands of objects that die together, which the collector need not see.
    gc.set_threshold(100_000)
    while not patience.is_stopping:
        _raise_if_all_failed(runs)
        for run in runs:
            run.keep_going()
        time.sleep(0.1)
    running = [run for run in runs if run.is_running]
    for run in running:
        run.patience.stop()
    while any(run.is_running for run in running):
        time.sleep(0.05)
    for run in running:
        _raise_if_all_failed([run])


def _raise_if_all_failed(runs: list[Run]) -> None:
    failures = [run.failure for run in runs if run.failure and not run.is_running]
    if len(failures) == len(runs):
        from_now_about(monitor=runs[0].name)
        raise failures[0]
