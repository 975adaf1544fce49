"""The task that joins the verdicts of all partitions into incidents."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from driftsieve.agents.eras import era_of
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.partition_metrics import CAUSES
from driftsieve.agents.settings import Watch
from driftsieve.agents.standing import HISTORY_HEADER
from driftsieve.agents.tasks import Task, messages_in
from driftsieve.monitor.events import Event
from driftsieve.monitor.incidents import IncidentDesk, Sighting
from driftsieve.monitor.snapshots import decode_snapshot, encode_snapshot
from driftsieve.topics.messages import SightingMessage
from driftsieve.topics.reader import Reader, Record


@dataclass
class _Desk(IncidentDesk):
    page_times: dict[str, float] = field(default_factory=dict)
    """When the last page for each cause was due, history aside, in seconds since 1970."""

    def pages(self) -> set[tuple[str, str]]:
        """Each so far, as the id of its incident's first verdict and what it was for."""
        return {(c.members[0].sighting.event.id, cause) for c in self.cases for cause in c.paged}

    def open_paged_incidents(self) -> int:
        return sum(
            any(not each.has_ended and self._can_end(each.sighting.event) for each in case.members)
            for case in self.cases
            if "poisoning" in case.paged
        )

    def _can_end(self, verdict: Event) -> bool:
        """A partition that was reset has forgotten its attacks."""
        latest = self.last_seen[verdict.partition][1][0]
        return verdict.type == "poisoning" and era_of(verdict.id) == era_of(latest)


class IncidentTask(Task):
    KEY = b"incidents"

    def __init__(self, outbox: Outbox, watch: Watch, partitions: int) -> None:
        super().__init__(outbox)
        self._desk = _Desk(partitions, watch.false_pages_per_day, watch.incident_seconds)

    def process(self, records: Sequence[Record]) -> None:
        for record in records:
            for message in messages_in([record], SightingMessage):
                self._add(message.sighting, HISTORY_HEADER in dict(record.headers))
        self.publish()

    def publish(self) -> None:
        gauges = self.outbox.gauges
        gauges.set("open_paged_incidents", self._desk.open_paged_incidents())
        for cause in CAUSES:
            gauges.set("last_page_timestamp_seconds", self._desk.page_times.get(cause, 0), cause)

    def snapshot(self) -> bytes:
        return encode_snapshot(self._desk)

    def restore(self, snapshot: bytes, reader: Reader) -> bool:
        desk, stored = self._desk, decode_snapshot(snapshot, _Desk)
        desk.cases, desk.last_seen = stored.cases, stored.last_seen
        desk.page_times = stored.page_times
        return True

    def _add(self, sighting: Sighting, is_history: bool) -> None:
        desk, event = self._desk, sighting.event
        if (last := desk.last_seen.get(event.partition)) and era_of(event.id) > era_of(last[1][0]):
            del desk.last_seen[event.partition]  # It was reset, and its positions began again.
        earlier = desk.pages()
        if incident := desk.add(sighting):
            self.outbox.incident(incident)
            if not is_history:
                desk.page_times |= {cause: time.time() for _, cause in desk.pages() - earlier}
