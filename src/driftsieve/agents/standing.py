"""What alerts need to know of a partition. It is saved with the partition's state.

Alerts rest on these, and not on counters: a counter starts again with each process, and shows
Prometheus no rise that comes before the first scrape.
"""

import msgspec

HISTORY_HEADER = "driftsieve-history"
"""On `joined` and `verdicts`, it marks what must raise no alert."""
RESET_HEADER = "driftsieve-reset"
"""On `verdicts`, it marks a `ResetMessage`."""

_HISTORY_SECONDS = 3600


class History(msgspec.Struct, frozen=True):
    """The records that were old when the monitor began.

    Producers choose their timestamps, so the offset keeps a backdated record from counting.
    """

    stop: int = 0
    until: int = 0
    """In milliseconds since 1970."""

    @classmethod
    def before(cls, offset: int, now: int) -> "History":
        return cls(offset, now - 1000 * _HISTORY_SECONDS)

    def holds(self, offset: int, timestamp: int) -> bool:
        return offset < self.stop and timestamp < self.until


class Standing(msgspec.Struct):
    history: History = History()
    is_in_history: bool = False
    """Whether the latest usable record was."""
    verdict_times: dict[str, float] = {}
    """When the last of each type was reached, history aside, in seconds since 1970."""
