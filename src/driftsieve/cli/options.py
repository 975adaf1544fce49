"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from driftsieve.monitor.settings import MonitorSettings

Command = TypeVar("Command", bound=Callable[..., Any])

_DEFAULTS = MonitorSettings()
_MONITOR_OPTIONS = (
    click.option("--label", metavar="COLUMN", help="The true label."),
    click.option(
        "--prediction",
        metavar="COLUMN",
        help="Your model's prediction. Without it, a built-in network is watched.",
    ),
    click.option("--source", metavar="COLUMN", help="Who sent or labelled the record."),
    click.option("--id", metavar="COLUMN", help="The record's id, which is no feature."),
    click.option("--time", metavar="COLUMN", help="The record's time, which is no feature."),
    click.option("--ignore", metavar="COLUMN", multiple=True, help="Not a feature. Repeatable."),
    click.option(
        "--warm-up",
        default=_DEFAULTS.warm_up,
        metavar="ROWS",
        help="Records to learn from before any is judged.",
    ),
    click.option(
        "--longest-burst",
        default=_DEFAULTS.longest_burst,
        metavar="ROWS",
        help="The longest run that an attacker can control whole.",
    ),
    click.option("--no-epsilon", is_flag=True, help="Skip epsilon*. Verdicts stay the same."),
)


def monitor_options(command: Command) -> Command:
    """Add the options that `monitor_settings` takes."""
    for option in reversed(_MONITOR_OPTIONS):
        command = option(command)
    return command


def monitor_settings(*, label: str | None, no_epsilon: bool, **options: Any) -> MonitorSettings:
    """The settings that the options of `monitor_options` ask for."""
    if label is None:
        raise click.UsageError("Missing option '--label'.")
    sample = 0 if no_epsilon else _DEFAULTS.epsilon_sample
    return MonitorSettings(label=label, epsilon_sample=sample, **options)
