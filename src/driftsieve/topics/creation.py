"""Creates topics where the broker allows it, and checks what is there in any case."""

import logging
import time
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import wait
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewPartitions, NewTopic

from driftsieve.topics.connection import (
    ANSWER_SECONDS,
    AccessError,
    BrokerError,
    Connection,
    raise_if_denied,
    reason,
)
from driftsieve.topics.layout import (
    MESSAGE_BYTES,
    USUAL_MESSAGE_BYTES,
    USUAL_ROLES,
    Shape,
    plan_topics,
    unfit_settings,
)
from driftsieve.topics.names import MonitorTopics, Role, check_name
from driftsieve.topics.rights import Right

_APPEAR_SECONDS = 4.0
_DELETE_SECONDS = 5.0
_USUAL_REPLICAS = 3

log = logging.getLogger(__name__)


class Cluster:
    """The topics of a cluster that was reached."""

    def __init__(self, connection: Connection) -> None:
        metadata = connection.check()
        self.sizes_at_first = {name: len(it.partitions) for name, it in metadata.topics.items()}
        """The partitions of each topic that we could see on connecting."""
        # The embedded broker names a controller that does not exist, and calls to it time out.
        self.has_admin_calls = metadata.controller_id in metadata.brokers
        self._replicas = min(_USUAL_REPLICAS, len(metadata.brokers))
        self._connection = connection
        self._admin = AdminClient(connection.config())
        # Unlike the admin client, a producer makes a broker create a topic on first use.
        self._producer = Producer(connection.config())

    def partitions(self, topic: str, least: int = 1) -> int:
        """How many partitions a topic has, once the broker has had a moment to make `least`."""
        check_name(topic)
        deadline = time.monotonic() + _APPEAR_SECONDS
        while True:
            try:
                found = self._producer.list_topics(topic, ANSWER_SECONDS).topics[topic]
            except KafkaException as error:
                raise self._failure(topic, error) from error
            is_late = time.monotonic() > deadline
            if found.error is None and (is_late or len(found.partitions) >= least):
                return len(found.partitions)
            if found.error is not None:
                raise_if_denied(found.error, f"see the topic {topic}")
                if is_late:
                    where = self._connection.bootstrap
                    raise BrokerError(f"no topic {topic!r} at {where} ({found.error.str()})")
            time.sleep(0.1)

    def identity(self, topic: str, seconds: float = ANSWER_SECONDS) -> str:
        """A topic's name, with the id that the cluster gave it where it can be asked for."""
        if not self.has_admin_calls:
            return topic
        if (found := self._describe([topic], seconds).get(topic)) is None:
            raise BrokerError(f"cannot look up topic {topic!r}: there is no such topic")
        return f"{topic} (id {found.topic_id})"

    def shapes(self, topics: Collection[str]) -> dict[str, Shape]:
        """Those of the topics that exist. None is created by asking."""
        found = self._describe(topics)
        resources = [ConfigResource(ResourceType.TOPIC, name) for name in found]
        settings: dict[str | None, dict[str, str]] = {}
        if resources:
            asked = self._admin.describe_configs(resources, request_timeout=ANSWER_SECONDS)
            for resource, answer in asked.items():
                # This takes DescribeConfigs, which no component has to have.
                with suppress(KafkaException):
                    settings[resource.name] = {k: v.value for k, v in answer.result().items()}
        return {
            name: Shape(len(it.partitions), len(it.partitions[0].replicas), settings.get(name, {}))
            for name, it in found.items()
        }

    def plan(
        self,
        topics: MonitorTopics,
        partitions: int,
        roles: Iterable[Role] = USUAL_ROLES,
        inputs: Collection[Shape] = (),
        replicas: int | None = None,
    ) -> dict[str, Shape]:
        """A monitor's topics, at least as safe as its inputs and with room for their records."""
        replicas = replicas or max([self._replicas, *(shape.replicas for shape in inputs)])
        sizes = [int(shape.settings.get(MESSAGE_BYTES, USUAL_MESSAGE_BYTES)) for shape in inputs]
        largest = max(sizes, default=USUAL_MESSAGE_BYTES)
        return plan_topics(topics, roles, partitions, replicas, largest)

    def ensure(self, topics: Mapping[str, dict[str, str]], partitions: int) -> None:
        """Make the user's topics exist. Those that do keep their partitions, as keys need."""
        wanted = {name: Shape(partitions, self._replicas, topics[name]) for name in topics}
        self._await(wanted, self._create(wanted, self.shapes(wanted)))

    def ensure_monitor(
        self,
        topics: MonitorTopics,
        partitions: int,
        roles: Iterable[Role] = USUAL_ROLES,
        inputs: Collection[str] = (),
    ) -> None:
        """Make its topics exist with enough partitions, and warn of any that could lose records."""
        wanted = self.plan(topics, partitions, roles, self.shapes(inputs).values())
        try:
            self.provide(wanted)
        except AccessError as error:
            raise AccessError(f"{error}; have an administrator run `driftsieve topics`") from error
        for name, found in self.shapes(wanted).items():
            for _, problem in unfit_settings(found, wanted[name]):
                log.warning("%s %s", name, problem)

    def ensure_networks(self, topics: MonitorTopics) -> None:
        self.ensure_monitor(topics, 1, [Role.NETWORKS])

    def provide(self, wanted: Mapping[str, Shape]) -> None:
        """Create those of our own topics that are missing, and add missing partitions."""
        found = self.shapes(wanted)
        refusals = self._create(wanted, found)
        counts = {name: wanted[name].partitions for name in found}
        if more := [NewPartitions(t, n) for t, n in counts.items() if found[t].partitions < n]:
            asked = self._admin.create_partitions(more, request_timeout=ANSWER_SECONDS)
            refusals |= _refusals(asked, "add partitions to")
        self._await(wanted, refusals)

    def require(self, rights: Iterable[Right]) -> None:
        """Fail now for a right to a topic that would be missed only at the first verdict."""
        needed = [right for right in rights if right.kind == "topic"]
        found = self._describe({right.name for right in needed})
        missing = [
            str(right)
            for right in needed
            # Not every broker tells, and none does for a topic that is still to be made.
            if (held := right.name in found and found[right.name].authorized_operations)
            and not {right.operation.upper(), "ALL"} & {operation.name for operation in held}
        ]
        if missing:
            raise AccessError(f"the broker's ACLs do not allow {', '.join(missing)}")

    def delete(self, topics: list[str], groups: list[str]) -> None:
        """Remove topics and consumer groups, as far as the broker lets us."""
        if self.has_admin_calls:
            deleted = self._admin.delete_topics(topics, request_timeout=_DELETE_SECONDS)
            left = self._admin.delete_consumer_groups(groups, request_timeout=_DELETE_SECONDS)
            wait([*deleted.values(), *left.values()])

    def _describe(self, topics: Collection[str], seconds: float = ANSWER_SECONDS) -> dict[str, Any]:
        """A request dies with the broker that it went to, so another is asked."""
        deadline = time.monotonic() + 1.5 * seconds
        while True:
            try:
                return self._describe_once(topics, seconds)
            except BrokerError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def _describe_once(self, topics: Collection[str], seconds: float) -> dict[str, Any]:
        for name in topics:
            check_name(name)
        if not (topics and self.has_admin_calls):
            return {}
        found, names = {}, TopicCollection(list(topics))
        asked = self._admin.describe_topics(
            names, include_authorized_operations=True, request_timeout=seconds
        )
        for name, answer in sorted(asked.items()):
            try:
                found[name] = answer.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise self._failure(name, error) from error
        return found

    def _failure(self, topic: str, error: KafkaException) -> BrokerError:
        raise_if_denied(error.args[0], f"see the topic {topic}")
        # A refused login reaches only the clients' callback, and the request just times out.
        self._admin.poll(0)
        self._producer.poll(0)
        return BrokerError(f"cannot look up topic {topic!r}: {reason(error)}")

    def _create(self, wanted: Mapping[str, Shape], found: Collection[str]) -> "_Refusals":
        new = [
            NewTopic(name, shape.partitions, shape.replicas, config=dict(shape.settings))
            for name, shape in wanted.items()
            if name not in found
        ]
        if not (new and self.has_admin_calls):
            return {}
        return _refusals(self._admin.create_topics(new, request_timeout=ANSWER_SECONDS), "create")

    def _await(self, wanted: Mapping[str, Shape], refusals: "_Refusals") -> None:
        """A refusal is no failure yet: another agent, or the broker itself, may make the topic."""
        for name, shape in wanted.items():
            try:
                if (found := self.partitions(name, shape.partitions)) < shape.partitions:
                    needs = f"needs {shape.partitions}; add the rest"
                    raise BrokerError(f"topic {name!r} has {found} partitions and {needs}")
            except BrokerError as error:
                if name not in refusals:
                    raise
                action, refusal = refusals[name]
                raise_if_denied(refusal, action)
                raise BrokerError(f"cannot {action}: {refusal.str()}") from error


_Refusals = dict[str, tuple[str, KafkaError]]


def _refusals(asked: Mapping[str, Any], verb: str) -> _Refusals:
    errors = {name: answer.exception() for name, answer in asked.items()}
    return {name: (f"{verb} the topic {name}", e.args[0]) for name, e in errors.items() if e}
