"""The event: one JSON object, the same on the events topic and in a file."""

from typing import Any, Literal

import msgspec

EVENT_FORMAT = 1

EventType = Literal["alarm", "warning", "drift", "poisoning", "undecided", "ended"]
Attack = Literal["instance", "concept"]
VERDICTS: tuple[EventType, ...] = ("drift", "poisoning", "undecided")


class Event(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Something that a monitor saw. `docs/events.md` describes each field."""

    format: int
    id: str
    monitor: str
    partition: int
    position: int
    onset: int
    offset: int | None = None
    type: EventType
    detector: str | None = None
    attack: Attack | None = None
    sources: tuple[str, ...]
    features: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    evidence: dict[str, float]
    summary: str
    at_end: bool = False

    def to_dict(self) -> dict[str, Any]:
        """The event's JSON object, as in an events file."""
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])


class Origin(msgspec.Struct, frozen=True):
    """The names that a monitor stamps on its events. They decide nothing else."""

    monitor: str
    partition: int

    def event(
        self,
        kind: EventType,
        position: int,
        *,
        detector: str | None = None,
        attack: Attack | None = None,
        sources: tuple[str, ...] = (),
        **fields: Any,
    ) -> Event:
        """An event whose id is the same on every replay."""
        # Two attacks can end at one position.
        which = fields["onset"] if kind == "ended" else None
        parts = (self.monitor, self.partition, position, kind, detector or attack, which)
        return Event(
            format=EVENT_FORMAT,
            id=":".join(str(part) for part in parts if part is not None),
            monitor=self.monitor,
            partition=self.partition,
            position=position,
            type=kind,
            detector=detector,
            attack=attack,
            sources=sources,
            **fields,
        )
