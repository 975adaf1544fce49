"""What each of a monitor's topics is set to, and which components read and write it.

Creating the topics, checking them and the list of ACLs all follow from this table.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from driftsieve.topics.names import MonitorTopics, Role

Component = Literal["agent", "verifier", "publish", "reset", "operator"]

MESSAGE_BYTES = "max.message.bytes"
USUAL_MESSAGE_BYTES = 1_048_588
"""Kafka's default, which is enough for every message of our own."""

_WRITTEN_BYTES = 1_000_000
"""The most that our producers send at once. A larger record goes in parts."""

_HEADER_ROOM = 65_536
_HOUR_MS = 60 * 60 * 1000
_DAY_MS = 24 * _HOUR_MS
_POLICY = "cleanup.policy"
_IN_SYNC = "min.insync.replicas"
_COMPACTED = {_POLICY: "compact", "segment.bytes": str(16 * 2**20)}


@dataclass(frozen=True)
class Use:
    readers: tuple[Component, ...] = ()
    writers: tuple[Component, ...] = ("agent",)
    settings: Mapping[str, str] = field(default_factory=dict)
    carries_input: bool = False
    """It holds the user's records, which may be as large as their own topic allows."""
    is_partitioned: bool = True
    """It has a partition for each of the input's, and not just one."""
    is_optional: bool = False
    """Only the monitors whose settings call for it have it."""


USES = {
    Role.EVENTS: Use(("operator",)),
    Role.INCIDENTS: Use(("operator",)),
    Role.CLEAN: Use(("operator",), ("agent", "operator"), carries_input=True),
    Role.QUARANTINE: Use(("operator",), carries_input=True),
    Role.DEAD_LETTER: Use(carries_input=True),
    Role.MISCLASSIFIED: Use(("verifier",), settings={"retention.ms": str(_DAY_MS)}),
    # A model must outlive the rows that refer to it.
    Role.MODELS: Use(("verifier",), settings={"retention.ms": str(2 * _DAY_MS)}),
    Role.EPSILON: Use(("agent", "operator"), writers=("verifier",)),
    Role.TIMELINE: Use(("operator",)),
    Role.VERDICTS: Use(("agent", "operator")),
    Role.STATE: Use(
        ("agent",), ("agent", "reset"), _COMPACTED | {"delete.retention.ms": str(_HOUR_MS)}
    ),
    Role.NETWORKS: Use(
        ("verifier", "publish"), ("publish",), _COMPACTED, is_partitioned=False, is_optional=True
    ),
    Role.JOINED: Use(("agent",), carries_input=True, is_optional=True),
    Role.JOIN_STEPS: Use(("agent",), is_optional=True),
    # No agent knows of it, so a deployment that lacks it, or the rights to it, still starts.
    Role.RELEASES: Use(
        ("operator",), ("operator",), {"retention.ms": "-1"}, is_partitioned=False, is_optional=True
    ),
}
USUAL_ROLES = tuple(role for role, use in USES.items() if not use.is_optional)


@dataclass(frozen=True)
class Shape:
    """A topic, as it is or as it should be."""

    partitions: int
    replicas: int
    settings: Mapping[str, str]
    """Empty for an existing topic whose settings we may not see."""


def plan_topics(
    topics: MonitorTopics, roles: Iterable[Role], partitions: int, replicas: int, input_bytes: int
) -> dict[str, Shape]:
    """Every output of input partition `n` goes to partition `n` of its topic."""

    def shape(use: Use) -> Shape:
        largest = min(input_bytes + _HEADER_ROOM, 2**31 - 1) if use.carries_input else 0
        settings = {
            # A cluster that compacts by default would refuse our records without keys.
            _POLICY: "delete",
            MESSAGE_BYTES: str(max(largest, USUAL_MESSAGE_BYTES)),
            # With a single copy in sync, an acknowledged record is lost with its broker.
            _IN_SYNC: str(2 if replicas >= 3 else 1),
        }
        count = partitions if use.is_partitioned else 1
        return Shape(count, replicas, {**settings, **use.settings})

    return {topics[role]: shape(USES[role]) for role in roles}


def unfit_settings(found: Shape, wanted: Shape) -> Iterator[tuple[str, str]]:
    """The settings of an existing topic that can lose records, each with what is wrong."""
    has, needs, harms = {**wanted.settings, **found.settings}, wanted.settings, {}
    if has[_POLICY] != needs[_POLICY]:
        is_kept = needs[_POLICY] == "compact"
        harms[_POLICY] = "retention deletes what it must keep" if is_kept else "it drops records"
    if int(has[MESSAGE_BYTES]) < _WRITTEN_BYTES:
        harms[MESSAGE_BYTES] = "it refuses the largest records"
    if int(has[_IN_SYNC]) < int(needs[_IN_SYNC]) < found.replicas:
        harms[_IN_SYNC] = "records can be lost with one broker"
    for key, harm in harms.items():
        yield key, f"has {key}={has[key]}, so {harm}; it needs {needs[key]}"
