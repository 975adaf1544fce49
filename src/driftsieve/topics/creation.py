"""Creates topics where the broker allows it, and checks what is there in any case."""

import time
from collections.abc import Mapping
from concurrent.futures import wait

from confluent_kafka import KafkaException, Producer, TopicCollection
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from driftsieve.topics.connection import ANSWER_SECONDS, BrokerError, Connection, reason
from driftsieve.topics.names import MonitorTopics, Role, check_name

_DAY_MS = 24 * 60 * 60 * 1000
_APPEAR_SECONDS = 4.0
_DELETE_SECONDS = 5.0
_COMPACTED = {"cleanup.policy": "compact", "segment.bytes": str(16 * 2**20)}
_TOPIC_SETTINGS: dict[Role, dict[str, str]] = {
    Role.STATE: _COMPACTED,
    Role.MISCLASSIFIED: {"retention.ms": str(_DAY_MS)},
    # A model must outlive the rows that refer to it.
    Role.MODELS: {"retention.ms": str(2 * _DAY_MS)},
}


class Cluster:
    """The topics of a cluster that was reached."""

    def __init__(self, connection: Connection) -> None:
        metadata = connection.check()
        # The embedded broker names a controller that does not exist, and calls to it time out.
        self._has_admin_calls = metadata.controller_id in metadata.brokers
        self._connection = connection
        self._admin = AdminClient(connection.config())
        # Unlike the admin client, a producer makes a broker create a topic on first use.
        self._producer = Producer(connection.config())

    def partitions(self, topic: str) -> int:
        """How many partitions a topic has, once the broker has had a moment to create it."""
        check_name(topic)
        deadline = time.monotonic() + _APPEAR_SECONDS
        while True:
            try:
                found = self._producer.list_topics(topic, ANSWER_SECONDS).topics[topic]
            except KafkaException as error:
                raise BrokerError(f"cannot look up topic {topic!r}: {reason(error)}") from error
            if found.error is None:
                return len(found.partitions)
            if time.monotonic() > deadline:
                where = self._connection.bootstrap
                raise BrokerError(f"no topic {topic!r} at {where} ({found.error.str()})")
            time.sleep(0.1)

    def identity(self, topic: str, seconds: float = ANSWER_SECONDS) -> str:
        """A topic's name, with the id that the cluster gave it where it can be asked for."""
        if not self._has_admin_calls:
            return topic
        asked = self._admin.describe_topics(TopicCollection([topic]), request_timeout=seconds)
        try:
            return f"{topic} (id {asked[topic].result().topic_id})"
        except KafkaException as error:
            raise BrokerError(f"cannot look up topic {topic!r}: {reason(error)}") from error

    def ensure(self, topics: Mapping[str, dict[str, str]], partitions: int) -> None:
        """Make these topics exist, with their settings if new, and with enough partitions."""
        for name in topics:
            check_name(name)
        if self._has_admin_calls:
            new = [NewTopic(name, partitions, config=topics[name]) for name in topics]
            # A refusal is no failure yet: the topic may exist, which is checked below.
            wait(self._admin.create_topics(new, request_timeout=ANSWER_SECONDS).values())
        for name in topics:
            if (found := self.partitions(name)) < partitions:
                raise BrokerError(
                    f"topic {name!r} has {found} partitions and needs {partitions}; add the rest"
                )

    def ensure_monitor(self, topics: MonitorTopics, partitions: int) -> None:
        """Every output of input partition `n` goes to partition `n` of its topic."""
        roles = [role for role in Role if role is not Role.NETWORKS]
        self.ensure({topics[role]: _TOPIC_SETTINGS.get(role, {}) for role in roles}, partitions)

    def ensure_networks(self, topics: MonitorTopics) -> None:
        """The user's networks serve every partition, and are kept however old they get."""
        self.ensure({topics[Role.NETWORKS]: _COMPACTED}, partitions=1)

    def delete(self, topics: list[str], groups: list[str]) -> None:
        """Remove topics and consumer groups, as far as the broker lets us."""
        if self._has_admin_calls:
            deleted = self._admin.delete_topics(topics, request_timeout=_DELETE_SECONDS)
            left = self._admin.delete_consumer_groups(groups, request_timeout=_DELETE_SECONDS)
            wait([*deleted.values(), *left.values()])
