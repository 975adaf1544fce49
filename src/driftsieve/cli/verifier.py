"""`driftsieve verifier`."""

import click

from driftsieve.cli.options import bootstrap_option, log_to_terminal, metrics_options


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
@metrics_options
def command(
    bootstrap: str,
    monitors: tuple[str, ...],
    device: str | None,
    group: str | None,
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

    from driftsieve.verifier_workers.measuring import Measurer
    from driftsieve.verifier_workers.worker import Worker

    log_to_terminal()
    worker = Worker(connection, list(monitors), Measurer(device))
    worker.run(metrics_host, metrics_port, group or VERIFIER_GROUP)
