"""`driftsieve publish`."""

from pathlib import Path
from typing import Any

import click

from driftsieve.cli.options import kafka_options, network_options, read_settings
from driftsieve.errors import printable


@click.command("publish")
@click.argument("network", type=click.Path(readable=False, path_type=Path))
@kafka_options
@click.option(
    "--monitor",
    "--topic",
    required=True,
    metavar="NAME",
    help="The monitor, which is named after its topic by default.",
)
@click.option("--version", metavar="VERSION", help="As in the records' model version field.")
@network_options
@click.option("--replace", is_flag=True, help="Even if this version has another network.")
def command(
    network: Path,
    monitor: str,
    version: str | None,
    ranges: Path | None,
    classes: tuple[str, ...],
    replace: bool,
    **_: Any,
) -> None:
    """Give the verifier workers a version of your network, from an ONNX file.

    Nothing needs a restart. The monitor's agents must run with --epsilon-of user.
    """
    if ranges is None:
        raise click.UsageError("Missing option '--ranges'.")
    connection = read_settings().kafka

    from driftsieve.monitor.user_network import UserNetwork, version_name
    from driftsieve.topics.networks import described, publish_network

    read = UserNetwork.read(network, ranges, classes or None)
    is_new = publish_network(connection, monitor, read, version, replace=replace)
    verb, subject = "now has" if is_new else "already had", described(version_name(version))
    click.echo(printable(f"{monitor} {verb} the network {read.digest} for {subject}."))
    click.echo(printable(f"Its classes, in order: {', '.join(read.classes)}."))
