"""Gathers the report on a monitor from its topics, in memory that does not grow with them."""

from collections.abc import Callable
from dataclasses import dataclass

from confluent_kafka import Message

from driftsieve.agents.eras import era_of
from driftsieve.errors import InputError
from driftsieve.monitor.alarms import signal_of
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.operating.deployment import Deployment, listed
from driftsieve.operating.feed import Feed
from driftsieve.operating.incidents import (
    MOST_REVISIONS,
    attacks_of,
    fates,
    latest_eras,
    read_incidents,
)
from driftsieve.operating.ledger import History, read_history
from driftsieve.operating.lives import Lives
from driftsieve.operating.messages import EventReader, decoded
from driftsieve.reports.deployment import MOST_INCIDENTS, Life, Overview, Released, Told
from driftsieve.reports.moments import now
from driftsieve.reports.report import Report
from driftsieve.topics.messages import EpsilonMessage
from driftsieve.topics.names import MonitorTopics, Role
from driftsieve.topics.sweeps import Stretches

_MOST_CASES = 40_000
"""Of all partitions together."""
_LEAST_CASES = 100
_MOST_ALARMS = 1_000_000


@dataclass
class Gatherer:
    deployment: Deployment
    topics: MonitorTopics
    since: int | None = None
    until: int | None = None
    partition: int | None = None
    """The one to show in full. By default the most eventful."""

    def gather(self) -> Overview:
        deployment, topics = self.deployment, self.topics
        deployment.require(topics)
        count = deployment.sizes[topics[Role.EVENTS]]
        if self.partition is not None and self.partition >= count:
            have = f"has partitions 0 to {count - 1}"
            raise InputError(f"{topics.monitor!r} {have}, and no {self.partition}")
        self._overview = overview = Overview(topics.monitor, self.since, self.until or now())
        most_cases = max(_MOST_CASES // count, _LEAST_CASES)
        self._lives = [Lives(number, self._new_report, most_cases) for number in range(count)]
        self._trimmed: list[str] = []
        # Fixed together, so that all parts of the page end at about one moment.
        roles = (Role.EVENTS, Role.QUARANTINE, Role.TIMELINE, Role.EPSILON)
        self._stretches = {role: self._in_period(role) for role in roles}

        history = read_history(deployment, topics)
        self._add_incidents(history)
        self._add_releases(history)
        for number, era in latest_eras(deployment, topics, range(count)).items():
            self._lives[number].note_era(era)
        self._sweep(Role.EVENTS, Lives.add_events)
        self._sweep(Role.QUARANTINE, Lives.add_quarantined)
        self._sweep(Role.TIMELINE, Lives.add_timeline)
        overview.lives = [life for lives in self._lives for life in lives.by_era.values()]
        self._add_detail()
        self._add_notes()
        return overview

    def _new_report(self) -> Report:
        watch = self.deployment.watch(self.topics)
        return Report.under(watch or MonitorSettings(), self.topics.monitor)

    def _in_period(self, role: Role) -> Stretches:
        retained = self.deployment.extents(self.topics[role], range(len(self._lives)))
        chosen = self.deployment.between(retained, self.since, self.until)
        if any(0 < each.start == chosen[place].start for place, each in retained.items()):
            self._trimmed.append(role)
        return chosen

    def _sweep(self, role: Role, add: Callable[[Lives, list[Message]], None]) -> None:
        for chunk in self.deployment.sweeper.sweep(self._stretches[role]):
            for (_, number), messages in chunk.items():
                add(self._lives[number], messages)

    def _add_incidents(self, history: History) -> None:
        deployment, overview, since = self.deployment, self._overview, self.since or 0
        found, is_cut = read_incidents(deployment, self.topics, self.until)
        if is_cut and min((latest.written for latest in found.values()), default=0) > since:
            overview.notes.append(
                f"Incidents are those of the last {MOST_REVISIONS:,} revisions. "
                "Choose an earlier period for older ones."
            )
        are_open = {name for name, latest in found.items() if latest.is_ongoing}
        names = [name for name, it in found.items() if it.written >= since or name in are_open]
        overview.incident_counts.update([found[name].type for name in names], open=len(are_open))
        names.sort(key=lambda n: (n in are_open, found[n].has_paged, found[n].written))
        for name in reversed(names[-MOST_INCIDENTS:]):
            incident = found[name].incident()
            released = history.rows_of(incident.events)
            overview.incidents.append(Told(incident, found[name].has_paged, released))
        overview.incidents.sort(
            key=lambda t: (t.incident.ongoing, t.incident.onset_time), reverse=True
        )
        if since:
            self._carry_in_attacks(since)

    def _carry_in_attacks(self, since: int) -> None:
        """Those that were named before the period, and went on in it."""
        incidents = (told.incident for told in self._overview.incidents)
        ids = {attack.id for incident in incidents for attack in attacks_of(incident)}
        for fate in fates(self.deployment, self.topics, ids)[0].values():
            number = fate.verdict.partition
            if fate.written < since <= (fate.end_written or since) and number < len(self._lives):
                self._lives[number].add_event(fate.verdict)

    def _add_releases(self, history: History) -> None:
        overview = self._overview
        overview.releases = [
            Released(run.time, run.by, run.of, run.total, run.state, run.reason)
            for run in history.releases
            if (self.since or 0) <= run.time <= (self.until or run.time)
        ]

    def _add_detail(self) -> None:
        overview = self._overview
        if self.partition is None:
            life = max(overview.lives, key=lambda life: life.weight, default=None)
        else:
            lives = self._lives[self.partition].by_era
            life = lives[max(lives)] if lives else None
        if life is None or not life.records:
            if self.partition is not None:
                overview.notes.append(f"Partition {self.partition} judged nothing in this period.")
            return
        overview.detail, report = life, life.report
        report.subject = f"partition {life.partition}" + " since its reset" * bool(life.era)
        if self.partition is None and len(overview.lives) > 1:
            report.subject += ", the most eventful (--partition shows another)"
        if (kept := len(report.timeline.cases)) < life.verdicts.total():
            report.notes.append(f"This shows {kept:,} of its {life.verdicts.total():,} verdicts.")
        self._add_alarms(life)
        self._add_epsilon(life)

    def _add_alarms(self, life: Life) -> None:
        timeline, count = life.report.timeline, 0
        fired: dict[str, dict[str, None]] = {"errors": {}, "epsilon": {}, "records": {}}
        messages = self.deployment.sweeper.messages(self._of(Role.EVENTS, life, _MOST_ALARMS))
        for event, _ in EventReader().new(messages):
            is_shown = event.position >= timeline.start and era_of(event.id) == life.era
            if event.detector and is_shown:
                timeline.add_events([event])
                fired[signal_of(event)][event.detector] = None
                count += 1
        # The settings may be unknown, or have changed.
        timeline.on_errors = list(dict.fromkeys([*timeline.on_errors, *fired["errors"]]))
        timeline.on_epsilon = list(dict.fromkeys([*timeline.on_epsilon, *fired["epsilon"]]))
        if self._of(Role.EVENTS, life, _MOST_ALARMS) != self._of(Role.EVENTS, life):
            life.report.notes.append(f"Only the last {count:,} alarms are shown.")

    def _add_epsilon(self, life: Life) -> None:
        report, lives = life.report, self._lives[life.partition]
        feed, shown = Feed(report), range(report.timeline.start, report.rows)
        for chunk in self.deployment.sweeper.sweep(self._of(Role.EPSILON, life)):
            for messages in chunk.values():
                feed.add_epsilon(
                    answer
                    for answer, written in decoded(messages, EpsilonMessage)
                    if answer.positions
                    and answer.positions[0] in shown
                    and lives.era_at(written) == life.era
                )
        report.with_epsilon = bool(len(report.timeline.epsilon))

    def _of(self, role: Role, life: Life, most: int = 0) -> Stretches:
        """Its partition's stretch, or only the end of it."""
        stretches = self._stretches[role].items()
        return {place: each[-most:] for place, each in stretches if place[1] == life.partition}

    def _add_notes(self) -> None:
        overview, watch = self._overview, self.deployment.watch(self.topics)
        if self._trimmed:
            overview.notes.append(
                f"Retention has deleted the oldest messages of {listed(self._trimmed)}, so the "
                "counts are of what remains."
            )
        if watch and watch.watch_only:
            overview.notes.append("This monitor only watches: it keeps no rows out.")
        elif not self._stretches[Role.QUARANTINE]:
            overview.notes.append(
                "There is no quarantine to count: the monitor only watches, or the ACLs hide it."
            )
