"""`driftsieve agent`."""

from typing import Any

import click

from driftsieve.cli.options import FiniteRange, kafka_options, metrics_options
from driftsieve.cli.service import SERVICE_KEYS, service_options, start_service
from driftsieve.cli.watch_options import watch_options, watch_values

_DEPLOYMENT_KEYS = {
    "bootstrap": "kafka.bootstrap",
    "registry": "registry.url",
    "checkpoint_seconds": "checkpoint_seconds",
    "metrics_port": "metrics.port",
} | SERVICE_KEYS


@click.command("agent")
@kafka_options
@watch_options
@click.option(
    "--checkpoint-seconds",
    type=FiniteRange(0.1, 3600),
    default=5.0,
    metavar="SECONDS",
    help="How often state is saved.",
)
@metrics_options
@service_options
def command(**_: Any) -> None:
    """Watch Kafka topics, with one monitor for each partition.

    Give one monitor in options, or any number with --config. Start more agents with the same
    settings to share the partitions among them.
    """
    settings = start_service(_DEPLOYMENT_KEYS, watch_values())
    if not settings.watches:
        raise click.UsageError("Give --topic and --label, or a --config that has a monitor.")

    from driftsieve.agents.app import run_agent

    run_agent(settings)
