"""Sorts what a partition's topics hold into its lives, which `reset` divides."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import groupby
from operator import itemgetter

from confluent_kafka import Message

from driftsieve.agents.eras import era_of
from driftsieve.monitor.events import VERDICTS, Event
from driftsieve.monitor.output import Reading
from driftsieve.operating.feed import Feed
from driftsieve.operating.ids import routed
from driftsieve.operating.messages import EventReader, decoded
from driftsieve.reports.deployment import Life
from driftsieve.reports.report import Report
from driftsieve.topics.messages import TimelineMessage

_EARLY_READINGS = 200
_DROPPED_FIRST = ("undecided", "drift", "poisoning")


class Lives:
    """Give it the events and the quarantine first: their ids say when it was reset."""

    def __init__(self, partition: int, new_report: Callable[[], Report], most_cases: int) -> None:
        self.by_era: dict[int, Life] = {}
        self._partition, self._new_report, self._most_cases = partition, new_report, most_cases
        self._events = EventReader()
        self._feeds: dict[int, Feed] = {}
        self._early: dict[int, dict[int, str]] = {}
        self._eras: list[int] = [0]
        self._sees_beginnings = False
        """Whether the next life to have a reading has its first."""

    def note_era(self, era: int) -> None:
        self._eras = sorted({*self._eras, era})

    def era_at(self, written: int) -> int:
        """An era is numbered by its agent's clock, which also stamps the messages."""
        return self._eras[max(bisect_right(self._eras, written // 1000) - 1, 0)]

    def add_events(self, messages: Iterable[Message]) -> None:
        for event, _ in self._events.new(messages):
            self.add_event(event)

    def add_event(self, event: Event) -> None:
        """Alarms are too many to keep for every partition."""
        self._feed(era := era_of(event.id))
        life = self.by_era[era]
        if event.type != "alarm":
            life.report.timeline.add_events([event])
        if event.type in VERDICTS:
            life.verdicts[event.type] += 1
            if len(cases := life.report.timeline.cases) > self._most_cases:
                # Half go at once: the oldest of the least telling kinds.
                cases.sort(key=lambda case: _DROPPED_FIRST.index(case.verdict.type))
                del cases[: len(cases) // 2]
                cases.sort(key=lambda case: case.verdict.position)

    def add_quarantined(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if row := routed(message):
                self._feed(row.era).add_held(row, message)

    def add_timeline(self, messages: list[Message]) -> None:
        self._sees_beginnings |= messages[0].offset() == 0
        placed = (
            (self._era_of(message.readings, written), message.readings)
            for message, written in decoded(messages, TimelineMessage)
            if message.readings
        )
        for era, group in groupby(placed, itemgetter(0)):
            readings = (reading for _, each in group for reading in each)
            self._feed(era).add_readings(readings, self._sees_beginnings)
            self._sees_beginnings = True

    def _era_of(self, readings: list[Reading], written: int) -> int:
        """Readings have no id. A repeat is identical, so one that differs shows a silent reset."""
        era, first = self.era_at(written), readings[0]
        early = self._early.setdefault(era, {})
        if early.get(first.position, repr(first)) != repr(first) or (
            # A crash repeats the last few seconds, and not half of a life.
            early and 2 * first.position < next(iter(early))
        ):
            self.note_era(era := max(written // 1000, era))
            early = self._early.setdefault(era, {})
        for reading in readings[: max(_EARLY_READINGS - len(early), 0)]:
            early.setdefault(reading.position, repr(reading))
        return era

    def _feed(self, era: int) -> Feed:
        if era not in self.by_era:
            self.note_era(era)
            self.by_era[era] = Life(self._partition, era, self._new_report())
            self._feeds[era] = Feed(self.by_era[era].report)
        return self._feeds[era]
