"""`driftsieve verifier`."""

import os

import click

from driftsieve.cli.options import (
    FiniteRange,
    bootstrap_option,
    budget_option,
    log_to_terminal,
    metrics_options,
)


@click.command("verifier")
@bootstrap_option()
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
def command(
    bootstrap: str,
    monitors: tuple[str, ...],
    device: str | None,
    group: str | None,
    batch_rows: int | None,
    max_lag: float,
    epsilon_budget: int,
    metrics_host: str,
    metrics_port: int | None,
) -> None:
    """Compute epsilon* for the agents' misclassified rows.

    Start more workers to share the partitions among them.
    """
    from driftsieve.topics.connection import Connection
    from driftsieve.topics.names import VERIFIER_GROUP

    connection = Connection(bootstrap)
    connection.check()

    from driftsieve.metrics_server import serve_metrics
    from driftsieve.verifier_workers.measuring import Measurer
    from driftsieve.verifier_workers.metrics import WORKER_PORT
    from driftsieve.verifier_workers.worker import Worker

    log_to_terminal()
    measurer = Measurer(device, batch_rows, epsilon_budget)
    worker = Worker(connection, list(monitors), measurer, group or VERIFIER_GROUP, max_lag)
    worker.patience.stop_on_signals()
    serve_metrics(worker.metrics.registry, metrics_host, metrics_port, WORKER_PORT)
    if not worker.run():
        os._exit(0)  # Python would wait for the verifier's thread.
