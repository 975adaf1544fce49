"""`driftsieve demo`."""

from pathlib import Path

import click

from driftsieve.cli.options import OUTPUT_FILE, bootstrap_option


@click.command("demo")
@bootstrap_option(required=False)
@click.option("--events", type=OUTPUT_FILE, default="demo-events.jsonl", help="JSON Lines.")
@click.option("--report", type=OUTPUT_FILE, default="demo-report.html", help="HTML.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Of the stream.")
def command(bootstrap: str | None, events: Path, report: Path, seed: int) -> None:
    """Run the whole system on a stream with one drift and both attacks.

    Without --bootstrap it starts a broker of its own. It deletes its topics afterwards.
    """
    from driftsieve.demo.run import run_demo
    from driftsieve.demo.script import INJECTIONS
    from driftsieve.monitor.settings import MonitorSettings
    from driftsieve.reports.outputs import audience, check_distinct
    from driftsieve.reports.report import Report

    check_distinct({"--events": events, "--report": report})
    findings = Report(f"the demo stream (seed {seed})", MonitorSettings().warm_up)
    findings.injections = INJECTIONS
    with audience("Starting", findings, events, report) as told:
        run_demo(bootstrap, seed, told)
