"""`driftsieve topics`."""

import shlex
from typing import TYPE_CHECKING, Any, get_args

import click

from driftsieve.cli.options import is_given, kafka_options, read_settings
from driftsieve.errors import InputError
from driftsieve.topics.layout import Component

if TYPE_CHECKING:
    from driftsieve.agents.settings import AgentSettings

_SCRIPT = """#!/bin/sh
# Run this with --bootstrap-server HOST:PORT, and --command-config FILE if the cluster is secured.
set -e"""


def _principal(text: str) -> tuple[str, str]:
    component, _, principal = text.partition("=")
    if component not in get_args(Component) or ":" not in principal or not text.isprintable():
        names = ", ".join(get_args(Component))
        raise click.BadParameter(f"expected COMPONENT=User:NAME for one of {names}; got {text!r}")
    return component, principal


@click.command("topics")
@kafka_options
@click.option("--topic", metavar="TOPIC", help="The one that is watched, without --config.")
@click.option("--name", help="Its monitor's name. By default the topic's.")
@click.option("--create", is_flag=True, help="Create what is missing, then check.")
@click.option("--check", is_flag=True, help="Fail if a topic is missing or could lose records.")
@click.option(
    "--replicas",
    type=click.IntRange(1, 100),
    metavar="N",
    help="By default one a broker, up to 3, and no fewer than the input has.",
)
@click.option("--acls", is_flag=True, help="Print the least ACLs, without connecting.")
@click.option(
    "--principal",
    "principals",
    type=_principal,
    multiple=True,
    metavar="COMPONENT=User:NAME",
    help="Whom the ACLs are for, in place of User:driftsieve-COMPONENT. Repeatable.",
)
def command(create: bool, check: bool, acls: bool, replicas: int | None, **options: Any) -> None:
    """Print, create or check the monitors' topics, or print their ACLs.

    By default it changes nothing, and prints a script that makes and mends the topics.
    """
    if acls and (create or check):
        raise click.UsageError("--acls cannot go with --create or --check.")
    monitor = {f"monitor.{name}": options[name] for name in ("topic", "name") if is_given(name)}
    if monitor and is_given("config"):
        raise click.UsageError("--topic and --name cannot go with --config.")
    # The label has no bearing on the topics.
    settings = read_settings(values=monitor and monitor | {"monitor.label": "label"})
    if not settings.watches:
        raise click.UsageError("Give --topic, or a --config that has a monitor.")
    if acls:
        _print_acls(settings, dict(options["principals"]))
        return

    from driftsieve.agents.provision import faults, plan
    from driftsieve.topics.connection import AccessError, BrokerError
    from driftsieve.topics.creation import Cluster
    from driftsieve.topics.names import Role

    cluster = Cluster(settings.kafka)
    wanted = plan(cluster, settings.in_feeding_order, replicas)
    # Monitors run without these, so a check that passed before they existed must still pass.
    spare = wanted.keys() & {watch.topics[Role.RELEASES] for watch in settings.watches}
    if create:
        cluster.provide({name: wanted[name] for name in wanted if name not in spare})
    for name in sorted(spare):
        try:
            if create:
                cluster.provide({name: wanted[name]})
            if not (create or check) or cluster.shapes([name]):
                continue
            why = "it does not exist"
        except (AccessError, BrokerError) as error:
            why = str(error)
        click.echo(f"# {name} is left out, as only `release` needs it: {why}")
        del wanted[name]
    found = list(faults(cluster, wanted, [t for watch in settings.watches for t in watch.inputs]))
    if not (create or check):
        click.echo(_SCRIPT)
    for fault in found:
        click.echo(f"\n# {fault}")
        if fault.remedy:
            _print_call(*fault.remedy)
    if not found:
        click.echo(f"# All {len(wanted)} topics are in order.")
    elif create or check:
        others = f", and {len(found) - 1} more" if found[1:] else ""
        raise InputError(f"{found[0]}{others}")


def _print_acls(settings: "AgentSettings", principals: dict[str, str]) -> None:
    from driftsieve.agents.provision import rights_of

    click.echo(_SCRIPT)
    for component, rights in rights_of(settings).items():
        click.echo(f"\n# {component}")
        whom = f"--allow-principal={principals.get(component, f'User:driftsieve-{component}')}"
        for operation in dict.fromkeys(right.operation for right in rights):
            resources = (f"--{r.kind}={r.name}" for r in rights if r.operation == operation)
            _print_call("kafka-acls.sh", "--add", whom, f"--operation={operation}", *resources)


def _print_call(tool: str, *arguments: str) -> None:
    click.echo(f'{tool} "$@" {shlex.join(arguments)}')
