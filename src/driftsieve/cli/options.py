"""Options that several commands share."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from driftsieve.monitor.settings import STREAM_BUDGET, MonitorSettings

if TYPE_CHECKING:
    from driftsieve.agents.settings import AgentSettings

Command = TypeVar("Command", bound=Callable[..., Any])


class FiniteRange(click.FloatRange):
    """NaN is within every range of click's own."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("nan is not a number.", param, ctx)
        return number


class _File(click.Path):
    """`-` becomes the path of a standard stream, so that checks see a file redirected to it."""

    def __init__(self, standard: str, *, dir_okay: bool) -> None:
        super().__init__(dir_okay=dir_okay, readable=False, path_type=Path)
        self._standard = standard

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(self._standard if value == "-" else value, param, ctx)


INPUT_FILE = _File("/dev/stdin", dir_okay=True)
OUTPUT_FILE = _File("/dev/stdout", dir_okay=False)

_FILE_OPTIONS = (
    click.option("--delimiter", metavar="CHARACTER", help="Of a CSV file, if not the plain one."),
    click.option(
        "--header/--no-header",
        default=None,
        help="Without one, columns are named c1, c2, ... By default the first rows decide.",
    ),
    click.option(
        "--skip-lines",
        type=click.IntRange(min=0),
        metavar="N",
        help="Lines above the header, if a title is not recognised.",
    ),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="What comes before decimals, if the numbers do not show it.",
    ),
    click.option("--encoding", default="utf-8", help="The file's text encoding."),
)
_CLUSTER_VARIABLES = ("DRIFTSIEVE_CONFIG", "DRIFTSIEVE_KAFKA__", "DRIFTSIEVE_KAFKA_BOOTSTRAP")
_KAFKA_OPTIONS = (
    click.option("--bootstrap", metavar="HOST:PORT", help="Kafka brokers, with commas."),
    click.option(
        "--config",
        type=click.Path(readable=False, path_type=Path),
        metavar="FILE",
        help="The settings in TOML, with TLS and SASL. DRIFTSIEVE_ variables override it.",
    ),
)
_METRICS_OPTIONS = (
    click.option("--metrics-host", default="127.0.0.1", help="Where to serve Prometheus metrics."),
    click.option(
        "--metrics-port",
        type=click.IntRange(0, 65535),
        metavar="PORT",
        help="By default 9471 for an agent and 9472 for a verifier, or else a free one.",
    ),
)
_NETWORK_OPTIONS = (
    click.option(
        "--ranges",
        type=click.Path(readable=False, path_type=Path),
        metavar="FILE",
        help="CSV with the header feature,low,high: the network's input fields, in its order.",
    ),
    click.option(
        "--class",
        "classes",
        metavar="NAME",
        multiple=True,
        help="Once for each of its outputs, in order. By default as in the file, or else 0, 1, ...",
    ),
)
_DEFAULTS = MonitorSettings()
_MONITOR_OPTIONS = (
    click.option("--label", metavar="COLUMN", help="The true label."),
    click.option(
        "--prediction",
        metavar="COLUMN",
        help="Your model's prediction. Without it, a built-in model is watched.",
    ),
    click.option(
        "--learner",
        type=click.Choice(["network", "tree"]),
        default=_DEFAULTS.learner,
        help="That built-in model: a ReLU network, or a Hoeffding adaptive tree.",
    ),
    click.option("--model-version", metavar="COLUMN", help="The version of your model."),
    click.option("--source", metavar="COLUMN", help="Who sent or labelled the record."),
    click.option("--id", metavar="COLUMN", help="The record's id, which is no feature."),
    click.option("--time", metavar="COLUMN", help="The record's time, which is no feature."),
    click.option("--ignore", metavar="COLUMN", multiple=True, help="Not a feature. Repeatable."),
    click.option(
        "--keep-feature",
        "keep_features",
        metavar="COLUMN",
        multiple=True,
        help="A feature, though it looks like an id or a time. Repeatable.",
    ),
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
    click.option(
        "--false-verdicts-per-million",
        default=_DEFAULTS.false_verdicts_per_million,
        metavar="N",
        help="The sensitivity: how many false verdicts of each kind are tolerated.",
    ),
    click.option(
        "--error-detector",
        "error_detectors",
        metavar="DETECTOR",
        multiple=True,
        help="As FHDDM or 'ADWIN(delta=0.001)', in place of DDM, EDDM and ADWIN. Repeatable.",
    ),
    click.option(
        "--epsilon-detector",
        "epsilon_detectors",
        metavar="DETECTOR",
        multiple=True,
        help="Likewise on epsilon*, in place of MannWhitneyU and Threshold.",
    ),
    click.option("--no-epsilon", is_flag=True, help="Skip epsilon*. Verdicts stay the same."),
)


def monitor_options(command: Command) -> Command:
    """Add the options that `monitor_settings` takes."""
    return _add(_MONITOR_OPTIONS, command)


def monitor_settings(*, label: str | None, no_epsilon: bool, **options: Any) -> MonitorSettings:
    """The settings that the options of `monitor_options` ask for."""
    if label is None:
        raise click.UsageError("Missing option '--label'.")
    sample = 0 if no_epsilon else _DEFAULTS.epsilon_sample
    for detectors in ("error_detectors", "epsilon_detectors"):
        options[detectors] = options[detectors] or None
    return MonitorSettings(label=label, epsilon_sample=sample, **options)


def kafka_options(command: Command) -> Command:
    """Add the options that `read_settings` takes."""
    return _add(_KAFKA_OPTIONS, command)


def is_given(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is ParameterSource.COMMANDLINE


def read_settings(
    keys: dict[str, str] | None = None, values: dict[str, Any] | None = None
) -> "AgentSettings":
    """The settings of --config and the environment, under this command's options.

    `keys` has the dotted key that each option sets if it is given. `values` are set in any case.
    """
    from driftsieve.agents.settings import AgentSettings

    in_environment = any(name.startswith(_CLUSTER_VARIABLES) for name in os.environ)
    if not (is_given("bootstrap") or is_given("config") or in_environment):
        raise click.UsageError("Give --bootstrap or --config.")
    options = click.get_current_context().params
    keys = {"bootstrap": "kafka.bootstrap"} | (keys or {})
    given = {key: options[name] for name, key in keys.items() if is_given(name)}
    return AgentSettings.read(options["config"], (values or {}) | given)


budget_option = click.option(
    "--epsilon-budget",
    type=click.IntRange(0, 1_000_000),
    default=STREAM_BUDGET,
    metavar="DOMAINS",
    help="The most branching for one row's epsilon*. Past it the value may be too low.",
)


def file_options(command: Command) -> Command:
    """Add the keywords of `open_stream`."""
    return _add(_FILE_OPTIONS, command)


def reading_options(options: dict[str, Any]) -> dict[str, Any]:
    """Take those of `file_options` out of a command's options."""
    names = ("delimiter", "header", "encoding", "skip_lines", "decimal")
    return {name: options.pop(name) for name in names}


def network_options(command: Command) -> Command:
    """Add what `UserNetwork.read` takes besides the ONNX file."""
    return _add(_NETWORK_OPTIONS, command)


def metrics_options(command: Command) -> Command:
    return _add(_METRICS_OPTIONS, command)


def _add(options: tuple[Any, ...], command: Command) -> Command:
    for option in reversed(options):
        command = option(command)
    return command
