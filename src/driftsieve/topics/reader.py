"""Reads stretches of a partition by offset, outside any consumer group."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from driftsieve.topics.connection import ANSWER_SECONDS, BrokerError, Connection, reason

_PATIENCE_SECONDS = 60.0
_CHUNK_RECORDS = 2000


class Record(NamedTuple):
    """The fields of a Kafka record that driftsieve uses. aiokafka's records have them too."""

    offset: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]

    @classmethod
    def of(cls, message: Message) -> "Record":
        headers = list(message.headers() or ())
        return cls(message.offset() or 0, message.key(), message.value(), headers)  # type: ignore[arg-type]


class Reader:
    def __init__(self, connection: Connection) -> None:
        settings = {
            # The client insists on a group, though it never joins or commits.
            "group.id": "driftsieve.readers",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 10,
            "queued.max.messages.kbytes": 8192,
            "fetch.queue.backoff.ms": 10,
        }
        self._consumer = Consumer(connection.config(settings))

    def close(self) -> None:
        self._consumer.close()

    def extent(self, topic: str, partition: int) -> range:
        """The offsets that the partition retains."""
        place = TopicPartition(topic, partition)
        try:
            return range(*self._consumer.get_watermark_offsets(place, ANSWER_SECONDS))
        except KafkaException as error:
            raise _unreadable(topic, partition, reason(error)) from error

    def chunks(self, topic: str, partition: int, offsets: range) -> Iterator[list[Record]]:
        """The committed records that remain at these offsets, in order. One read at a time."""
        if not offsets:
            return
        self._consumer.assign([TopicPartition(topic, partition, offsets.start)])
        try:
            chunk: list[Record] = []
            for message in self._messages(topic, partition):
                record = Record.of(message)
                if record.offset in offsets:
                    chunk.append(record)
                if record.offset >= offsets[-1]:
                    break
                if len(chunk) == _CHUNK_RECORDS:
                    yield chunk
                    chunk = []
            if chunk:
                yield chunk
        finally:
            self._consumer.unassign()

    def read(self, topic: str, partition: int, offsets: range) -> list[Record]:
        return [record for chunk in self.chunks(topic, partition, offsets) for record in chunk]

    def _messages(self, topic: str, partition: int) -> Iterator[Message]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            if (message := self._consumer.poll(0.2)) is None:
                continue
            if (error := message.error()) is None:
                yield message
                deadline = time.monotonic() + _PATIENCE_SECONDS
            elif error.code() == KafkaError._PARTITION_EOF:
                return
            else:
                raise _unreadable(topic, partition, error.str())
        raise _unreadable(topic, partition, f"no answer in {_PATIENCE_SECONDS:.0f} seconds")


def _unreadable(topic: str, partition: int, cause: str) -> BrokerError:
    return BrokerError(f"cannot read {topic} partition {partition}: {cause}")
