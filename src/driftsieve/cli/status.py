"""`driftsieve status`."""

from contextlib import closing
from typing import Any

import click

from driftsieve.cli.options import kafka_options, read_settings
from driftsieve.errors import printable


@click.command("status")
@click.argument("names", metavar="[MONITOR]...", nargs=-1)
@kafka_options
@click.option("--partitions", is_flag=True, help="List the lag of each partition.")
@click.option("--follow", "-f", is_flag=True, help="Then print events as they come, until Ctrl-C.")
@click.option("--alarms", is_flag=True, help="With --follow, the alarms of single detectors too.")
@click.option("--json", "as_json", is_flag=True, help="One line of JSON, and one for each event.")
def command(
    names: tuple[str, ...], partitions: bool, follow: bool, alarms: bool, as_json: bool, **_: Any
) -> None:
    """Show monitors, their lag and their open incidents.

    By default those of --config, or else all on the cluster. It changes nothing there.
    """
    if alarms and not follow:
        raise click.UsageError("--alarms needs --follow.")
    settings = read_settings()

    import json

    import msgspec

    from driftsieve.operating.deployment import Deployment
    from driftsieve.operating.following import Follower
    from driftsieve.operating.status import read_status
    from driftsieve.operating.status_text import event_line, status_lines

    def print_json(value: object) -> None:
        # In ASCII, since JSON leaves some characters as they are that a terminal would obey.
        text = json.dumps(msgspec.to_builtins(value), separators=(",", ":"))
        click.echo(text.replace("\x7f", "\\u007f"))

    with closing(Deployment(settings)) as deployment:
        monitors = deployment.monitors(names)
        # Made first, so that no event falls between the two.
        follower = follow and Follower(
            deployment,
            lambda: monitors if names else deployment.monitors(),
            lambda line: click.echo(printable(line), err=True),
        )
        status = read_status(deployment, monitors)
        if as_json:
            print_json(status)
        elif not monitors:
            click.echo(printable(f"No monitor can be seen at {settings.kafka.bootstrap}."))
        else:
            click.echo("\n".join(map(printable, status_lines(status, partitions))))
        if not follower:
            return
        if not as_json:
            click.echo("\nFollowing events. Ctrl-C stops.")
        for event, message in follower.events():
            if alarms or event.type != "alarm":
                if as_json:
                    print_json(event)
                else:
                    click.echo(printable(event_line(event, message.timestamp()[1])))
