"""Reads the messages on a monitor's topics, passing over repeats and whatever is not ours."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec
from confluent_kafka import Message

from driftsieve.errors import InputError
from driftsieve.monitor.events import Event
from driftsieve.topics.messages import Expected, decode

_event_of = msgspec.json.Decoder(Event).decode


class EventReader:
    """Each kind of a partition's events first comes in order, so a position tells repeats."""

    def __init__(self) -> None:
        self._last: dict[tuple[object, ...], tuple[int, set[str]]] = {}

    def new(self, messages: Iterable[Message]) -> Iterator[tuple[Event, Message]]:
        for message in messages:
            try:
                event = _event_of(message.value() or b"")
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                continue
            # Alarms on epsilon* come late, in an order of their own.
            life = event.id.partition(":")[0], event.partition
            kind = *life, event.type, event.detector, "epsilon" in event.evidence
            position, ids = self._last.get(kind, (-1, set()))
            if event.position > position:
                self._last[kind] = event.position, {event.id}
            elif event.position == position and event.id not in ids:
                ids.add(event.id)
            else:
                continue
            yield event, message


def decoded(messages: Iterable[Message], kind: type[Expected]) -> Iterator[tuple[Expected, int]]:
    """Each with the time at which it was written."""
    for message in messages:
        with suppress(InputError):
            yield decode(message.value(), kind), message.timestamp()[1]
