"""`driftsieve scan`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from driftsieve.cli.options import (
    OUTPUT_FILE,
    budget_option,
    file_options,
    monitor_options,
    monitor_settings,
    network_options,
)
from driftsieve.errors import InputError

if TYPE_CHECKING:
    from driftsieve.monitor.settings import MonitorSettings


@click.command("scan")
@click.argument("file", type=click.Path(readable=False, path_type=Path))
@monitor_options
@click.option(
    "--network",
    "networks",
    metavar="[VERSION=]FILE",
    multiple=True,
    help="Your model in ONNX, for the epsilon* of its errors. Repeat it for each model version.",
)
@network_options
@budget_option
@click.option("--events", type=OUTPUT_FILE, help="JSON Lines. By default NAME-events.jsonl.")
@click.option("--report", type=OUTPUT_FILE, help="HTML. By default NAME-report.html.")
@click.option("--clean", type=OUTPUT_FILE, help="Write the rows to train on, as CSV.")
@click.option("--quarantine", type=OUTPUT_FILE, help="Write the other rows, as CSV.")
@file_options
def command(
    file: Path,
    networks: tuple[str, ...],
    ranges: Path | None,
    classes: tuple[str, ...],
    epsilon_budget: int,
    events: Path | None,
    report: Path | None,
    clean: Path | None,
    quarantine: Path | None,
    delimiter: str | None,
    header: bool,
    encoding: str,
    **monitor: Any,
) -> None:
    """Look for drift and poisoning in a CSV or ARFF file. No broker is needed."""
    settings = monitor_settings(**monitor, epsilon_of="user" if networks else "built-in")
    if bool(networks) != bool(ranges) or (classes and not networks):
        raise click.UsageError("--network and --ranges go together, and --class needs both.")

    from driftsieve.streams.files import open_stream

    with ExitStack() as stack:
        stream = open_stream(file, delimiter=delimiter, header=header, encoding=encoding)
        settings = _ignoring_below(settings, stack.enter_context(stream).columns)
        stream.require(*settings.non_features)
        if set(stream.columns) <= set(settings.non_features):
            raise InputError(f"{file}: no column is left to be a feature")

        from driftsieve.monitor.core import Monitor
        from driftsieve.monitor.user_network import UserNetwork
        from driftsieve.reports.outputs import audience, check_distinct
        from driftsieve.reports.report import Report
        from driftsieve.scanning import RoutedFiles, Scan, new_meter
        from driftsieve.streams.writers import atomic_output

        versions = _by_version(networks, has_versions=settings.model_version is not None)
        name = (file.with_suffix("") if file.suffix.lower() == ".gz" else file).stem
        name = name.encode(errors="replace").decode()
        events = events or Path(f"{name}-events.jsonl")
        report = report or Path(f"{name}-report.html")
        outputs = {"--events": events, "--report": report, "--clean": clean}
        for given in (file, ranges, *versions.values()):
            check_distinct({"the input": given, **outputs, "--quarantine": quarantine})

        watcher, meter = Monitor(settings, name=name), None
        if ranges and settings.epsilon_sample:
            meter = new_meter(watcher, epsilon_budget)
            for version, path in versions.items():
                network = UserNetwork.read(path, ranges, classes or None)
                stream.require(*network.ranges.names)
                meter.add_network(network, version)

        findings = Report.under(settings, file.name)
        told = stack.enter_context(
            audience(f"Scanning {file.name}", findings, events, report, (clean, quarantine))
        )
        routed = (stack.enter_context(atomic_output(p)) if p else None for p in (clean, quarantine))
        files = RoutedFiles(stream.columns, *routed)
        Scan(stream, watcher, files, told, epsilon_budget, meter).run()


def _ignoring_below(settings: "MonitorSettings", columns: Sequence[str]) -> "MonitorSettings":
    """As on a topic, an ignored path covers the columns below it. Any other name stays as it is."""
    from msgspec.structs import replace

    from driftsieve.streams.paths import Choice

    named = tuple(name for name in settings.non_features if name not in settings.ignore)
    keeps = Choice(named, ignore=settings.ignore).keeps
    covered = [name for name in columns if not keeps(name)]
    others = [
        path
        for path in settings.ignore
        if path not in covered and not any(name.startswith(f"{path}.") for name in columns)
    ]
    return replace(settings, ignore=(*covered, *others))


def _by_version(networks: tuple[str, ...], *, has_versions: bool) -> dict[str | None, Path]:
    from driftsieve.monitor.user_network import version_name

    if not has_versions:
        if len(networks) > 1:
            raise click.UsageError("More than one --network needs --model-version.")
        return {None: Path(networks[0])} if networks else {}
    paths: dict[str | None, Path] = {}
    for each in networks:
        version, _, path = each.partition("=")
        if not path:
            raise click.UsageError(f"With --model-version, give --network VERSION={each}.")
        if version_name(version) in paths:
            raise click.UsageError(f"--network is given twice for version {version!r}.")
        paths[version_name(version)] = Path(path).expanduser()
    return paths
