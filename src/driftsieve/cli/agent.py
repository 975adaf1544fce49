"""`driftsieve agent`."""

from pathlib import Path
from typing import Any, Literal

import click
import msgspec
from click.core import ParameterSource

from driftsieve.cli.options import (
    FiniteRange,
    bootstrap_option,
    log_to_terminal,
    metrics_options,
    monitor_options,
    monitor_settings,
)


@click.command("agent")
@bootstrap_option(required=False)
@click.option("--topic", metavar="TOPIC", help="The labelled records to watch.")
@monitor_options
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
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A TOML file, in place of all the other options.",
)
@click.pass_context
def command(
    context: click.Context,
    /,
    bootstrap: str | None,
    topic: str | None,
    name: str | None,
    start: Literal["earliest", "latest"],
    checkpoint_seconds: float,
    false_pages_per_day: float,
    incident_seconds: float,
    metrics_host: str,
    metrics_port: int | None,
    config: Path | None,
    **monitor: Any,
) -> None:
    """Watch a Kafka topic, with one monitor for each partition.

    Start more agents with the same options to share the partitions among them.
    """
    from driftsieve.agents.settings import AgentSettings, Metrics, Watch
    from driftsieve.topics.connection import Connection

    if config is not None:
        for option in context.command.params:
            source = context.get_parameter_source(str(option.name))
            if option.name != "config" and source is ParameterSource.COMMANDLINE:
                raise click.UsageError(f"{option.opts[0]} cannot go with --config.")
        settings = AgentSettings.read(config)
    elif bootstrap is None or topic is None:
        raise click.UsageError("Give --bootstrap, --topic and --label, or else --config.")
    else:
        fields = msgspec.structs.asdict(monitor_settings(**monitor))
        settings = AgentSettings(
            kafka=Connection(bootstrap),
            monitor=Watch(
                topic=topic,
                name=name,
                start=start,
                false_pages_per_day=false_pages_per_day,
                incident_seconds=incident_seconds,
                **fields,
            ),
            metrics=Metrics(metrics_host, metrics_port),
            checkpoint_seconds=checkpoint_seconds,
        )

    from driftsieve.agents.app import run_agent

    log_to_terminal()
    run_agent(settings)
