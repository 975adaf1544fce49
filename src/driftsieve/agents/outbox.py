"""Writes one partition's outputs to the same partition of the monitor's topics."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from driftsieve.agents.eras import Era
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.partition_metrics import PartitionMetrics
from driftsieve.agents.standing import HISTORY_HEADER, RESET_HEADER
from driftsieve.monitor.events import Event
from driftsieve.monitor.incidents import Incident, Sighting
from driftsieve.monitor.output import Misclassified, Reading, Route, UserErrors
from driftsieve.topics.messages import (
    Doubles,
    Matrix,
    MisclassifiedMessage,
    ModelMessage,
    ResetMessage,
    SightingMessage,
    TimelineMessage,
    UserErrorsMessage,
)
from driftsieve.topics.names import EVENT_HEADER, ID_HEADER, MonitorTopics, Role
from driftsieve.topics.reader import Record
from driftsieve.topics.records import DeadLetter, size_of
from driftsieve.topics.sender import LARGEST_VALUE, Headers, Sender

ORIGIN_HEADER = "driftsieve-origin"
REASON_HEADER = "driftsieve-reason"
PART_HEADER = "driftsieve-part"

_LONGEST_REASON = 300
_LARGEST_ENVELOPE = 50_000
"""A key and headers up to this size go with every part of an oversized record."""
_ROWS_A_MESSAGE = 256
"""A worker answers and commits whole messages, so one must not be much work."""

log = logging.getLogger(__name__)


@dataclass
class Outbox:
    sender: Sender
    topics: MonitorTopics
    partition: int
    metrics: AgentMetrics
    era: Era = field(default_factory=Era)
    _model_offsets: dict[int, int] = field(default_factory=dict)
    _logged_dead_letter: bool = False

    @property
    def gauges(self) -> PartitionMetrics:
        return self.metrics.of(self.partition)

    def event(self, event: Event, offset: int) -> None:
        event = msgspec.structs.replace(event, id=self.era.stamp(event.id), offset=offset)
        self._send(Role.EVENTS, msgspec.json.encode(event), event.id.encode())
        self.metrics.note_event(event)
        if event.type != "alarm":
            fields = {"event": event.id, "type": event.type, "offset": offset}
            log.info(
                "partition %d: %s: %s", self.partition, event.type, event.summary, extra=fields
            )

    def sighting(self, sighting: Sighting, is_history: bool) -> None:
        event = msgspec.structs.replace(sighting.event, id=self.era.stamp(sighting.event.id))
        value = SightingMessage(sighting=msgspec.structs.replace(sighting, event=event)).encode()
        headers: Headers = [(HISTORY_HEADER, b"")] if is_history else []
        self.sender.send(self.topics[Role.VERDICTS], 0, value, None, headers)

    def reset(self) -> None:
        value = ResetMessage(partition=self.partition, era=self.era.number).encode()
        self.sender.send(self.topics[Role.VERDICTS], 0, value, None, [(RESET_HEADER, b"")])

    def incident(self, incident: Incident) -> None:
        self._send(Role.INCIDENTS, msgspec.json.encode(incident), incident.id.encode())
        if incident.page:
            self.metrics.note_page(incident.type)
            # An incident is about all its partitions, and not about the one that makes it.
            fields = {"incident": incident.id, "type": incident.type, "partition": None}
            log.warning("page: %s", incident.summary, extra=fields)

    def routed(self, route: Route, records: Sequence[Record]) -> None:
        """Pass the records on byte for byte, with an id that is the same after a crash."""
        topic, partition, send = (
            self.topics[Role(route.destination)],
            self.partition,
            self.sender.send,
        )
        prefix = self.era.stamp(f"{self.topics.monitor}:{partition}:")
        event_id = route.event_id and self.era.stamp(route.event_id)
        held_by: Headers = [(EVENT_HEADER, event_id)] if event_id else []
        for position, record in enumerate(records, route.start):
            if record.value is not None:
                headers = [(ID_HEADER, f"{prefix}{position}"), *held_by]
                if record.headers:
                    headers = users_headers(record) + headers
                send(topic, partition, record.value, record.key, headers)
        self.metrics.note_routed(route.destination, route.stop - route.start)

    def dead_letter(self, topic: str, letter: DeadLetter, partition: int | None = None) -> None:
        """`partition` is the record's, if that is not this one."""
        record, reason = letter.record, letter.reason[:_LONGEST_REASON]
        origin = f"{topic}:{self.partition if partition is None else partition}:{record.offset}"
        for part, name in _cut(record, letter.part):
            headers = [*users_headers(part), (ORIGIN_HEADER, origin), (REASON_HEADER, reason)]
            if name:
                headers.append((PART_HEADER, name))
            self._send(Role.DEAD_LETTER, part.value, part.key, headers)
        self.metrics.note_routed(Role.DEAD_LETTER, 1)
        if not self._logged_dead_letter:
            self._logged_dead_letter = True
            # Not the reason, in which a decoder may quote the record.
            message = "%s is a dead letter, and later ones are not logged; %s has the reasons"
            log.warning(message, origin, self.topics[Role.DEAD_LETTER])

    def readings(self, readings: list[Reading]) -> None:
        if readings:
            self._send(Role.TIMELINE, TimelineMessage(readings=readings).encode())

    def misclassified(
        self, groups: list[Misclassified], record_at: Callable[[int], Record]
    ) -> None:
        """The models go first, so that no worker ever sees rows whose model is not there."""
        self._publish_models(groups)
        for group in groups:
            room = LARGEST_VALUE // (group.points[0].nbytes + 20)
            for part, whereabouts in _parts(group.positions.tolist(), room, record_at):
                message = MisclassifiedMessage(
                    version=group.model.version,
                    model_offset=self._model_offsets[group.model.version],
                    points=Matrix.of(group.points[part]),
                    **whereabouts,
                )
                self._send(Role.MISCLASSIFIED, message.encode())

    def user_errors(self, groups: list[UserErrors], record_at: Callable[[int], Record]) -> None:
        for group in groups:
            names = len(msgspec.msgpack.encode(group.fields))
            row = group.values[0].nbytes + 4 * max(map(len, group.predictions)) + 25
            if (room := (LARGEST_VALUE - names) // row) < 1:
                log.warning("partition %d: too many long field names for epsilon*", self.partition)
                continue
            for part, whereabouts in _parts(group.positions.tolist(), room, record_at):
                message = UserErrorsMessage(
                    version=group.version,
                    predictions=group.predictions[part],
                    fields=group.fields,
                    points=Doubles.of(group.values[part]),
                    **whereabouts,
                )
                self._send(Role.MISCLASSIFIED, message.encode())

    def _publish_models(self, groups: list[Misclassified]) -> None:
        known = self._model_offsets
        if new := [group.model for group in groups if group.model.version not in known]:
            values = [ModelMessage.of(model).encode() for model in new]
            offsets = self.sender.send_and_wait(self.topics[Role.MODELS], self.partition, values)
            known = known | dict(zip((model.version for model in new), offsets, strict=True))
            self._model_offsets = {g.model.version: known[g.model.version] for g in groups}

    def _send(
        self,
        role: Role,
        value: bytes | None,
        key: bytes | None = None,
        headers: Headers | None = None,
    ) -> None:
        self.sender.send(self.topics[role], self.partition, value, key, headers)


def _parts(
    positions: list[int], room: int, record_at: Callable[[int], Record]
) -> Iterator[tuple[slice, dict[str, Any]]]:
    """The rows of each message, and its fields that say where they are in the watched topic."""
    rows = min(room, _ROWS_A_MESSAGE)
    for start in range(0, len(positions), rows):
        part = slice(start, start + rows)
        records = [record_at(position) for position in positions[part]]
        offsets = [record.offset for record in records]
        times = records[0].timestamp, records[-1].timestamp
        yield part, {"positions": positions[part], "offsets": offsets, "times": times}


def _cut(record: Record, name: str | None) -> Iterator[tuple[Record, str | None]]:
    """The record, or if no message holds it, named parts that hold every byte of it."""
    if size_of(record) <= LARGEST_VALUE:
        yield record, name
        return
    sections = {"value": record.value}
    envelope = Record(record.offset, record.timestamp, record.key, None, record.headers)
    if size_of(envelope) > _LARGEST_ENVELOPE:
        sections |= {"key": record.key, "headers": msgspec.msgpack.encode(record.headers)}
        envelope = envelope._replace(key=None, headers=[])
    room = LARGEST_VALUE - _LARGEST_ENVELOPE
    for section, content in sections.items():
        if content is not None:
            starts = range(0, max(len(content), 1), room)
            for number, start in enumerate(starts, 1):
                part = envelope._replace(value=content[start : start + room])
                yield part, f"{section}:{number}/{len(starts)}"


def users_headers(record: Record) -> Headers:
    """A sender must not be able to forge ours."""
    return [header for header in record.headers if not header[0].startswith("driftsieve-")]
