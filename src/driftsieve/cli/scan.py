"""`driftsieve scan`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from driftsieve.cli.options import (
    INPUT_FILE,
    OUTPUT_FILE,
    budget_option,
    file_options,
    monitor_options,
    monitor_settings,
    network_options,
    reading_options,
)


@click.command("scan")
@click.argument("file", type=INPUT_FILE)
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
@click.option("--clean", type=OUTPUT_FILE, help="The rows to train on: .csv, .jsonl, .parquet...")
@click.option("--quarantine", type=OUTPUT_FILE, help="The other rows, likewise.")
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
    **options: Any,
) -> None:
    """Look for drift and poisoning in a file. No broker is needed.

    FILE is CSV, ARFF, JSON Lines or Parquet, or - for standard input.
    """
    reading = reading_options(options)
    settings = monitor_settings(**options, epsilon_of="user" if networks else "built-in")
    if bool(networks) != bool(ranges) or (classes and not networks):
        raise click.UsageError("--network and --ranges go together, and --class needs both.")

    from driftsieve.monitor.core import Monitor
    from driftsieve.monitor.user_network import UserNetwork
    from driftsieve.reports.outputs import audience, check_distinct
    from driftsieve.reports.report import Report
    from driftsieve.scanning import RoutedFiles, Scan, choice_of, fitted, meter_of, name_of
    from driftsieve.streams.files import open_stream

    with ExitStack() as stack:
        stream = stack.enter_context(open_stream(file, choice=choice_of(settings), **reading))
        settings, name = fitted(settings, stream), name_of(file)
        versions = _by_version(networks, has_versions=settings.model_version is not None)
        events = events or Path(f"{name}-events.jsonl")
        report = report or Path(f"{name}-report.html")
        outputs = {"--events": events, "--report": report, "--clean": clean}
        for given in (file, ranges, *versions.values()):
            check_distinct({"the input": given, **outputs, "--quarantine": quarantine})

        watcher, known = Monitor(settings, name=name), {}
        if ranges and settings.epsilon_sample:
            known = {v: UserNetwork.read(at, ranges, classes or None) for v, at in versions.items()}
        meter = meter_of(known, stream, watcher, epsilon_budget)

        findings = Report.under(settings, file.name)
        told = stack.enter_context(
            audience(f"Scanning {file.name}", findings, events, report, (clean, quarantine))
        )
        files = RoutedFiles(stream, settings, (clean, quarantine), stack)
        Scan(stream, watcher, files, told, epsilon_budget, meter).run()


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
