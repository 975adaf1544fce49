"""What alerts need to know of a partition. It is saved with the partition's state.

Alerts rest on these, and not on counters: a counter starts again with each process, and shows
Prometheus no rise that comes before the first scrape.
"""

import time

import msgspec

from driftsieve.topics.reader import Record

HISTORY_HEADER = "driftsieve-history"
"""On `verdicts`, it marks those that must raise no alert."""

_HISTORY_SECONDS = 3600


class History(msgspec.Struct, frozen=True):
    """The records that were old when the monitor began.

    Producers choose their timestamps, so the offset keeps a backdated record from counting.
    """

    stop: int = 0
    until: int = 0
    """In milliseconds since 1970."""

    @classmethod
    def before(cls, offset: int) -> "History":
        return cls(offset, int(1000 * (time.time() - _HISTORY_SECONDS)))

    def holds(self, record: Record) -> bool:
        return record.offset < self.stop and record.timestamp < self.until


class Standing(msgspec.Struct):
    history: History = History()
    is_in_history: bool = False
    """Whether the latest usable record was."""
    verdict_times: dict[str, float] = {}
    """When the last of each type was reached, history aside, in seconds since 1970."""
