"""Starts the broker and the three components, and follows their topics as any consumer could."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from confluent_kafka import KafkaException, Message

from driftsieve.agents.settings import AgentSettings
from driftsieve.demo import script
from driftsieve.demo.processes import Components, components
from driftsieve.errors import DriftsieveError
from driftsieve.monitor.events import Event
from driftsieve.operating.deployment import Deployment
from driftsieve.operating.feed import Feed
from driftsieve.operating.messages import EventReader, decoded
from driftsieve.reports.outputs import Audience
from driftsieve.topics.connection import BrokerError, Connection, reason
from driftsieve.topics.creation import Cluster
from driftsieve.topics.embedded import embedded_broker
from driftsieve.topics.messages import EpsilonMessage, TimelineMessage
from driftsieve.topics.names import MonitorTopics, Place, Role
from driftsieve.topics.sweeps import Tail

_ROWS_A_SECOND = 3000
_PATIENCE_SECONDS = 180.0
_FOLLOWED = (Role.EVENTS, Role.TIMELINE, Role.EPSILON, Role.QUARANTINE)


def run_demo(connection: Connection | None, seed: int, audience: Audience) -> None:
    with _naming_broker_errors(), ExitStack() as stack:
        if connection is None:
            connection, name = stack.enter_context(embedded_broker()), "demo"
        else:
            # A name of its own keeps the demo away from every topic that is already there.
            name = f"demo-{secrets.token_hex(4)}"
        cluster, topics = Cluster(connection), MonitorTopics(name)
        workers = f"{topics.group}.verifiers"
        stack.callback(cluster.delete, [name, *(topics[r] for r in Role)], [topics.group, workers])
        cluster.ensure({name: {}}, partitions=1)
        cluster.ensure_monitor(topics, cluster.partitions(name))
        audience.terminal.say(
            f"Broker at {connection.bootstrap}; starting an agent and a verifier."
        )

        follower = stack.enter_context(closing(_Follower(connection, topics, workers, audience)))
        running = stack.enter_context(components(connection))
        served = (f"--topic={name}", "--metrics-port=0")
        running.start("agent", *served, "--label=label", "--checkpoint-seconds=0.5")
        running.start("verifier", *served, f"--group={workers}")
        follower.until(running, lambda: running.has_said("agent", "watching"))

        audience.terminal.say(f"Replaying {script.ROWS:,} records with one drift and two attacks.")
        stream = script.replay_arguments(seed)
        running.start("replay", f"--topic={name}", f"--rate={_ROWS_A_SECOND}", *stream)
        follower.until(running, follower.has_seen_everything)
        # Alarms on epsilon* come whenever the worker is done, and the file must not depend on that.
        audience.write(sorted(follower.told, key=lambda e: (e.position, "epsilon" in e.evidence)))


@contextmanager
def _naming_broker_errors() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise BrokerError(f"the demo lost its broker: {reason(error)}") from error


class _Follower:
    def __init__(
        self, connection: Connection, topics: MonitorTopics, workers: str, audience: Audience
    ) -> None:
        self._topics, self._workers, self._audience = topics, workers, audience
        self._deployment, self._tail = Deployment(AgentSettings(kafka=connection)), Tail(connection)
        self._tail.add({(topics[role], 0): 0 for role in _FOLLOWED})
        self._events, self._feed = EventReader(), Feed(audience.report)
        self.told: list[Event] = []

    def close(self) -> None:
        self._tail.close()
        self._deployment.close()

    def until(self, running: Components, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done():
            running.check()
            if time.monotonic() > deadline:
                raise DriftsieveError(f"the demo did not finish in {_PATIENCE_SECONDS:.0f} seconds")
            for (topic, _), messages in self._tail.poll(0.1).items():
                self._take(topic, messages)

    def has_seen_everything(self) -> bool:
        """Each stage has committed all of its input, in the order of the data flow."""
        topics, reached = self._topics, self._tail.reached
        stages = (
            (topics.group, (topics.monitor, 0)),
            (self._workers, (topics[Role.MISCLASSIFIED], 0)),
            (topics.group, (topics[Role.EPSILON], 0)),
        )
        return (
            self._audience.report.rows == script.ROWS
            and all(self._has_finished(group, place) for group, place in stages)
            and self._deployment.sweeper.ends(reached) == reached
        )

    def _take(self, topic: str, messages: list[Message]) -> None:
        report, topics = self._audience.report, self._topics
        if topic == topics[Role.EVENTS]:
            self._audience.show(events := [event for event, _ in self._events.new(messages)])
            self.told += events
        elif topic == topics[Role.EPSILON]:
            self._feed.add_epsilon(answer for answer, _ in decoded(messages, EpsilonMessage))
        elif topic == topics[Role.QUARANTINE]:
            self._feed.add_quarantined(messages)
        else:
            for message, _ in decoded(messages, TimelineMessage):
                self._feed.add_readings(message.readings)
            self._audience.terminal.advance(report.rows, report.rows / script.ROWS, "Watching")

    def _has_finished(self, group: str, place: Place) -> bool:
        mark = self._deployment.commits(group, [place]).get(place)
        return (mark.offset if mark else 0) >= self._deployment.sweeper.ends([place])[place]
