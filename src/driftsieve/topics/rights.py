"""The least that each component must be allowed on a cluster with ACLs."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from driftsieve.topics.layout import USES, Component
from driftsieve.topics.names import MonitorTopics, Role


class Right(NamedTuple):
    """Kafka grants Describe along with Read and with Write."""

    operation: Literal["Read", "Write", "Describe"]
    kind: Literal["topic", "group"]
    name: str

    def __str__(self) -> str:
        return f"{self.operation} on the {self.kind} {self.name}"


def topic_rights(component: Component, topics: MonitorTopics, roles: Iterable[Role]) -> list[Right]:
    rights = []
    for role in roles:
        use, name = USES[role], topics[role]
        if component in use.readers:
            rights.append(Right("Read", "topic", name))
        if component in use.writers:
            rights.append(Right("Write", "topic", name))
        # An agent counts the partitions of all its topics, and `status` asks where they end.
        if component in ("agent", "operator") and component not in (*use.readers, *use.writers):
            rights.append(Right("Describe", "topic", name))
    return rights
