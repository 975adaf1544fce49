"""The topics and the rights that a deployment's settings call for."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, get_args

from driftsieve.agents.settings import AgentSettings, Watch
from driftsieve.errors import InputError
from driftsieve.topics.creation import Cluster
from driftsieve.topics.layout import Component, Shape, unfit_settings
from driftsieve.topics.names import READER_GROUP, Role
from driftsieve.topics.rights import Right, topic_rights


class Fault(NamedTuple):
    """Something amiss with a topic."""

    topic: str
    problem: str
    remedy: tuple[str, ...] = ()
    """The one of Kafka's own tools that mends it, and its arguments."""

    def __str__(self) -> str:
        return f"{self.topic} {self.problem}"


def provision(cluster: Cluster, watch: Watch, partitions: int) -> None:
    """What an agent does before it watches."""
    cluster.ensure_monitor(watch.topics, partitions, watch.roles, watch.inputs)
    cluster.require(_agent_rights(watch))


def rights_of(settings: AgentSettings) -> dict[Component, list[Right]]:
    """The least that each component needs, for all the monitors."""
    rights: dict[Component, list[Right]] = {name: [] for name in get_args(Component)}
    for watch in settings.watches:
        for component, held in rights.items():
            if component == "agent":
                held += _agent_rights(watch)
            elif component == "operator":
                held += _operator_rights(watch, settings.verifier.group)
            else:
                held += topic_rights(component, watch.topics, watch.roles)
    rights["verifier"].append(Right("Read", "group", settings.verifier.group))
    for held in rights.values():
        if any(right.operation == "Read" for right in held):
            # The client asks after this group, though it never joins, and brokers log each denial.
            held.append(Right("Describe", "group", READER_GROUP))
    return {name: list(dict.fromkeys(held)) for name, held in rights.items() if held}


def _agent_rights(watch: Watch) -> list[Right]:
    return [
        *(Right("Read", "topic", topic) for topic in watch.inputs),
        *topic_rights("agent", watch.topics, watch.roles),
        Right("Read", "group", watch.topics.group),
    ]


def _operator_rights(watch: Watch, workers: str) -> list[Right]:
    return [
        Right("Describe", "topic", watch.topic),
        *topic_rights("operator", watch.topics, _all_roles(watch)),
        *(Right("Describe", "group", group) for group in (watch.topics.group, workers)),
    ]


def _all_roles(watch: Watch) -> tuple[Role, ...]:
    """The agent's, and that which only `release` needs."""
    return watch.roles if watch.watch_only else (*watch.roles, Role.RELEASES)


def plan(cluster: Cluster, watches: Iterable[Watch], replicas: int | None) -> dict[str, Shape]:
    """Every topic of these monitors. One that is fed by another must come after it."""
    wanted: dict[str, Shape] = {}
    for watch in watches:
        inputs = wanted | cluster.shapes(watch.inputs)
        for topic in watch.inputs:
            if topic not in inputs:
                raise InputError(f"no topic {topic!r} yet; the monitor's topics take after it")
        shapes = [inputs[topic] for topic in watch.inputs]
        roles = _all_roles(watch)
        wanted |= cluster.plan(watch.topics, shapes[0].partitions, roles, shapes, replicas)
    return wanted


def faults(cluster: Cluster, wanted: dict[str, Shape], inputs: list[str]) -> Iterator[Fault]:
    found = cluster.shapes({*inputs, *wanted})
    for name, shape in found.items():
        if not shape.settings:
            yield Fault(name, "has settings that cannot be seen without DescribeConfigs on it")
    for name, shape in wanted.items():
        if name in found:
            yield from _differences(name, found[name], shape)
        else:
            counts = f"--partitions={shape.partitions}", f"--replication-factor={shape.replicas}"
            settings = (f"--config={key}={value}" for key, value in shape.settings.items())
            remedy = ("kafka-topics.sh", "--create", f"--topic={name}", *counts, *settings)
            yield Fault(name, "does not exist", remedy)


def _differences(name: str, found: Shape, wanted: Shape) -> Iterator[Fault]:
    topic = f"--topic={name}"
    if found.partitions < wanted.partitions:
        remedy = ("kafka-topics.sh", "--alter", topic, f"--partitions={wanted.partitions}")
        yield Fault(name, f"has {found.partitions} of {wanted.partitions} partitions", remedy)
    if found.replicas < wanted.replicas:
        yield Fault(name, f"has {found.replicas} of {wanted.replicas} replicas; reassign it")
    for key, problem in unfit_settings(found, wanted):
        change = f"--add-config={key}={wanted.settings[key]}"
        yield Fault(name, problem, ("kafka-configs.sh", "--alter", topic, change))
