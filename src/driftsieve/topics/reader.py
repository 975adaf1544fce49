"""Reads stretches of a partition by offset, outside any consumer group."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from driftsieve.topics.connection import BrokerError, Connection, reason
from driftsieve.topics.names import READER_GROUP
from driftsieve.topics.patience import Patience

BY_OFFSET = {
    # The client insists on a group, though it never joins or commits.
    "group.id": READER_GROUP,
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": 10,
    "queued.max.messages.kbytes": 8192,
    "fetch.queue.backoff.ms": 10,
}

_ATTEMPT_SECONDS = 3.0
_CHUNK_RECORDS = 2000
_FIRST_LOOK_BACK = 2
_LONGEST_LOOK_BACK = 128
_UNKNOWN = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_PARTITION)


class Record(NamedTuple):
    """The fields of a Kafka record that driftsieve uses. aiokafka's records have them too."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]

    @classmethod
    def of(cls, message: Message) -> "Record":
        try:
            headers: Any = message.headers() or []
        except (UnicodeDecodeError, SystemError):
            # The protocol wants header names in UTF-8, and no client can pass on others.
            headers = []
        offset, timestamp = message.offset() or 0, message.timestamp()[1]
        return cls(offset, timestamp, message.key(), message.value(), headers)


class Reader:
    def __init__(self, connection: Connection, patience: Patience | None = None) -> None:
        self._connection, self.patience = connection, patience or Patience()
        self._consumer = Consumer(connection.config(BY_OFFSET))

    def close(self) -> None:
        self._consumer.close()

    def extent(self, topic: str, partition: int) -> range:
        """The offsets that the partition retains."""
        place = TopicPartition(topic, partition)
        for _ in self.patience.attempts(f"look at {topic} partition {partition}"):
            try:
                if ends := self._consumer.get_watermark_offsets(place, _ATTEMPT_SECONDS):
                    return range(*ends)
            except KafkaException as error:
                if self._is_refusal(error.args[0], topic, partition):
                    raise _unreadable(topic, partition, reason(error)) from error
                self._connection.check_access()
                time.sleep(0.1)
        raise AssertionError("patience ends by raising")

    def chunks(self, topic: str, partition: int, offsets: range) -> Iterator[list[Record]]:
        """The committed records that remain at these offsets, in order. One read at a time."""
        if not offsets:
            return
        self._consumer.assign([TopicPartition(topic, partition, offsets.start)])
        try:
            chunk: list[Record] = []
            for message in self._messages(topic, partition, offsets.stop):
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

    def pick(self, topic: str, partition: int, offsets: Collection[int]) -> dict[int, Record]:
        """Those of the records at `offsets` that remain, found in one pass."""
        wanted = set(offsets)
        chunks = self.chunks(topic, partition, range(min(wanted), max(wanted) + 1))
        return {each.offset: each for chunk in chunks for each in chunk if each.offset in wanted}

    def backwards(self, topic: str, partition: int) -> Iterator[Record]:
        """From the newest record to the oldest, reading ever further back."""
        unread, look_back = self.extent(topic, partition), _FIRST_LOOK_BACK
        while unread:
            records = self.read(topic, partition, unread[-look_back:])
            unread, look_back = unread[:-look_back], 4 * look_back
            if len(records) > _LONGEST_LOOK_BACK // 4:
                look_back = _LONGEST_LOOK_BACK  # Only stretches that compaction emptied are longer.
            yield from reversed(records)

    def _messages(self, topic: str, partition: int, stop: int) -> Iterator[Message]:
        while True:
            message = self._consumer.poll(0)
            if message is None:
                attempts = self.patience.attempts(f"read {topic} partition {partition}")
                message = next(m for _ in attempts if (m := self._consumer.poll(0.2)) is not None)
            if (error := message.error()) is None:
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                # A new leader shows too short a partition until its followers have caught up.
                end = message.offset() or 0
                if end >= stop or end >= self.extent(topic, partition).stop:
                    return
            elif self._is_refusal(error, topic, partition):
                raise _unreadable(topic, partition, error.str())

    def _is_refusal(self, error: KafkaError, topic: str, partition: int) -> bool:
        """The client also calls a partition unknown while it has no leader, so this asks."""
        if error.code() in _UNKNOWN:
            with suppress(KafkaException):
                found = self._consumer.list_topics(topic, _ATTEMPT_SECONDS).topics[topic]
                if found.error is None:
                    return partition not in found.partitions
                error = found.error
                if error.code() in _UNKNOWN:
                    return True
        return bool(error.fatal()) or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED


def at_hand(consumer: Consumer, most: int, seconds: float) -> list[Message]:
    """Waits only for a first message, where `consume` would wait for all of them."""
    messages = consumer.consume(most, 0)
    if not messages and (message := consumer.poll(seconds)) is not None:
        return [message]
    return messages


def _unreadable(topic: str, partition: int, cause: str) -> BrokerError:
    return BrokerError(f"cannot read {topic} partition {partition}: {cause}")
