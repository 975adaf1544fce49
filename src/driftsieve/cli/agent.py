"""`driftsieve agent`."""

import os
from typing import Any, get_args

import click

from driftsieve.cli.options import (
    FiniteRange,
    is_given,
    kafka_options,
    metrics_options,
    monitor_options,
)
from driftsieve.cli.service import SERVICE_KEYS, service_options, start_service
from driftsieve.topics.formats import Format

# Every other option is a key of `[monitor]`, under its own name.
_DEPLOYMENT_KEYS = {
    "bootstrap": "kafka.bootstrap",
    "registry": "registry.url",
    "checkpoint_seconds": "checkpoint_seconds",
    "metrics_port": "metrics.port",
} | SERVICE_KEYS


@click.command("agent")
@kafka_options
@click.option("--topic", metavar="TOPIC", help="The labelled records to watch.")
@monitor_options
@click.option(
    "--format", type=click.Choice(get_args(Format)), default="json", help="That of the records."
)
@click.option(
    "--labels-topic", metavar="TOPIC", help="Where the labels come, if later. Joined by --id."
)
@click.option("--registry", metavar="URL", help="The Schema Registry that has their schemas.")
@click.option(
    "--feature",
    "features",
    metavar="PATH",
    multiple=True,
    help="Take only these fields as features, such as card.country. Repeat it for each.",
)
@click.option("--watch-only", is_flag=True, help="Write no record to clean or quarantine.")
@click.option(
    "--epsilon-of",
    type=click.Choice(["built-in", "user"]),
    default="built-in",
    help="Whose errors get an epsilon*. Give the workers your network with `publish`.",
)
@click.option("--name", help="The monitor's name in topics and events. By default the topic's.")
@click.option(
    "--start",
    type=click.Choice(["earliest", "latest"]),
    default="earliest",
    help="Where a new monitor begins.",
)
@click.option(
    "--checkpoint-seconds",
    type=FiniteRange(0.1, 3600),
    default=5.0,
    metavar="SECONDS",
    help="How often state is saved.",
)
@click.option(
    "--false-pages-per-day", default=0.1, metavar="N", help="The budget that incidents page under."
)
@click.option(
    "--incident-seconds",
    default=60.0,
    metavar="SECONDS",
    help="How near in time the verdicts of one incident lie.",
)
@metrics_options
@service_options
@click.pass_context
def command(context: click.Context, /, **options: Any) -> None:
    """Watch Kafka topics, with one monitor for each partition.

    Give one monitor in options, or any number with --config. Start more agents with the same
    settings to share the partitions among them.
    """
    monitor = {}
    for option in context.command.params:
        if (name := str(option.name)) not in (*_DEPLOYMENT_KEYS, "config") and is_given(name):
            if is_given("config"):
                raise click.UsageError(f"{option.opts[0]} cannot go with --config.")
            key, value = ("epsilon_sample", 0) if name == "no_epsilon" else (name, options[name])
            key = "labels.topic" if name == "labels_topic" else key
            monitor[f"monitor.{key}"] = value
    for name in ("topic", "label"):
        is_set = is_given(name) or f"DRIFTSIEVE_MONITOR__{name.upper()}" in os.environ
        if monitor and not is_set:
            raise click.UsageError(f"Missing option '--{name}'.")
    settings = start_service(_DEPLOYMENT_KEYS, monitor)
    if not settings.watches:
        raise click.UsageError("Give --topic and --label, or a --config that has a monitor.")

    from driftsieve.agents.app import run_agent

    run_agent(settings)
