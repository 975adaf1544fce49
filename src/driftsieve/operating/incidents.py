"""A monitor's incidents as they stand, and what became of their attacks."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from driftsieve.errors import InputError
from driftsieve.monitor.events import Event
from driftsieve.monitor.incidents import Cause, Incident
from driftsieve.operating.deployment import Deployment
from driftsieve.operating.ids import Named, routed
from driftsieve.topics.messages import SightingMessage, decode
from driftsieve.topics.names import MonitorTopics, Role

MOST_REVISIONS = 100_000
"""How far back `status` and `report` look, so that no length of topic makes them slow."""

_LAST_RECORDS = 3


class _Head(msgspec.Struct, gc=False):
    id: str
    revision: int
    type: Cause
    page: bool
    ongoing: bool


@dataclass(slots=True)
class Latest:
    """An incident's highest revision, which stays undecoded until it is wanted."""

    revision: int
    type: Cause
    value: bytes
    written: int
    is_ongoing: bool
    has_paged: bool

    def incident(self) -> Incident:
        try:
            return msgspec.json.decode(self.value, type=Incident)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"cannot read an incident: {error}; upgrade driftsieve") from error


def read_incidents(
    deployment: Deployment, topics: MonitorTopics, until: int | None = None, only: str | None = None
) -> tuple[dict[str, Latest], bool]:
    """By id, oldest first, and whether older revisions were left unread."""
    whole = deployment.between(deployment.extents(topics[Role.INCIDENTS], [0]), None, until)
    read = whole if only else {place: each[-MOST_REVISIONS:] for place, each in whole.items()}
    found: dict[str, Latest] = {}
    head_of = msgspec.json.Decoder(_Head).decode
    for message in deployment.sweeper.messages(read):
        try:
            head = head_of(value := message.value() or b"")
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            continue
        known = found.get(head.id)
        if only in (None, head.id) and (known is None or head.revision > known.revision):
            has_paged = head.page or (known is not None and known.has_paged)
            written = message.timestamp()[1]
            found[head.id] = Latest(
                head.revision, head.type, value, written, head.ongoing, has_paged
            )
    return found, read != whole


@dataclass
class Fate:
    """What became of a poisoning verdict. Times are those at which the agent wrote."""

    verdict: Event
    written: int
    end: Event | None = None
    end_written: int | None = None


def fates(
    deployment: Deployment, topics: MonitorTopics, ids: Collection[str]
) -> tuple[dict[str, Fate], bool]:
    """Of those of these verdicts that remain, and whether retention has deleted any verdicts."""
    retained = deployment.extents(topics[Role.VERDICTS], [0])
    found: dict[str, Fate] = {}
    by_attack: dict[tuple[object, ...], Fate] = {}
    for message in deployment.sweeper.messages(retained if ids else {}):
        with suppress(InputError):
            event = decode(message.value(), SightingMessage).sighting.event
            attack = event.id.partition(":")[0], event.partition, event.onset, event.attack
            if event.type == "poisoning" and event.id in ids and event.id not in found:
                found[event.id] = by_attack[attack] = Fate(event, message.timestamp()[1])
            elif event.type == "ended" and (fate := by_attack.get(attack)) and fate.end is None:
                fate.end, fate.end_written = event, message.timestamp()[1]
    return found, any(each.start for each in retained.values())


def attacks_of(incident: Incident) -> list[Named]:
    return [named for named in map(Named.of, incident.events) if named.type == "poisoning"]


def latest_eras(
    deployment: Deployment, topics: MonitorTopics, partitions: Iterable[int] | None = None
) -> dict[int, int]:
    """The time of each partition's last reset, or 0, by the ids of its newest outputs."""
    numbers = None if partitions is None else sorted(set(partitions))
    outputs = (topics[Role.EVENTS], topics[Role.CLEAN])
    places = [place for topic in outputs for place in deployment.places(topic, numbers)]
    newest = {p: each[-_LAST_RECORDS:] for p, each in deployment.sweeper.extents(places).items()}
    eras = {number: 0 for _, number in places}
    for message in deployment.sweeper.messages(newest):
        number = message.partition() or 0
        with suppress(InputError):
            is_event = message.topic() == outputs[0]
            key = (message.key() or b"").decode(errors="replace")
            if named := Named.of(key) if is_event else routed(message):
                eras[number] = max(eras[number], named.era)
    return eras
