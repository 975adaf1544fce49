"""Starts the broker and the three components, and follows their topics as any consumer could."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from driftsieve.demo import script
from driftsieve.demo.processes import Components, components
from driftsieve.errors import DriftsieveError
from driftsieve.monitor.events import Event
from driftsieve.reports.outputs import Audience
from driftsieve.topics.connection import ANSWER_SECONDS, BrokerError, Connection, reason
from driftsieve.topics.creation import Cluster
from driftsieve.topics.embedded import embedded_broker
from driftsieve.topics.messages import EpsilonMessage, TimelineMessage, decode
from driftsieve.topics.names import MonitorTopics, Role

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
        def consumer(group: str) -> Consumer:
            return Consumer(connection.config({"group.id": group, "enable.auto.commit": False}))

        self._topics, self._audience = topics, audience
        # Neither joins its group: they only read its committed offsets.
        self._agents, self._workers = consumer(topics.group), consumer(workers)
        self._agents.assign([TopicPartition(topics[r], 0, OFFSET_BEGINNING) for r in _FOLLOWED])
        self._reached = dict.fromkeys((topics[role] for role in _FOLLOWED), 0)

    def close(self) -> None:
        self._agents.close()
        self._workers.close()

    def until(self, running: Components, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done():
            running.check()
            if time.monotonic() > deadline:
                raise DriftsieveError(f"the demo did not finish in {_PATIENCE_SECONDS:.0f} seconds")
            for message in self._agents.consume(1000, timeout=0.1):
                if not message.error():
                    self._reached[str(message.topic())] = (message.offset() or 0) + 1
                    self._take(str(message.topic()), message.value() or b"")

    def has_seen_everything(self) -> bool:
        """Each stage has committed all of its input, in the order of the data flow."""
        topics = self._topics
        stages = (
            (self._agents, topics.monitor),
            (self._workers, topics[Role.MISCLASSIFIED]),
            (self._agents, topics[Role.EPSILON]),
        )
        return (
            self._audience.report.rows == script.ROWS
            and all(self._committed(group, topic) >= self._end(topic) for group, topic in stages)
            and all(reached >= self._end(topic) for topic, reached in self._reached.items())
        )

    def _take(self, topic: str, value: bytes) -> None:
        report, topics = self._audience.report, self._topics
        if topic == topics[Role.EVENTS]:
            self._audience.tell([msgspec.json.decode(value, type=Event)])
        elif topic == topics[Role.EPSILON]:
            measured = decode(value, EpsilonMessage)
            report.timeline.add_epsilon(measured.positions, measured.epsilon)
        elif topic == topics[Role.QUARANTINE]:
            report.quarantined += 1
        else:
            readings = decode(value, TimelineMessage).readings
            report.timeline.add_readings(readings)
            report.rows = readings[-1].position + 1
            self._audience.terminal.advance(report.rows, report.rows / script.ROWS, "Watching")

    def _committed(self, group: Consumer, topic: str) -> int:
        return max(group.committed([TopicPartition(topic, 0)], ANSWER_SECONDS)[0].offset, 0)

    def _end(self, topic: str) -> int:
        return self._workers.get_watermark_offsets(TopicPartition(topic, 0), ANSWER_SECONDS)[1]
