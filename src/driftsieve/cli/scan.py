"""`driftsieve scan`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from driftsieve.cli.options import OUTPUT_FILE, file_options, monitor_options, monitor_settings
from driftsieve.errors import InputError


@click.command("scan")
@click.argument("file", type=click.Path(readable=False, path_type=Path))
@monitor_options
@click.option("--events", type=OUTPUT_FILE, help="JSON Lines. By default NAME-events.jsonl.")
@click.option("--report", type=OUTPUT_FILE, help="HTML. By default NAME-report.html.")
@click.option("--clean", type=OUTPUT_FILE, help="Write the rows to train on, as CSV.")
@click.option("--quarantine", type=OUTPUT_FILE, help="Write the other rows, as CSV.")
@file_options
def command(
    file: Path,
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
    settings = monitor_settings(**monitor)

    from driftsieve.streams.files import open_stream

    with ExitStack() as stack:
        stream = open_stream(file, delimiter=delimiter, header=header, encoding=encoding)
        stack.enter_context(stream).require(*settings.non_features)
        if set(stream.columns) <= set(settings.non_features):
            raise InputError(f"{file}: no column is left to be a feature")

        from driftsieve.monitor.core import Monitor
        from driftsieve.reports.outputs import audience, check_distinct
        from driftsieve.reports.report import Report
        from driftsieve.scanning import RoutedFiles, Scan
        from driftsieve.streams.writers import atomic_output

        name = (file.with_suffix("") if file.suffix.lower() == ".gz" else file).stem
        name = name.encode(errors="replace").decode()
        events = events or Path(f"{name}-events.jsonl")
        report = report or Path(f"{name}-report.html")
        outputs = {"--events": events, "--report": report, "--clean": clean}
        check_distinct({"the input": file, **outputs, "--quarantine": quarantine})

        findings = Report(file.name, settings.warm_up, with_epsilon=settings.epsilon_sample > 0)
        told = stack.enter_context(
            audience(f"Scanning {file.name}", findings, events, report, (clean, quarantine))
        )
        routed = (stack.enter_context(atomic_output(p)) if p else None for p in (clean, quarantine))
        files = RoutedFiles(stream.columns, *routed)
        Scan(stream, Monitor(settings, name=name), files, told).run()
