"""`driftsieve report`."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from driftsieve.cli.options import OUTPUT_FILE, kafka_options, read_settings
from driftsieve.errors import InputError


def _moment(text: str) -> int:
    from driftsieve.reports.moments import parse_moment

    try:
        return parse_moment(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


@click.command("report")
@click.argument("name", metavar="[MONITOR]", required=False)
@kafka_options
@click.option(
    "--since",
    type=_moment,
    metavar="WHEN",
    help="An age such as 90m or 7d, or a time such as 2027-01-15T08:00, in UTC. By default all.",
)
@click.option("--until", type=_moment, metavar="WHEN", help="Likewise. By default now.")
@click.option(
    "--partition",
    type=click.IntRange(0),
    metavar="N",
    help="The one that is shown in full. By default the most eventful.",
)
@click.option(
    "--output", "--report", "-o", type=OUTPUT_FILE, help="By default MONITOR-report.html."
)
def command(
    name: str | None,
    since: int | None,
    until: int | None,
    partition: int | None,
    output: Path | None,
    config: Path | None,
    **_: Any,
) -> None:
    """Write the HTML report on a monitor, from its topics.

    MONITOR may be left out if --config, or else the cluster, has only one.
    """
    if until is not None and until <= (since or 0):
        raise click.UsageError("--until must be later than --since.")
    settings = read_settings()

    from driftsieve.operating.deployment import Deployment, listed
    from driftsieve.operating.overview import Gatherer
    from driftsieve.reports.deployment import render_overview
    from driftsieve.reports.outputs import check_distinct, is_stdout
    from driftsieve.reports.terminal import Terminal
    from driftsieve.streams.writers import atomic_output

    with closing(Deployment(settings)) as deployment:
        monitors = deployment.monitors([name] if name else [])
        if not monitors:
            raise InputError(f"no monitor can be seen at {settings.kafka.bootstrap}")
        if monitors[1:]:
            raise click.UsageError(f"Name one of {listed(each.monitor for each in monitors)}.")
        output = output or Path(f"{monitors[0].monitor}-report.html")
        check_distinct({"--config": config, "--output": output})
        terminal = Terminal("Reading", to_stderr=is_stdout(output))
        with atomic_output(output) as page, terminal:
            deployment.sweeper.on_progress = terminal.advance
            overview = Gatherer(deployment, monitors[0], since, until, partition).gather()
            page.write(render_overview(overview))
    for note in overview.notes:
        terminal.say(f"Note: {note}", "yellow")
    terminal.say(overview.headline, "bold")
    terminal.say(overview.totals)
    terminal.say(f"Report: {output}")
