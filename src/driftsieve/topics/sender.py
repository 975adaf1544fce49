"""A producer that keeps order and never loses a failure."""

from collections.abc import Callable
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from driftsieve.topics.connection import BrokerError, Connection, reason

LARGEST_VALUE = 900_000
"""Leaves room for keys and headers under a broker's default limit of about 1 MB."""

Headers = list[tuple[str, str | bytes | None]]

_SETTINGS = {
    "enable.idempotence": True,
    "compression.type": "lz4",
    "linger.ms": 20,
    "delivery.timeout.ms": 60_000,
    "queue.buffering.max.kbytes": 65_536,
}


class Sender:
    def __init__(self, connection: Connection) -> None:
        failures: list[str] = []

        def note_failure(error: KafkaError, message: Message) -> None:
            failures.append(f"{message.topic()} partition {message.partition()}: {error.str()}")

        # A callback for every success would cost more than the sending itself.
        reports = {"delivery.report.only.error": True, "on_delivery": note_failure}
        self._connection, self._failures = connection, failures
        self._producer = Producer(connection.config(_SETTINGS | reports))
        self._tracked: Producer | None = None

    def send(
        self,
        topic: str,
        partition: int,
        value: bytes | None,
        key: bytes | None = None,
        headers: Headers | None = None,
    ) -> None:
        """Queue a record, waiting while the queue is full."""
        while True:
            try:
                return self._producer.produce(topic, value, key, partition, headers=headers)
            except BufferError:
                self.check(timeout=0.05)
            except KafkaException as error:
                raise BrokerError(f"cannot write to {topic}: {reason(error)}") from error

    def send_and_wait(self, topic: str, partition: int, values: list[bytes]) -> list[int]:
        """Deliver records at once, and return their offsets."""
        if self._tracked is None:
            self._tracked = Producer(self._connection.config(_SETTINGS))
        reports: list[tuple[Any, Message]] = []
        report: Callable[..., None] = lambda *result: reports.append(result)  # noqa: E731
        for value in values:
            self._tracked.produce(topic, value, partition=partition, on_delivery=report)
        self._tracked.flush()
        for error, _ in reports:
            if error is not None:
                raise BrokerError(f"cannot write to {topic} partition {partition}: {error.str()}")
        return [message.offset() or 0 for _, message in reports]

    def check(self, timeout: float = 0.0) -> None:
        """Raise if any record so far could not be delivered."""
        self._producer.poll(timeout)
        if self._failures:
            raise BrokerError(f"cannot write to {self._failures[0]}")

    def flush(self) -> None:
        """Return only when the broker has every record."""
        while self._producer.flush(0.2):
            self.check()
        self.check()
