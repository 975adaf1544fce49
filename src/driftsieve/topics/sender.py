"""A producer that keeps order and never loses a failure."""

from functools import cached_property

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from driftsieve.topics.connection import BrokerError, Connection, reason
from driftsieve.topics.patience import Patience

LARGEST_VALUE = 900_000
"""Leaves room for keys and headers under a broker's default limit of about 1 MB."""

Headers = list[tuple[str, str | bytes | None]]

_SETTINGS = {
    "enable.idempotence": True,
    "compression.type": "lz4",
    "linger.ms": 20,
    # No record times out by itself: `Patience` decides when to give up.
    "delivery.timeout.ms": 0,
    "queue.buffering.max.kbytes": 65_536,
}


class Sender:
    def __init__(
        self,
        connection: Connection,
        patience: Patience | None = None,
        settings: dict[str, object] | None = None,
    ) -> None:
        failures: list[str] = []

        def note_failure(error: KafkaError | None, message: Message) -> None:
            if error is not None:
                failures.append(f"{message.topic()} partition {message.partition()}: {error.str()}")

        self.connection, self.patience = connection, patience or Patience()
        self._failures, self._note_failure = failures, note_failure
        # A callback for every success would cost more than the sending itself.
        reports = {"delivery.report.only.error": True, "on_delivery": note_failure}
        self._producer = Producer(connection.config(_SETTINGS | reports | (settings or {})))

    def send(
        self,
        topic: str,
        partition: int,
        value: bytes | None,
        key: bytes | None = None,
        headers: Headers | None = None,
    ) -> None:
        """Queue a record, first waiting for the queue to drain if it is full."""
        try:
            self._producer.produce(topic, value, key, partition, headers=headers)
        except BufferError:
            self.flush()
            self.send(topic, partition, value, key, headers)
        except KafkaException as error:
            raise BrokerError(f"cannot write to {topic}: {reason(error)}") from error

    def send_and_wait(self, topic: str, partition: int, values: list[bytes]) -> list[int]:
        """Deliver records at once, and return their offsets."""
        offsets = []

        def note(error: KafkaError | None, message: Message) -> None:
            self._note_failure(error, message)
            offsets.append(message.offset() or 0)

        for value in values:
            self._reporting_producer.produce(topic, value, partition=partition, on_delivery=note)
        self._drain(self._reporting_producer)
        return offsets

    def check(self) -> None:
        """Raise if any record so far could not be delivered."""
        self._producer.poll(0)
        if self._failures:
            raise BrokerError(f"cannot write to {self._failures[0]}")

    def flush(self) -> None:
        """Return only when the broker has every record."""
        self._drain(self._producer)

    def discard(self) -> None:
        """Drop the records that are still queued."""
        self._producer.purge()

    @cached_property
    def _reporting_producer(self) -> Producer:
        return Producer(self.connection.config(_SETTINGS))

    def _drain(self, producer: Producer) -> None:
        for _ in self.patience.attempts("deliver records"):
            undelivered = producer.flush(0.2)
            self.check()
            if not undelivered:
                return
