"""Copies quarantined rows to `clean`, once.

No transaction does it: consumers that read uncommitted records would see a killed run's rows
twice, and an open one would hold `clean` up for all others. Instead:

1. A run takes the turn on `releases`, and notes there where `clean` ends.
2. It writes rows in order, and every few seconds notes how far the broker has them.
3. The run after one that died waits out its lease, and reads `clean` from its last note on. What
   it finds there is exactly what the dead run delivered.
"""

import secrets
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from confluent_kafka import TIMESTAMP_CREATE_TIME

from driftsieve.errors import DriftsieveError
from driftsieve.operating.held_rows import CLOCK_SKEW_MS, HeldRows, Tally, released_in
from driftsieve.operating.ledger import LEASE_SECONDS, History, Release, Turn
from driftsieve.reports.moments import now
from driftsieve.topics.connection import AccessError
from driftsieve.topics.names import RELEASED_HEADER, Role
from driftsieve.topics.rights import topic_rights
from driftsieve.topics.sender import Sender

_EXPIRY_SHARE = 0.75
"""Of a lease: after the run has stopped writing, and before another may take over."""


@dataclass
class Releaser:
    held: HeldRows
    say: Callable[[str], None]
    lease_seconds: float = LEASE_SECONDS

    def __post_init__(self) -> None:
        self._deployment, self._topics = self.held.deployment, self.held.topics
        self._clean, self._ledger = self._topics[Role.CLEAN], self._topics[Role.RELEASES]

    def count(self, history: History) -> Tally:
        """What a release would copy now. It writes nothing."""
        through = self._through(history, lambda: None)
        if note := history.unfinished:
            through |= self._settled(note, lambda: None).through
        tally = Tally(through)
        for _ in self.held.unreleased(tally):
            pass
        return tally

    def has_work(self, history: History) -> bool:
        if history.unfinished:
            return True
        self.held.skip_released(history)
        with closing(self.held.unreleased(Tally(dict(history.through)))) as chunks:
            return any(chunks)

    def prepare(self) -> None:
        """Fail before anything is written, if a right or the topic is missing."""
        deployment, cluster = self._deployment, self._deployment.cluster
        if not deployment.has(self._ledger):
            cluster.ensure_monitor(self._topics, 1, [Role.RELEASES], [self._clean])
            deployment.sizes[self._ledger] = 1
        if not deployment.has(self._clean):
            raise AccessError(f"there is no topic {self._clean}; run `driftsieve topics`")
        cluster.require(topic_rights("operator", self._topics, [Role.CLEAN, Role.RELEASES]))

    def release(self, by: str, reason: str = "") -> Release:
        """Returns the run's last note."""
        self.prepare()
        mine = Release(
            id=f"release:{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}:{secrets.token_hex(4)}",
            monitor=self._topics.monitor,
            of=self.held.target.id,
            by=by,
            reason=reason,
            lease_seconds=self.lease_seconds,
        )
        with closing(Turn(self._deployment.connection, self._topics)) as turn:
            # Made first, as it takes half a second to get ready.
            sender = Sender(self._deployment.connection, turn, self._producer_settings())
            while (note := turn.take(lambda: self._now(mine), self._announce_wait)).id != mine.id:
                turn.write(closed := self._settled(note, turn.keep))
                self.say(f"That run had stopped, after releasing {closed.total:,} rows.")
            try:
                return self._copy(note, turn, sender)
            except KeyboardInterrupt:
                with suppress(DriftsieveError):  # This only saves the next run its wait.
                    sender.flush()
                    if (last := turn.history.unfinished) and last.id == mine.id:
                        turn.write(self._settled(last, turn.keep))
                raise
            except DriftsieveError as error:
                advice = "run the release again, which skips the rows that arrived"
                raise type(error)(f"{error}; {advice}") from error
            finally:
                sender.discard()

    def _producer_settings(self) -> dict[str, object]:
        return {
            # No row arrives after one that failed, so the last on `clean` says which are there.
            "enable.gapless.guarantee": True,
            # A suspended process would otherwise send its queue on waking, before it could be told.
            "delivery.timeout.ms": int(1000 * _EXPIRY_SHARE * self.lease_seconds),
        }

    def _copy(self, note: Release, turn: Turn, sender: Sender) -> Release:
        tally = Tally(self._through(turn.history, turn.keep))
        clean, mark, delivered = self._clean, (RELEASED_HEADER, note.id.encode()), note
        for messages in self.held.unreleased(tally):
            if turn.is_due:
                turn.write(self._now(delivered))
            for message in messages:
                turn.check()
                headers: Any = message.headers()
                partition = message.partition() or 0
                sender.send(clean, partition, message.value(), message.key(), [*headers, mark])
            if messages:
                sender.flush()
                delivered = _with(note, tally)
        turn.write(done := self._now(msgspec.structs.replace(delivered, state="done")))
        return done

    def _now(self, note: Release) -> Release:
        """Whatever the run writes after this note lies beyond these offsets."""
        ends = self._deployment.ends(self._clean, self.held.partitions)
        offsets = {number: end for (_, number), end in ends.items()}
        return msgspec.structs.replace(note, time=now(), clean_offsets=offsets)

    def _settled(self, note: Release, keep: Callable[[], None]) -> Release:
        """The closing note of a run that wrote none."""
        deployment, starts = self._deployment, note.clean_offsets
        retained = deployment.extents(self._clean, starts)
        if any(each.start > starts[number] for (_, number), each in retained.items()):
            self.say(
                f"Note: retention has deleted the part of {self._clean} where {note.id} stopped, "
                "so the rows of its last seconds come again."
            )
        after = {p: range(max(s.start, starts[p[1]]), s.stop) for p, s in retained.items()}
        expiry = note.time + int(1000 * _EXPIRY_SHARE * note.lease_seconds)
        searched = deployment.between(after, None, expiry + CLOCK_SKEW_MS)
        tally = Tally(dict(note.through), Counter(note.rows))
        for row, message in released_in(deployment, searched, keep):
            # A run that wakes can get one row out after its queue has expired. To count that one
            # would pass over those before it.
            clock, stamp = message.timestamp()
            is_stray = clock == TIMESTAMP_CREATE_TIME and stamp > expiry
            if row.release == note.id.encode() and not is_stray:
                tally.add(row.event, row.position, message)
        return msgspec.structs.replace(_with(note, tally), state="stopped")

    def _through(self, history: History, keep: Callable[[], None]) -> dict[str, int]:
        deployment, tally = self._deployment, Tally(dict(history.through))
        self.held.skip_released(history)
        if any(each.start for each in deployment.extents(self._ledger, [0]).values()):
            # The topic was made with a retention, so only `clean` remembers the oldest releases.
            retained = deployment.extents(self._clean, self.held.partitions)
            stretches = deployment.between(retained, self.held.since, None)
            for row, message in released_in(deployment, stretches, keep):
                tally.add(row.event, row.position, message)
        return tally.through

    def _announce_wait(self, holder: Release) -> None:
        self.say(
            f"Waiting for the unfinished release by {holder.by}, which counts as stopped after "
            f"{holder.lease_seconds:g} seconds of silence."
        )


def _with(note: Release, tally: Tally) -> Release:
    through = {event: tally.through[event] for event in tally.rows}
    offsets = note.quarantine_offsets | tally.offsets
    return msgspec.structs.replace(
        note, rows=dict(tally.rows), through=through, quarantine_offsets=offsets
    )
