"""The names of a monitor's topics and consumer groups."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from driftsieve.errors import InputError

VERIFIER_GROUP = "driftsieve.verifiers"
READER_GROUP = "driftsieve.readers"

ID_HEADER = "driftsieve-id"
EVENT_HEADER = "driftsieve-event"
RELEASED_HEADER = "driftsieve-released"
NUMBER_HEADER = "driftsieve-joined"
DRILL_HEADER = "x-driftsieve-drill"

_LEGAL_NAME = re.compile(r"[A-Za-z0-9._-]+")
_LONGEST_TOPIC = 249
_LONGEST_MONITOR = 220

Place = tuple[str, int]
"""A topic and one of its partitions."""


class Role(StrEnum):
    EVENTS = "events"
    INCIDENTS = "incidents"
    CLEAN = "clean"
    QUARANTINE = "quarantine"
    DEAD_LETTER = "dead-letter"
    MISCLASSIFIED = "misclassified"
    MODELS = "models"
    EPSILON = "epsilon"
    TIMELINE = "timeline"
    VERDICTS = "verdicts"
    STATE = "state"
    NETWORKS = "networks"
    JOINED = "joined"
    JOIN_STEPS = "join-steps"
    RELEASES = "releases"


def check_name(name: str, kind: str = "topic", longest: int = _LONGEST_TOPIC) -> None:
    if not _LEGAL_NAME.fullmatch(name) or len(name) > longest or name in (".", ".."):
        raise InputError(
            f"{name!r} is no {kind} name: use up to {longest} letters, digits, '.', '_' or '-'"
        )


@dataclass(frozen=True)
class MonitorTopics:
    """
    >>> MonitorTopics("payments")[Role.EVENTS]
    'driftsieve.payments.events'
    """

    monitor: str

    def __post_init__(self) -> None:
        check_name(self.monitor, "monitor", _LONGEST_MONITOR)

    def __getitem__(self, role: Role) -> str:
        return f"driftsieve.{self.monitor}.{role}"

    @classmethod
    def owning(cls, topic: str) -> "MonitorTopics":
        """The monitor that one of these topics belongs to."""
        return cls(topic.removeprefix("driftsieve.").rpartition(".")[0])

    @property
    def group(self) -> str:
        """The consumer group of this monitor's agents."""
        return f"driftsieve.{self.monitor}"


def monitors_among(topics: Iterable[str]) -> list[str]:
    """
    >>> monitors_among(["driftsieve.card.payments.events", "driftsieve.events", "payments"])
    ['card.payments']
    """
    pattern = re.compile(pattern_for(Role.EVENTS, []))
    return sorted(MonitorTopics.owning(topic).monitor for topic in topics if pattern.match(topic))


def pattern_for(role: Role, monitors: list[str]) -> str:
    """A subscription to one role of these monitors, or of all if the list is empty."""
    names = "|".join(MonitorTopics(name).monitor.replace(".", "[.]") for name in monitors)
    return f"^driftsieve[.]({names or '.+'})[.]{role}$"
