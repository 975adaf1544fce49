"""`driftsieve verifier`."""

import os
from typing import Any

import click

from driftsieve.cli.options import (
    FiniteRange,
    budget_option,
    kafka_options,
    log_to_terminal,
    metrics_options,
    read_settings,
)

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
def command(monitors: tuple[str, ...], **_: Any) -> None:
    """Compute epsilon* for the agents' misclassified rows.

    It serves the monitors in the settings, or else all. Start more workers to share the partitions.
    """
    keys = {name: f"verifier.{name}" for name in _OWN_KEYS} | {"metrics_host": "metrics.host"}
    settings = read_settings(keys)
    own, served = settings.verifier, list(monitors) or [w.topics.monitor for w in settings.watches]

    from driftsieve.topics.creation import Cluster
    from driftsieve.topics.layout import USUAL_ROLES
    from driftsieve.topics.names import MonitorTopics
    from driftsieve.topics.rights import topic_rights

    # A subscription by pattern would pass over the topics that it may not see, without a word.
    cluster, roles = Cluster(settings.kafka), {w.topics.monitor: w.roles for w in settings.watches}
    for name in served:
        cluster.require(topic_rights("verifier", MonitorTopics(name), roles.get(name, USUAL_ROLES)))

    from driftsieve.metrics_server import serve_metrics
    from driftsieve.verifier_workers.measuring import Measurer
    from driftsieve.verifier_workers.metrics import WORKER_PORT
    from driftsieve.verifier_workers.worker import Worker

    log_to_terminal()
    measurer = Measurer(own.device, own.batch_rows, own.epsilon_budget)
    worker = Worker(settings.kafka, served, measurer, own.group, own.max_lag)
    worker.patience.stop_on_signals()
    serve_metrics(worker.metrics.registry, settings.metrics.host, own.metrics_port, WORKER_PORT)
    if not worker.run():
        os._exit(0)  # Python would wait for the verifier's thread.
