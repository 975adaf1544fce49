"""What the ids of incidents, events and routed records say."""

import re
from typing import NamedTuple, Self

import msgspec
from confluent_kafka import Message

from driftsieve.errors import InputError
from driftsieve.topics.names import (
    DRILL_HEADER,
    EVENT_HEADER,
    ID_HEADER,
    RELEASED_HEADER,
    MonitorTopics,
)

_ID = re.compile(
    r"(incident:)?([\w.-]+)(?:~(\d{1,18}))?:(\d{1,9}):(\d{1,18}):([a-z]+)(?::[\w.:]+)?", re.ASCII
)
_ROW_ID = re.compile(rb"[^:~]+(?:~(\d{1,18}))?:\d+:(\d{1,18})")


class Named(NamedTuple):
    """The id of an event, or of the incident that is named after it.

    >>> named = Named.of("incident:payments~1800000000:3:7299:poisoning:instance")
    >>> named.is_incident, named.topics.monitor, named.era, named.partition, named.type
    (True, 'payments', 1800000000, 3, 'poisoning')
    """

    id: str
    is_incident: bool
    topics: MonitorTopics
    era: int
    partition: int
    type: str

    @classmethod
    def of(cls, identifier: str) -> Self:
        if not (parts := _ID.fullmatch(identifier)):
            raise InputError(
                "expected the id of an incident or a verdict, as in "
                f"incident:payments:0:7299:poisoning:instance; got {identifier[:300]!r}"
            )
        era, partition = int(parts[3] or 0), int(parts[4])
        return cls(identifier, bool(parts[1]), MonitorTopics(parts[2]), era, partition, parts[6])


class Routed(msgspec.Struct, gc=False):
    """A message of `clean` or `quarantine`, by our headers on it."""

    era: int
    position: int
    """Of its first row."""
    event: str
    """The verdict that held it, if any."""
    release: bytes | None
    is_drill: bool


def routed(message: Message) -> Routed | None:
    """None if no agent wrote it."""
    try:
        headers: dict[str, bytes] = dict(message.headers() or ())  # type: ignore[arg-type]
    except (UnicodeDecodeError, SystemError):
        return None
    if not (parts := _ROW_ID.fullmatch(headers.get(ID_HEADER) or b"")):
        return None
    event = (headers.get(EVENT_HEADER) or b"").decode(errors="replace")
    era, release = int(parts[1] or 0), headers.get(RELEASED_HEADER)
    return Routed(era, int(parts[2]), event, release, DRILL_HEADER in headers)


def rows_in(value: bytes | None) -> int:
    """One, unless the message is an Arrow stream. No other format begins as those do."""
    if value is None or not value.startswith(b"\xff\xff\xff\xff"):
        return 1
    from driftsieve.topics.arrow_records import parse_arrow

    try:
        return int(parse_arrow(value)[0].num_rows)
    except InputError:
        return 1
