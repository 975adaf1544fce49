"""The options that describe a monitor on a topic, which `agent` and `drill` share."""

import os
from typing import Any, get_args

import click

from driftsieve.cli.options import Command, is_given, monitor_options
from driftsieve.topics.formats import Format

_OPTIONS: tuple[Any, ...] = (
    click.option("--topic", metavar="TOPIC", help="The labelled records to watch."),
    monitor_options,
    click.option(
        "--format", type=click.Choice(get_args(Format)), default="json", help="That of the records."
    ),
    click.option(
        "--labels-topic", metavar="TOPIC", help="Where the labels come, if later. Joined by --id."
    ),
    click.option("--registry", metavar="URL", help="The Schema Registry that has their schemas."),
    click.option(
        "--feature",
        "features",
        metavar="PATH",
        multiple=True,
        help="Take only these fields as features, such as card.country. Repeat it for each.",
    ),
    click.option("--watch-only", is_flag=True, help="Write no record to clean or quarantine."),
    click.option(
        "--epsilon-of",
        type=click.Choice(["built-in", "user"]),
        default="built-in",
        help="Whose errors get an epsilon*. Give the workers your network with `publish`.",
    ),
    click.option("--name", help="The monitor's name in topics and events. By default the topic's."),
    click.option(
        "--start",
        type=click.Choice(["earliest", "latest"]),
        default="earliest",
        help="Where a new monitor begins.",
    ),
    click.option(
        "--false-pages-per-day",
        default=0.1,
        metavar="N",
        help="The budget that incidents page under.",
    ),
    click.option(
        "--incident-seconds",
        default=60.0,
        metavar="SECONDS",
        help="How near in time the verdicts of one incident lie.",
    ),
)


def watch_options(command: Command) -> Command:
    """Each but --registry is a key of `[monitor]`, under its own name."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def watch_values() -> dict[str, Any]:
    """The dotted keys and the values of those that were given, for `read_settings`."""
    options, monitor = click.get_current_context().params, {}
    for option in click.command()(watch_options(lambda: None)).params:
        if (name := str(option.name)) != "registry" and is_given(name):
            if is_given("config"):
                raise click.UsageError(f"{option.opts[0]} cannot go with --config.")
            key, value = ("epsilon_sample", 0) if name == "no_epsilon" else (name, options[name])
            key = "labels.topic" if name == "labels_topic" else key
            monitor[f"monitor.{key}"] = value
    for name in ("topic", "label"):
        is_set = is_given(name) or f"DRIFTSIEVE_MONITOR__{name.upper()}" in os.environ
        if monitor and not is_set:
            raise click.UsageError(f"Missing option '--{name}'.")
    return monitor
