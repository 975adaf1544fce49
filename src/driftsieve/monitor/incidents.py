"""Joins the verdicts of many partitions into incidents, and decides which of them page."""

import math
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from driftsieve.monitor.events import Attack, Event

INCIDENT_FORMAT = 1

_SECONDS_A_DAY = 86_400
_REMEMBERED_INCIDENTS = 200
_MARGIN = 2.0
"""Covers both kinds of verdict, and the help that one false verdict can get from others."""

Cause = Literal["drift", "poisoning"]


class Sighting(msgspec.Struct, frozen=True):
    """A verdict or an end, placed in time by the timestamps of its records, in milliseconds."""

    event: Event
    onset_time: int
    time: int
    records_per_second: float
    """Of its own partition."""


class Incident(msgspec.Struct, frozen=True, kw_only=True):
    """One revision of an incident. `docs/incidents.md` describes each field."""

    format: int = INCIDENT_FORMAT
    id: str
    revision: int
    monitor: str
    type: Cause
    attack: Attack | None
    page: bool
    ongoing: bool
    onset_time: int
    time: int
    partitions: list[int]
    dissenting: list[int]
    sources: list[str]
    events: list[str]
    evidence: dict[str, float]
    summary: str


@dataclass
class _Member:
    sighting: Sighting
    strength: float
    has_ended: bool = False


@dataclass
class _Case:
    members: list[_Member]
    revision: int = 0
    paged: list[str] = field(default_factory=list)

    @property
    def cause(self) -> Cause:
        """By majority. A tie is poisoning, because to retrain on an attack is the worse mistake."""
        drifts = sum(member.sighting.event.type == "drift" for member in self.members)
        return "drift" if 2 * drifts > len(self.members) else "poisoning"

    @property
    def is_ongoing(self) -> bool:
        return any(m.sighting.event.type == "poisoning" and not m.has_ended for m in self.members)

    def overlaps(self, sighting: Sighting, slack: float) -> bool:
        """Only the first member counts, so that an incident cannot creep on through time."""
        first = self.members[0].sighting
        return (
            first.onset_time - slack <= sighting.time and sighting.onset_time <= first.time + slack
        )


@dataclass
class IncidentDesk:
    """Its output depends only on its settings and the order of the sightings."""

    partitions: int
    false_pages_per_day: float
    slack_seconds: float
    cases: list[_Case] = field(default_factory=list)
    last_seen: dict[int, tuple[int, list[str]]] = field(default_factory=dict)
    """For each partition, its latest position and the ids of the events there."""

    def add(self, sighting: Sighting) -> Incident | None:
        """The revision that this sighting brings about, if it is new and of any consequence."""
        event = sighting.event
        position, ids = self.last_seen.get(event.partition, (-1, []))
        if event.position < position or event.id in ids:
            return None
        self.last_seen[event.partition] = (
            event.position,
            [*ids * (event.position == position), event.id],
        )
        case = self._end(event) if event.type == "ended" else self._join(sighting)
        return self._revise(case, sighting) if case else None

    def _join(self, sighting: Sighting) -> _Case:
        event = sighting.event
        member = _Member(sighting, event.evidence["strength"])
        open_to_it = [
            case
            for case in self.cases
            if case.overlaps(sighting, 1000 * self.slack_seconds)
            and all(each.sighting.event.partition != event.partition for each in case.members)
        ]

        alike = [case for case in open_to_it if case.members[0].sighting.event.type == event.type]
        alike.sort(key=lambda case: case.members[0].sighting.event.attack != event.attack)
        # A verdict of the other type belongs only to an incident that ran at the very same time.
        for case in alike + [case for case in open_to_it if case.overlaps(sighting, 0)]:
            case.members.append(member)
            return case
        if len(self.cases) == _REMEMBERED_INCIDENTS:
            settled = (index for index, case in enumerate(self.cases) if not case.is_ongoing)
            del self.cases[next(settled, 0)]
        self.cases.append(_Case([member]))
        return self.cases[-1]

    def _end(self, end: Event) -> _Case | None:
        for case in reversed(self.cases):
            for member in case.members:
                named = member.sighting.event
                if (named.partition, named.onset, named.attack) == (
                    end.partition,
                    end.onset,
                    end.attack,
                ):
                    member.has_ended = True
                    member.strength += end.evidence.get("strength", 0.0)
                    return case
        return None

    def _revise(self, case: _Case, latest: Sighting) -> Incident:
        sightings = [member.sighting for member in case.members]
        events, cause = [sighting.event for sighting in sightings], case.cause
        agreeing = [event for event in events if event.type == cause]
        strength, needed = self._weigh(case)
        due: set[str] = {cause} if strength >= needed else set()
        # A majority that saw drift must not silence an attack that would have paged by itself.
        due |= {m.sighting.event.type for m in case.members if m.strength >= needed} & {"poisoning"}
        page = not due <= set(case.paged)
        case.paged = sorted(due.union(case.paged))
        case.revision += 1
        where = f"{len(agreeing)} of {self.partitions} partitions"
        return Incident(
            id=f"incident:{events[0].id}",
            revision=case.revision,
            monitor=events[0].monitor,
            type=cause,
            attack=agreeing[0].attack,
            page=page,
            ongoing=case.is_ongoing,
            onset_time=min(sighting.onset_time for sighting in sightings),
            time=latest.time,
            partitions=sorted(event.partition for event in agreeing),
            dissenting=sorted(event.partition for event in events if event.type != cause),
            sources=sorted({source for event in events for source in event.sources}),
            events=[event.id for event in events],
            evidence={"strength": round(strength, 2), "strength_to_page": round(needed, 2)},
            summary=f"{cause.capitalize()} on {where}{_advice(case, len(events) - len(agreeing))}",
        )

    def _weigh(self, case: _Case) -> tuple[float, float]:
        """The incident's evidence, and what chance reaches no more often than the budget allows."""
        from driftsieve.monitor.blocks import BLOCK_ROWS  # It loads numba, which readers can spare.

        rate = max(member.sighting.records_per_second for member in case.members)
        looks_a_second = max(self.partitions * rate, 1) / BLOCK_ROWS
        needed = math.log(looks_a_second * _SECONDS_A_DAY / self.false_pages_per_day) + _MARGIN
        # Some other partition has a chance verdict within the slack, the likelier the more looks.
        coincidence = math.log(1 + 2 * self.slack_seconds * looks_a_second)
        strongest, *others = sorted((member.strength for member in case.members), reverse=True)
        return strongest + sum(
            max(other - coincidence - _MARGIN, 0) / 2 for other in others
        ), needed


def _advice(case: _Case, dissenters: int) -> str:
    if case.cause == "drift" and dissenters:
        return f", but poisoning on {dissenters}: look into those before you retrain."
    if case.cause == "drift":
        return ": retrain on the clean records."
    dissent = f", but drift on {dissenters}" if dissenters else ""
    state = "" if case.is_ongoing else ", now over"
    return f"{state}{dissent}: train only on the clean records, and find out who sent the others."
