"""Follows many partitions at once, each at the pace at which it is asked for."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from driftsieve.errors import InputError
from driftsieve.topics.connection import BrokerError, Connection, raise_if_denied
from driftsieve.topics.names import Place
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import BY_OFFSET, Record, at_hand

_LOOK_SECONDS = 1.0
_CHUNK_RECORDS = 1000
_BUFFER_BYTES = 32 * 2**20
_LEAST_LANE_BYTES = 2**18
_RECORD_OVERHEAD = 250
_SETTINGS = {
    "auto.offset.reset": "error",
    "fetch.wait.max.ms": 100,
    # Pausing a partition throws away what was fetched ahead for it.
    "max.partition.fetch.bytes": _LEAST_LANE_BYTES // 2,
    "fetch.max.bytes": 2**22,
}


@dataclass(slots=True)
class _Lane:
    given: int
    """Everything before this offset has been handed out."""
    received: int
    records: deque[Record] = field(default_factory=deque)
    size: int = 0
    is_paused: bool = False


class Lanes:
    """Outside any consumer group. `note_lost` hears of offsets that were deleted unread."""

    def __init__(
        self,
        connection: Connection,
        patience: Patience,
        note_lost: Callable[[str, int, range], None],
    ) -> None:
        self._consumer = Consumer(connection.config(BY_OFFSET | _SETTINGS))
        # On the consumer's connections, a question would wait behind a fetch.
        self._asker = Consumer(connection.config(BY_OFFSET))
        self._patience, self._note_lost = patience, note_lost
        self._lanes: dict[Place, _Lane] = {}

    def close(self) -> None:
        self._consumer.close()
        self._asker.close()

    def starts(self, places: Iterable[Place]) -> dict[Place, int] | None:
        """None while the broker cannot say."""
        return self._look_up(places, OFFSET_BEGINNING)

    def ends(self, places: Iterable[Place]) -> dict[Place, int] | None:
        """Likewise. An open transaction lies beyond the end."""
        return self._look_up(places, OFFSET_END)

    def prepare(self, offsets: Mapping[Place, int]) -> None:
        """Begin to read those that are new, together. One by one, each waits for a fetch."""
        if new := {place: at for place, at in offsets.items() if place not in self._lanes}:
            self._consumer.incremental_assign([TopicPartition(*p, at) for p, at in new.items()])
            self._lanes |= {place: _Lane(at, at) for place, at in new.items()}

    def fetch(self, place: Place, offsets: range) -> tuple[list[Record], int]:
        """Some of the first committed records at these offsets, and the offset to go on from."""
        lane = self._lanes.get(place)
        if lane is None or offsets.start < lane.given:
            lane = self._seek(place, offsets.start)
        if not lane.records and lane.received < offsets.stop:
            self._wait_for(place, offsets.stop)
            lane = self._lanes[place]
        records, found = lane.records, []
        for _ in range(min(len(records), _CHUNK_RECORDS)):
            if records[0].offset >= offsets.stop:
                break
            found.append(records.popleft())
        lane.size -= sum(len(record.value or b"") + _RECORD_OVERHEAD for record in found)
        if lane.is_paused and lane.size < self._lane_bytes / 2:
            lane.is_paused = False
            self._consumer.resume([TopicPartition(*place)])
        reached = records[0].offset if records else lane.received
        lane.given = max(min(reached, offsets.stop), offsets.start)
        return [record for record in found if record.offset >= offsets.start], lane.given

    @property
    def _lane_bytes(self) -> int:
        return max(_BUFFER_BYTES // len(self._lanes), _LEAST_LANE_BYTES)

    def _look_up(self, places: Iterable[Place], which: int) -> dict[Place, int] | None:
        if not (asked := [TopicPartition(*place, which) for place in places]):
            return {}
        try:
            found = self._asker.offsets_for_times(asked, _LOOK_SECONDS)
        except KafkaException as error:
            topics = " and ".join(sorted({each.topic for each in asked}))
            raise_if_denied(error.args[0], f"read {topics}")
            return None
        if any(each.error or each.offset < 0 for each in found):
            return None
        return {(each.topic, each.partition): each.offset for each in found}

    def _seek(self, place: Place, offset: int) -> _Lane:
        if lane := self._lanes.pop(place, None):
            if lane.is_paused:
                self._consumer.resume([TopicPartition(*place)])
            self._consumer.incremental_unassign([TopicPartition(*place)])
        self.prepare({place: offset})
        return self._lanes[place]

    def _wait_for(self, place: Place, stop: int) -> None:
        for _ in self._patience.attempts("read {} partition {}".format(*place)):
            self._receive(at_hand(self._consumer, _CHUNK_RECORDS, 0.2))
            if (lane := self._lanes[place]).records or lane.received >= stop:
                return

    def _receive(self, messages: list[Message]) -> None:
        lanes = self._lanes
        for message in messages:
            place = message.topic() or "", message.partition() or 0
            if (error := message.error()) is None:
                lane, record = lanes[place], Record.of(message)
                # Resuming a partition may repeat what the client had fetched ahead.
                if record.offset >= lane.received:
                    lane.records.append(record)
                    lane.received = record.offset + 1
                    lane.size += len(record.value or b"") + _RECORD_OVERHEAD
            elif error.code() == KafkaError._PARTITION_EOF:
                lanes[place].received = max(lanes[place].received, message.offset() or 0)
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                self._skip_deleted(place)
            else:
                raise_if_denied(error, f"read {place[0]}")
                if error.fatal() or error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise BrokerError(f"cannot read {place[0]}: {error.str()}")
        most = self._lane_bytes
        for place, lane in lanes.items():
            if lane.size > most and not lane.is_paused:
                lane.is_paused = True
                self._consumer.pause([TopicPartition(*place)])

    def _skip_deleted(self, place: Place) -> None:
        attempts = self._patience.attempts("look at {} partition {}".format(*place))
        start = next(found for _ in attempts if (found := self.starts([place])))[place]
        old = self._lanes[place]
        if start <= old.received:
            raise InputError("{} partition {} has lost its newest records".format(*place))
        self._note_lost(*place, range(old.received, start))
        new = self._seek(place, start)
        new.given, new.records, new.size = old.given, old.records, old.size
