"""Reads many partitions side by side, outside any consumer group."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from driftsieve.topics.connection import BrokerError, Connection, raise_if_denied
from driftsieve.topics.names import Place
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import BY_OFFSET, at_hand

Stretches = dict[Place, range]

_ATTEMPT_SECONDS = 3.0
_CHUNK_RECORDS = 10_000
_FETCH = {"max.partition.fetch.bytes": 2**18, "fetch.max.bytes": 2**21}
"""Small, since the client unpacks a whole fetch at once."""


class Sweeper:
    """One sweep at a time. Within a partition, records come in order."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._patience = connection, Patience()
        self._consumer = Consumer(connection.config(BY_OFFSET | _FETCH))
        self._stops: dict[Place, int] = {}
        self.on_progress: Callable[[int, float], None] = lambda records, share: None
        """Hears how many records the present sweep has read, and their share of its offsets."""

    def close(self) -> None:
        self._consumer.close()

    def extents(self, places: Iterable[Place]) -> Stretches:
        """The offsets that each partition retains. An open transaction lies beyond them."""
        starts = self.look_up(places, OFFSET_BEGINNING)
        ends = self.ends(starts)
        return {place: range(start, ends[place]) for place, start in starts.items()}

    def ends(self, places: Iterable[Place]) -> dict[Place, int]:
        return self.look_up(places, OFFSET_END)

    def look_up(self, places: Iterable[Place], when: int) -> dict[Place, int]:
        """The first offset stamped at these milliseconds or later, or -1 if there is none."""
        if not (asked := [TopicPartition(*place, when) for place in places]):
            return {}
        topics = " and ".join(sorted({each.topic for each in asked}))
        for _ in self._patience.attempts(f"look at {topics}"):
            try:
                found = self._consumer.offsets_for_times(asked, _ATTEMPT_SECONDS)
                errors = [each.error for each in found if each.error]
            except KafkaException as error:
                errors = [error.args[0]]
            if not errors:
                return {(each.topic, each.partition): each.offset for each in found}
            _raise_if_final(errors[0], topics)
            # The client says the same of a deleted topic as of one that has no leader just now.
            with suppress(KafkaException):
                known = self._consumer.list_topics(timeout=_ATTEMPT_SECONDS).topics
                for topic in {each.topic for each in asked} - known.keys():
                    raise BrokerError(f"cannot read {topic}: it is gone, or the ACLs now hide it")
            self._connection.check_access()
            time.sleep(0.1)
        raise AssertionError("patience ends by raising")

    def sweep(self, stretches: Mapping[Place, range]) -> Iterator[dict[Place, list[Message]]]:
        """The committed records that remain at these offsets, some thousands at a time."""
        stops = self._stops = {place: each.stop for place, each in stretches.items() if each}
        if not stops:
            return
        self._consumer.assign([TopicPartition(*place, stretches[place].start) for place in stops])
        count, most = 0, sum(map(len, stretches.values()))
        try:
            while stops:
                chunk: dict[Place, list[Message]] = {}
                for place, messages in by_place(self._next_messages()).items():
                    if (stop := stops.get(place)) is None:
                        continue
                    records = [each for each in messages if each.error() is None]
                    # The note of a partition's end has the offset after its last record.
                    if _offset(messages[-1]) + (messages[-1].error() is None) >= stop:
                        records = [each for each in records if _offset(each) < stop]
                        self.finish(place)
                    if records:
                        chunk[place] = records
                count += sum(map(len, chunk.values()))
                self.on_progress(count, count / most)
                yield chunk
        finally:
            if self._stops is stops:
                self._stops = {}
                self._consumer.unassign()

    def messages(self, stretches: Mapping[Place, range]) -> Iterator[Message]:
        for chunk in self.sweep(stretches):
            for messages in chunk.values():
                yield from messages

    def finish(self, place: Place) -> None:
        """Read no more of this partition in the present sweep."""
        if self._stops.pop(place, None) is not None and self._stops:
            self._consumer.incremental_unassign([TopicPartition(*place)])

    def _next_messages(self) -> list[Message]:
        attempts = self._patience.attempts("read {} partition {}".format(*next(iter(self._stops))))
        return next(found for _ in attempts if (found := _consume(self._consumer, 0.2)))


class Tail:
    """Follows partitions for as long as it is asked, through any outage."""

    def __init__(self, connection: Connection) -> None:
        settings = {"enable.partition.eof": False, "fetch.wait.max.ms": 100}
        self._consumer = Consumer(connection.config(BY_OFFSET | _FETCH | settings))
        self.reached: dict[Place, int] = {}
        """The offset after the last record that was handed out."""

    def close(self) -> None:
        self._consumer.close()

    def add(self, offsets: Mapping[Place, int]) -> None:
        """Those that it follows already stay where they are."""
        if new := {place: at for place, at in offsets.items() if place not in self.reached}:
            self._consumer.incremental_assign([TopicPartition(*p, at) for p, at in new.items()])
            self.reached |= new

    def poll(self, seconds: float) -> dict[Place, list[Message]]:
        chunk = by_place(_consume(self._consumer, seconds, may_vanish=True))
        self.reached |= {place: _offset(messages[-1]) + 1 for place, messages in chunk.items()}
        return chunk


def by_place(messages: Iterable[Message]) -> dict[Place, list[Message]]:
    chunk: dict[Place, list[Message]] = defaultdict(list)
    for message in messages:
        chunk[message.topic(), message.partition()].append(message)  # type: ignore[index]
    return chunk


def _offset(message: Message) -> int:
    return message.offset() or 0


def _consume(consumer: Consumer, seconds: float, may_vanish: bool = False) -> list[Message]:
    """Records, and notes of a partition's end."""
    kept = []
    for message in at_hand(consumer, _CHUNK_RECORDS, seconds):
        if (error := message.error()) is None or error.code() == KafkaError._PARTITION_EOF:
            kept.append(message)
        elif not (may_vanish and error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART):
            _raise_if_final(error, message.topic() or "a topic")
    return kept


def _raise_if_final(error: KafkaError, topics: str) -> None:
    # The client asks after its group, which it never joins and does not need.
    if error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
        raise_if_denied(error, f"read {topics}")
    if error.fatal() or error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
        raise BrokerError(f"cannot read {topics}: {error.str()}")
