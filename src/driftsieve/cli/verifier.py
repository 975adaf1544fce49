"""`driftsieve verifier`."""

import os
from functools import partial
from typing import Any

import click

from driftsieve.cli.options import FiniteRange, budget_option, kafka_options, metrics_options
from driftsieve.cli.service import service_options, start_service

_OWN_KEYS = ("device", "group", "batch_rows", "max_lag", "epsilon_budget", "metrics_port")


@click.command("verifier")
@kafka_options
@click.option(
    "--monitor",
    "--topic",
    "monitors",
    multiple=True,
    metavar="NAME",
    help="Serve only this monitor, which is named after its topic by default. Repeatable.",
)
@click.option("--device", type=click.Choice(["cpu", "cuda"]), help="By default CUDA, if present.")
@click.option("--group", metavar="NAME", help="The workers' consumer group, if not the usual one.")
@click.option(
    "--batch-rows",
    type=click.IntRange(1, 2**20),
    metavar="ROWS",
    help="The most rows verified at once. By default 4,096 on a CPU and 65,536 on CUDA.",
)
@click.option(
    "--max-lag",
    type=FiniteRange(0.1, 86_400),
    default=60.0,
    metavar="SECONDS",
    help="The work that may pile up before rows are sampled, and their wait for your network.",
)
@budget_option
@metrics_options
@service_options
def command(monitors: tuple[str, ...], **_: Any) -> None:
    """Compute epsilon* for the agents' misclassified rows.

    It serves the monitors in the settings, or else all. Start more workers to share the partitions.
    """
    settings = start_service({name: f"verifier.{name}" for name in _OWN_KEYS})
    own, served = settings.verifier, list(monitors) or [w.topics.monitor for w in settings.watches]

    from driftsieve.topics.creation import Cluster
    from driftsieve.topics.layout import USUAL_ROLES
    from driftsieve.topics.names import MonitorTopics
    from driftsieve.topics.rights import topic_rights

    def check_rights() -> None:
        """A subscription by pattern would pass over a topic that it may not see, without a word."""
        cluster = Cluster(settings.kafka)
        roles = {watch.topics.monitor: watch.roles for watch in settings.watches}
        for name in served:
            used = roles.get(name, USUAL_ROLES)
            cluster.require(topic_rights("verifier", MonitorTopics(name), used))

    if not settings.wait_at_start:
        check_rights()

    from driftsieve.metrics_server import Probes, serve_metrics
    from driftsieve.verifier_workers.measuring import Measurer
    from driftsieve.verifier_workers.metrics import WORKER_PORT
    from driftsieve.verifier_workers.worker import Worker

    measurer = Measurer(own.device, own.batch_rows, own.epsilon_budget)
    worker = Worker(settings.kafka, served, measurer, own.group, own.max_lag)
    worker.patience.stop_on_signals()
    probes = Probes(partial(worker.why_stuck, settings.metrics.stuck_seconds), worker.why_unready)
    host, port = settings.metrics.host, own.metrics_port
    serve_metrics(worker.metrics.registry, probes, host, port, WORKER_PORT)
    if settings.wait_at_start:
        worker.patience.outwait(check_rights)
    if not worker.run():
        os._exit(0)  # Python would wait for the verifier's thread.
