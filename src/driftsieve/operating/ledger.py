"""The `releases` topic: who released what, and whose turn it is.

Each note names the offset at which its writer expects it, and counts only if it landed there. So
a note that counts was written knowing all before it, and of two that race, the first alone counts.
That is a compare-and-swap, on any broker and with no clock.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Literal

import msgspec
from confluent_kafka import Message

from driftsieve.errors import DriftsieveError, InputError
from driftsieve.operating.deployment import Deployment
from driftsieve.topics.connection import BrokerError, Connection
from driftsieve.topics.names import MonitorTopics, Role
from driftsieve.topics.patience import Patience
from driftsieve.topics.sender import Sender
from driftsieve.topics.sweeps import Sweeper

RELEASE_FORMAT = 1
LEASE_SECONDS = 20.0

_WRITING_SHARE = 0.5
"""Of a lease. The rest lets what is already on its way to a broker arrive."""
_RENEWING_SHARE = 0.1


class Release(msgspec.Struct, frozen=True, kw_only=True):
    """One note on one run of `release`. `docs/status.md` describes each field."""

    format: int = RELEASE_FORMAT
    offset: int = -1
    id: str
    monitor: str
    of: str
    by: str
    reason: str = ""
    state: Literal["running", "done", "stopped"] = "running"
    time: int = 0
    lease_seconds: Annotated[float, msgspec.Meta(gt=0, le=3600)] = LEASE_SECONDS
    rows: dict[str, int] = {}
    through: dict[str, int] = {}
    quarantine_offsets: dict[str, int] = {}
    clean_offsets: dict[int, int] = {}

    @property
    def total(self) -> int:
        return sum(self.rows.values())


class _Versioned(msgspec.Struct):
    format: int


class History:
    """What the notes that count add up to."""

    def __init__(self) -> None:
        self.last: Release | None = None
        self.through: dict[str, int] = {}
        """For each verdict, the position up to which its rows are released."""
        self.quarantine_offsets: dict[str, int] = {}
        """For each verdict, where one of its released rows lies."""
        self._runs: dict[str, Release] = {}

    @property
    def unfinished(self) -> Release | None:
        return self.last if self.last and self.last.state == "running" else None

    @property
    def releases(self) -> list[Release]:
        """Oldest first, without those that found nothing left to do."""
        return [run for run in self._runs.values() if run.total or run.state == "running"]

    def rows_of(self, events: Iterable[str]) -> int:
        return sum(run.rows.get(event, 0) for event in events for run in self._runs.values())

    def read(self, messages: Iterable[Message]) -> None:
        for message in messages:
            value = message.value() or b""
            try:
                if (found := msgspec.json.decode(value, type=_Versioned).format) > RELEASE_FORMAT:
                    raise InputError(f"{message.topic()} has format {found}; upgrade driftsieve")
                note = msgspec.json.decode(value, type=Release)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                continue
            if note.offset == message.offset():
                self.add(note)

    def add(self, note: Release) -> None:
        self.last = self._runs[note.id] = note
        self.quarantine_offsets |= note.quarantine_offsets
        for event, position in note.through.items():
            self.through[event] = max(position, self.through.get(event, -1))


def read_history(deployment: Deployment, topics: MonitorTopics) -> History:
    history = History()
    history.read(deployment.sweeper.messages(deployment.extents(topics[Role.RELEASES], [0])))
    return history


class LostTurnError(DriftsieveError):
    """Another run took this one for dead."""


class Turn(Patience):
    """The right to release a monitor's rows, which one run has at a time.

    As a sender's patience, it gives up well before another run may take over.
    """

    def __init__(self, connection: Connection, topics: MonitorTopics) -> None:
        super().__init__()
        self.history, self._place = History(), (topics[Role.RELEASES], 0)
        self._sweeper, self._sender = Sweeper(connection), Sender(connection)
        self._end, self._noted_at = 0, 0.0
        self._note: Release | None = None

    def close(self) -> None:
        self._sweeper.close()

    def take(self, mine: Callable[[], Release], on_wait: Callable[[Release], None]) -> Release:
        """Wait for the turn, and return the note that took it.

        That is `mine()`, unless a run died with the turn: then it is that run's, to be closed.
        """
        watched, since, awaited = None, 0.0, None
        while True:
            self._catch_up()
            if (holder := self.history.unfinished) is None:
                if self._swap(note := mine(), self.history.last):
                    return note
                continue
            if holder != watched:
                watched, since = holder, time.monotonic()
            if holder.id != awaited:
                awaited = holder.id
                on_wait(holder)
            if time.monotonic() < since + holder.lease_seconds:
                time.sleep(0.1)
            elif self._swap(holder, holder):
                return holder

    def write(self, note: Release) -> None:
        if not self._swap(note, self._note):
            raise LostTurnError(
                f"this run was held up for over {note.lease_seconds:g} seconds, and another has "
                "taken over"
            )

    def keep(self) -> None:
        """Show that the run is alive, where it has nothing new to note."""
        silence = time.monotonic() - self._noted_at
        if self._note and silence > _RENEWING_SHARE * self._note.lease_seconds:
            self.write(self._note)

    @property
    def is_due(self) -> bool:
        return self._is_older_than(_RENEWING_SHARE)

    def check(self) -> None:
        if self._is_older_than(_WRITING_SHARE):
            raise BrokerError(
                "this run or the broker was held up, and rows were not delivered in time"
            )

    def attempts(self, goal: str, of: str = "the broker") -> Iterator[None]:
        while True:
            self.check()
            yield

    def _is_older_than(self, share: float) -> bool:
        if (note := self._note) is None:
            return True
        # The monotonic clock stands still while a laptop sleeps, and the other can be set back.
        age = max(time.monotonic() - self._noted_at, time.time() - note.time / 1000)
        return age > share * note.lease_seconds

    def _catch_up(self) -> None:
        retained = self._sweeper.extents([self._place])[self._place]
        unread = range(max(retained.start, self._end), retained.stop)
        self.history.read(self._sweeper.messages({self._place: unread}))
        self._end = max(self._end, retained.stop)

    def _swap(self, note: Release, after: Release | None) -> bool:
        """Append a note, unless one that counts has followed `after`."""
        while self.history.last == after:
            note = msgspec.structs.replace(note, offset=self._end)
            sent_at = time.monotonic()
            if self._sender.send_and_wait(*self._place, [msgspec.json.encode(note)]) == [self._end]:
                self.history.add(note)
                self._note, self._noted_at, self._end = note, sent_at, self._end + 1
                return True
            self._catch_up()
        return False
