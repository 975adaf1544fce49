"""What the commands that run until they are stopped share."""

import os
from typing import TYPE_CHECKING, Any, get_args

import click

from driftsieve.cli.options import Command, read_settings
from driftsieve.logs import LogFormat, LogLevel, start_logs

if TYPE_CHECKING:
    from driftsieve.agents.settings import AgentSettings

SERVICE_KEYS = {
    "wait_at_start": "wait_at_start",
    "log_format": "logs.format",
    "log_level": "logs.level",
    "metrics_host": "metrics.host",
}


def service_options(command: Command) -> Command:
    for option in (
        click.option(
            "--log-level",
            type=click.Choice(get_args(LogLevel)),
            default="info",
            help="The least that is logged. debug adds the Kafka clients' warnings.",
        ),
        click.option(
            "--log-format",
            type=click.Choice(get_args(LogFormat)),
            default="text",
            is_eager=True,
            callback=_start_logs_early,
            help="json writes one object a line.",
        ),
        click.option(
            "--wait-at-start",
            is_flag=True,
            help="Wait for a broker or a topic that is not there yet, in place of exiting.",
        ),
    ):
        command = option(command)
    return command


def start_service(keys: dict[str, str], values: dict[str, Any] | None = None) -> "AgentSettings":
    """Read the settings, as `read_settings` does, and start the log that they ask for."""
    settings = read_settings(SERVICE_KEYS | keys, values)
    start_logs(settings.logs.format, settings.logs.level)
    return settings


def _start_logs_early(context: click.Context, option: click.Parameter, form: str) -> str:
    """So that a mistake in the other options or in the settings is JSON too."""
    is_given = context.get_parameter_source("log_format") is click.core.ParameterSource.COMMANDLINE
    if (form if is_given else os.environ.get("DRIFTSIEVE_LOGS__FORMAT")) == "json":
        start_logs("json")
    return form
