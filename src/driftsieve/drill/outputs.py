"""Follows a running monitor as any consumer could: by its topics and its committed offsets."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np
from confluent_kafka import Consumer, KafkaException, TopicPartition

from driftsieve.agents.settings import Watch
from driftsieve.agents.tasks import messages_in
from driftsieve.drill.traffic import mark_of
from driftsieve.evaluation.drill.observation import Observation
from driftsieve.monitor.events import Event
from driftsieve.monitor.output import Reading
from driftsieve.topics.arrow_records import parse_arrow
from driftsieve.topics.connection import Connection, raise_if_denied
from driftsieve.topics.messages import TimelineMessage
from driftsieve.topics.names import ID_HEADER, Role
from driftsieve.topics.reader import Reader, Record

_ROUTES = (Role.CLEAN, Role.QUARANTINE)
_ATTEMPT_SECONDS = 3.0


class Routed(NamedTuple):
    position: int
    rows: int
    is_held: bool
    mark: bytes | None


@dataclass
class Written:
    """What a monitor wrote for one partition, at its own positions. Repeats are dropped."""

    has_routes: bool
    events: dict[str, Event] = field(default_factory=dict)
    readings: dict[int, Reading] = field(default_factory=dict)
    routed: list[Routed] = field(default_factory=list)

    def observation(self, first: int, rows: int) -> Observation:
        """Of the `rows` rows from the position `first`."""
        held, routed = np.zeros(rows, np.bool_), 0
        for position, count, is_held, _ in self.routed:
            start, stop = max(position - first, 0), max(position - first + count, 0)
            held[start:stop] |= is_held
            routed = max(routed, stop)
        events = [
            msgspec.structs.replace(
                event,
                position=event.position - first,
                onset=max(event.onset - first, 0),
                evidence={
                    name: value - first * (name == "last_position")
                    for name, value in event.evidence.items()
                },
            )
            for event in sorted(self.events.values(), key=lambda event: event.position)
            if 0 <= event.position - first < rows
        ]
        readings = [
            reading._replace(position=position - first)
            for position, reading in sorted(self.readings.items())
            if 0 <= position - first < rows
        ]
        return Observation(events, readings, held, routed, self.has_routes)


class Outputs:
    def __init__(self, connection: Connection, reader: Reader, watch: Watch) -> None:
        self._reader, self._watch = reader, watch
        self._roles = roles_followed(watch)
        self._starts: dict[tuple[Role, int], int] = {}
        # It only asks for the group's offsets, and never joins or commits.
        settings = {"group.id": watch.topics.group, "enable.auto.commit": False}
        self._group = Consumer(connection.config(settings))

    def close(self) -> None:
        self._group.close()

    def skip_the_past(self, partitions: Sequence[int]) -> None:
        for role in self._roles:
            for partition in partitions:
                extent = self._reader.extent(self._watch.topics[role], partition)
                self._starts[role, partition] = extent.stop

    def committed(self, partitions: Sequence[int]) -> dict[int, int]:
        """The offsets of its input up to which all that the monitor had to say is written."""
        asked = [TopicPartition(self._watch.topic, partition) for partition in partitions]
        for _ in self._reader.patience.attempts(f"get the offsets of {self._watch.topics.group}"):
            try:
                found = self._group.committed(asked, _ATTEMPT_SECONDS)
            except KafkaException as error:
                raise_if_denied(error.args[0], f"describe the group {self._watch.topics.group}")
            else:
                return {place.partition: max(place.offset, 0) for place in found}
        raise AssertionError("patience ends by raising")

    def read(self, partition: int) -> Written:
        written = Written(has_routes=not self._watch.watch_only)
        for record in self._records(Role.EVENTS, partition):
            # Someone else's message there must not cost a live drill its scorecard.
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                event = msgspec.json.decode(record.value or b"", type=Event)
                written.events.setdefault(event.id, event)
        for message in messages_in(list(self._records(Role.TIMELINE, partition)), TimelineMessage):
            written.readings |= {reading.position: reading for reading in message.readings}
        has_bundles = self._watch.format == "arrow"
        for role in _ROUTES if written.has_routes else ():
            for record in self._records(role, partition):
                if name := dict(record.headers).get(ID_HEADER):
                    rows = parse_arrow(record.value or b"")[0].num_rows if has_bundles else 1
                    position = int(name.rpartition(b":")[2])
                    is_held = role is Role.QUARANTINE
                    written.routed.append(Routed(position, rows, is_held, mark_of(record)))
        return written

    def _records(self, role: Role, partition: int) -> Iterator[Record]:
        topic = self._watch.topics[role]
        extent = self._reader.extent(topic, partition)
        start = max(self._starts.get((role, partition), 0), extent.start)
        for chunk in self._reader.chunks(topic, partition, range(start, extent.stop)):
            yield from chunk


def roles_followed(watch: Watch) -> tuple[Role, ...]:
    return (Role.EVENTS, Role.TIMELINE, *(() if watch.watch_only else _ROUTES))
