"""`driftsieve reset`."""

from typing import Any

import click

from driftsieve.cli.options import kafka_options, read_settings
from driftsieve.errors import InputError


@click.command("reset")
@kafka_options
@click.option("--monitor", required=True, metavar="NAME", help="By default named after its topic.")
@click.option(
    "--partition",
    "partitions",
    type=click.IntRange(0),
    multiple=True,
    metavar="N",
    help="Once for each. By default all.",
)
def command(monitor: str, partitions: tuple[int, ...], **_: Any) -> None:
    """Let a monitor's partitions start afresh, if they cannot resume.

    Those that can resume keep their state. The agents may be running.
    """
    connection = read_settings().kafka

    from driftsieve.agents.checkpoints import CheckpointStore
    from driftsieve.topics.creation import Cluster
    from driftsieve.topics.names import MonitorTopics, Role
    from driftsieve.topics.sender import Sender

    topic = MonitorTopics(monitor)[Role.STATE]
    count = Cluster(connection).partitions(topic)
    if partitions and max(partitions) >= count:
        raise InputError(f"{monitor!r} has partitions 0 to {count - 1}, and no {max(partitions)}")
    sender = Sender(connection)
    for partition in partitions or range(count):
        CheckpointStore(sender, topic, partition).allow_reset()
    sender.flush()
    which = f"partition {', '.join(map(str, partitions))}" if partitions else "any partition"
    click.echo(f"For the next hour, {which} of {monitor} starts afresh if it cannot resume.")
