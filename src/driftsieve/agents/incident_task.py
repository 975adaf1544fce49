"""The task that joins the verdicts of all partitions into incidents."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from driftsieve.agents.eras import era_of
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.partition_metrics import CAUSES
from driftsieve.agents.settings import Watch
from driftsieve.agents.standing import HISTORY_HEADER, RESET_HEADER
from driftsieve.agents.tasks import Task, messages_in
from driftsieve.monitor.incidents import Incident, IncidentDesk, Sighting
from driftsieve.monitor.snapshots import decode_snapshot, encode_snapshot
from driftsieve.topics.messages import ResetMessage, SightingMessage
from driftsieve.topics.names import Role
from driftsieve.topics.reader import Reader, Record

_REREAD_VERDICTS = 10_000


@dataclass
class _Desk(IncidentDesk):
    page_times: dict[str, float] = field(default_factory=dict)
    """When the last page for each cause was due, history aside, in seconds since 1970."""

    def pages(self) -> set[tuple[str, str]]:
        """Each so far, as the id of its incident's first verdict and what it was for."""
        return {(c.members[0].sighting.event.id, cause) for c in self.cases for cause in c.paged}

    def open_paged_incidents(self) -> int:
        return sum(case.is_ongoing and "poisoning" in case.paged for case in self.cases)

    def forget(self, partition: int, era: int) -> Iterator[Incident]:
        """A partition that was reset ends none of its earlier attacks, so they are closed here."""
        if (last := self.last_seen.get(partition)) and era_of(last[1][0]) < era:
            del self.last_seen[partition]  # Its positions begin again.
        for case in self.cases:
            for member in case.members:
                event = member.sighting.event
                is_open = event.type == "poisoning" and not member.has_ended
                if is_open and event.partition == partition and era_of(event.id) < era:
                    member.has_ended = True
                    summary = (
                        f"A reset made partition {partition} forget this attack, which may go on "
                        "unseen: check the records of its new warm-up before you train on them."
                    )
                    closing = replace(member.sighting, time=max(1000 * era, member.sighting.time))
                    yield replace(self._revise(case, closing), summary=summary)


class IncidentTask(Task):
    KEY = b"incidents"

    def __init__(self, outbox: Outbox, watch: Watch, partitions: int) -> None:
        super().__init__(outbox)
        self._desk = _Desk(partitions, watch.false_pages_per_day, watch.incident_seconds)

    def process(self, records: Sequence[Record]) -> None:
        for sighting, is_history in self._sightings(records):
            desk, earlier = self._desk, self._desk.pages()
            if incident := desk.add(sighting):
                self.outbox.incident(incident)
                if not is_history:
                    desk.page_times |= {cause: time.time() for _, cause in desk.pages() - earlier}
        self.publish()

    def begin(self, discarded: bytes | None, reset_at: int | None, reader: Reader) -> None:
        """A desk that was lost with partition 0 learns again which incidents it must still end."""
        if reset_at is not None:
            place = self.outbox.topics[Role.VERDICTS], 0
            retained = reader.extent(*place)
            heard = range(retained.start, min(reset_at, retained.stop))[-_REREAD_VERDICTS:]
            for sighting, _ in self._sightings(reader.read(*place, heard)):
                self._desk.add(sighting)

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

    def _sightings(self, records: Sequence[Record]) -> Iterator[tuple[Sighting, bool]]:
        """Each with whether it is of history. Resets are dealt with on the way."""
        for record in records:
            headers = dict(record.headers)
            if RESET_HEADER in headers:
                for reset in messages_in([record], ResetMessage):
                    self._note_era(reset.partition, reset.era)
            else:
                for message in messages_in([record], SightingMessage):
                    event = message.sighting.event
                    self._note_era(event.partition, era_of(event.id))
                    yield message.sighting, HISTORY_HEADER in headers

    def _note_era(self, partition: int, era: int) -> None:
        for incident in self._desk.forget(partition, era) if era else ():
            self.outbox.incident(incident)
