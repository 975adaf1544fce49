"""`driftsieve demo`."""

from pathlib import Path
from typing import Any

import click

from driftsieve.cli.options import OUTPUT_FILE, is_given, kafka_options, read_settings


@click.command("demo")
@kafka_options
@click.option("--events", type=OUTPUT_FILE, default="demo-events.jsonl", help="JSON Lines.")
@click.option("--report", type=OUTPUT_FILE, default="demo-report.html", help="HTML.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Of the stream.")
def command(events: Path, report: Path, seed: int, **_: Any) -> None:
    """Run the whole system on a stream with one drift and both attacks.

    Without --bootstrap or --config it starts its own broker. It deletes its topics afterwards.
    """
    from driftsieve.demo.run import run_demo
    from driftsieve.demo.script import INJECTIONS
    from driftsieve.monitor.settings import MonitorSettings
    from driftsieve.reports.outputs import audience, check_distinct
    from driftsieve.reports.report import Report

    # Variables alone do not take the demo to a real cluster.
    cluster = read_settings().kafka if is_given("bootstrap") or is_given("config") else None
    check_distinct({"--events": events, "--report": report})
    findings = Report(f"the demo stream (seed {seed})", MonitorSettings().warm_up)
    findings.injections = INJECTIONS
    with audience("Starting", findings, events, report) as told:
        run_demo(cluster, seed, told)
