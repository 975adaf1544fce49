"""A worker's membership of its group, and the requests that it has fetched but not answered.

Why answers reach the detectors in stream order, whoever writes them: each owner of a partition
starts at the committed offset, answers every request from there in order, and commits only what
the broker has. So any answer follows answers to all earlier requests. A worker that was killed,
paused or replaced only adds repeats, which the agent drops by position.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import Consumer, KafkaException, TopicPartition

from driftsieve.errors import InputError
from driftsieve.logs import about
from driftsieve.topics.connection import BrokerError, Connection, raise_if_denied
from driftsieve.topics.messages import RowsMessage, decode_rows
from driftsieve.topics.names import MonitorTopics, Place
from driftsieve.topics.reader import Reader, Record

CONSUMER_SETTINGS = {
    "enable.auto.commit": False,
    "auto.offset.reset": "earliest",
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
    # The default would give partition 0 of every monitor to the same worker.
    "partition.assignment.strategy": "roundrobin",
    # This is how soon the topic of a new monitor is found.
    "topic.metadata.refresh.interval.ms": 5000,
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 16_384,
}

_QUEUED_BYTES = 16 << 20
_FETCH_SECONDS = 1.0
_ANSWER_SECONDS = 2.0

log = logging.getLogger(__name__)


def about_place(place: Place) -> AbstractContextManager[None]:
    """Name a partition of `misclassified` in the lines that are logged inside."""
    return about(monitor=MonitorTopics.owning(place[0]).monitor, partition=place[1])


@dataclass
class Request:
    place: Place
    offset: int
    message: RowsMessage | None
    """None for a record that is no request. It is passed over in its turn."""
    size: int
    written: float
    """In seconds since 1970."""

    @classmethod
    def of(cls, place: Place, record: Record) -> "Request":
        try:
            message = decode_rows(record.value)
        except InputError as fault:
            message = None
            with about_place(place):
                log.warning("skipped %s partition %d offset %d: %s", *place, record.offset, fault)
        written = min(record.timestamp / 1000, time.time())
        return cls(place, record.offset, message, len(record.value or b""), written)

    @property
    def rows(self) -> int:
        return len(self.message.positions) if self.message else 0

    @property
    def times(self) -> tuple[float, float]:
        """Those of its first and last row in the watched topic, in seconds."""
        if self.message and self.message.times:
            return self.message.times[0] / 1000, self.message.times[1] / 1000
        return self.written, self.written


@dataclass
class _Queue:
    requests: deque[Request] = field(default_factory=deque)
    rows: int = 0
    size: int = 0
    is_paused: bool = False


class Inbox:
    """Holds about two batches of each partition, so it can be polled while none is taken."""

    def __init__(
        self, connection: Connection, group: str, pattern: str, reader: Reader, batch_rows: int
    ) -> None:
        self._reader, self._batch_rows = reader, batch_rows
        self._group = f"in the group {group}"
        self._queues: dict[Place, _Queue] = {}
        self._consumer = Consumer(connection.config(CONSUMER_SETTINGS | {"group.id": group}))
        self._consumer.subscribe([pattern], on_assign=self._on_assign, on_revoke=self._on_revoke)

    def close(self) -> None:
        self._consumer.close()

    def fetch(self, seconds: float) -> None:
        """Queue what is waiting, after up to `seconds` for the first. This keeps it a member."""
        stop_by = time.monotonic() + _FETCH_SECONDS
        while time.monotonic() < stop_by and (message := self._consumer.poll(seconds)) is not None:
            seconds, place = 0, (str(message.topic()), message.partition() or 0)
            if error := message.error():
                raise_if_denied(error, f"read {message.topic() or self._group}")
                if error.fatal():
                    raise BrokerError(f"the Kafka consumer failed: {error.str()}")
                log.debug("%s", error.str())
            else:
                request = Request.of(place, Record.of(message))
                self._queues[place].requests.append(request)
                self._count(request, 1)

    def is_answered(self) -> bool:
        """Whether a broker answers now. An idle consumer notices no outage by itself."""
        topic = next((topic for topic, _ in self._queues), None)  # All topics can be many.
        try:
            self._consumer.list_topics(topic, _ANSWER_SECONDS)
        except KafkaException:
            return False
        return True

    def take(self, fits: Callable[[Request], bool]) -> list[Request]:
        """The oldest requests, from each partition in turn, up to its first that does not fit."""
        taken, turns = [], deque(self._queues.values())
        while turns:
            queue = turns.popleft()
            if queue.requests and fits(queue.requests[0]):
                taken.append(queue.requests.popleft())
                self._count(taken[-1], -1)
                turns.append(queue)
        for request in taken:  # Those that had no turn go first next time.
            self._queues[request.place] = self._queues.pop(request.place)
        return taken

    def commit(self, answered: Sequence[Request]) -> None:
        """Call it only once the broker has their answers."""
        stops = {each.place: each.offset + 1 for each in answered if each.place in self._queues}
        if stops:
            # A commit fails in a rebalance. The next owner then repeats the same values.
            with suppress(KafkaException):
                offsets = [TopicPartition(*place, stop) for place, stop in stops.items()]
                self._consumer.commit(offsets=offsets, asynchronous=True)

    def backlog(self) -> dict[Place, int]:
        """The rows that wait in each partition, if those unfetched are like those queued."""
        rows = dict.fromkeys(self._queues, 0)
        for place, queue in self._queues.items():
            if requests := queue.requests:
                waiting = max(self._stop(place) - requests[0].offset, len(requests))
                rows[place] = queue.rows * waiting // len(requests)
        return rows

    def span(self, place: Place) -> float:
        """The seconds between the records of the oldest and the newest row that waits."""
        requests, stop = self._queues[place].requests, self._stop(place)
        newest = requests[-1]
        if stop > newest.offset + 1:
            for record in self._reader.read(*place, range(stop - 1, stop)):
                newest = Request.of(place, record)
        return newest.times[1] - requests[0].times[0]

    def _stop(self, place: Place) -> int:
        try:
            return self._reader.extent(*place).stop
        except BrokerError:
            return 0  # The monitor was deleted, and its partitions are about to be revoked.

    def _count(self, request: Request, sign: int) -> None:
        queue = self._queues[request.place]
        queue.rows += sign * request.rows
        queue.size += sign * request.size
        batches = max(queue.rows / self._batch_rows, 2 * queue.size / _QUEUED_BYTES)
        self._pause(request.place, batches >= (1 if queue.is_paused else 2))

    def _pause(self, place: Place, is_paused: bool) -> None:
        if is_paused != self._queues[place].is_paused:
            self._queues[place].is_paused = is_paused
            change = self._consumer.pause if is_paused else self._consumer.resume
            change([TopicPartition(*place)])

    def _on_assign(self, _: Any, partitions: list[TopicPartition]) -> None:
        self._queues = {(each.topic, each.partition): _Queue() for each in partitions}
        log.info("serving %s", [f"{topic}:{partition}" for topic, partition in self._queues])

    def _on_revoke(self, *_: Any) -> None:
        """Whoever comes next starts at the committed offset, even if it is this worker."""
        for place in self._queues:
            self._pause(place, False)
        self._queues = {}
