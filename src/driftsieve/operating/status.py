"""How a monitor stands, from its group's offsets and the ends of its topics."""

from typing import Literal

import msgspec

from driftsieve.agents.checkpoints import Mark
from driftsieve.monitor.incidents import Incident
from driftsieve.operating.deployment import Deployment
from driftsieve.operating.incidents import MOST_REVISIONS, read_incidents
from driftsieve.operating.ledger import Release, read_history
from driftsieve.reports.moments import now
from driftsieve.topics.connection import AccessError, BrokerError
from driftsieve.topics.names import MonitorTopics, Place, Role

STATUS_FORMAT = 1

_LATE_SECONDS = 60.0
_LATE_CHECKPOINTS = 3
_MOST_RELEASES = 100

Pace = Literal["caught up", "keeping up", "behind", "stalled"]
_WORST_FIRST: tuple[Pace, ...] = ("stalled", "behind", "keeping up", "caught up")


class PartitionStatus(msgspec.Struct, frozen=True):
    topic: str
    partition: int
    state: Pace
    committed: int | None
    end: int
    lag: int
    waiting: int


class OpenIncident(Incident, frozen=True, kw_only=True):
    released_rows: int


class MonitorStatus(msgspec.Struct, kw_only=True):
    """`docs/status.md` describes each field."""

    name: str
    state: Pace | Literal["not started", "stopped", "unknown"]
    agents: int | None = None
    topic: str | None = None
    lag: int | None = None
    waiting: int | None = None
    verifier_lag: int | None = None
    partitions: list[PartitionStatus] = []
    open_incidents: list[OpenIncident] = []
    releases: list[Release] = []
    notes: list[str] = []


class Status(msgspec.Struct, kw_only=True):
    format: int = STATUS_FORMAT
    time: int
    monitors: list[MonitorStatus]


def read_status(deployment: Deployment, monitors: list[MonitorTopics]) -> Status:
    """Among several monitors, one that may not be read, or is deleted, does not hide the rest."""
    status = Status(time=now(), monitors=[])
    for topics in monitors:
        try:
            status.monitors.append(_monitor_status(deployment, topics))
        except AccessError as error:
            if len(monitors) == 1:
                raise
            denied = MonitorStatus(name=topics.monitor, state="unknown", notes=[str(error)])
            status.monitors.append(denied)
        except BrokerError:
            deployment.look_again()
            if len(monitors) == 1 or topics[Role.EVENTS] in deployment.sizes:
                raise
    return status


def _monitor_status(deployment: Deployment, topics: MonitorTopics) -> MonitorStatus:
    status = MonitorStatus(name=topics.monitor, state="not started")
    if not deployment.has(topics[Role.EVENTS]):
        status.topic = deployment.input_topic(topics, {})
        return status
    deployment.require(topics)
    status.agents = deployment.members(topics.group)
    commits = deployment.commits(topics.group)
    status.topic = deployment.input_topic(topics, commits)
    if commits and status.topic and deployment.has(status.topic):
        _add_lag(status, deployment, topics, commits)
    elif commits or status.agents or any(deployment.ends(topics[Role.STATE]).values()):
        status.state = "unknown"
        status.notes.append("Its group has no offsets on an input topic that can be seen.")
    if status.agents == 0 and status.state != "not started":
        status.state = "stopped"
    status.verifier_lag = _verifier_lag(deployment, topics)
    _add_incidents(status, deployment, topics)
    return status


def _add_lag(
    status: MonitorStatus, deployment: Deployment, topics: MonitorTopics, commits: dict[Place, Mark]
) -> None:
    """The commit is the next offset to read. Its note has the oldest that awaits a route."""
    inputs = dict.fromkeys(filter(None, (status.topic, deployment.judged_topic(topics, commits))))
    retained = deployment.sweeper.extents(p for topic in inputs for p in deployment.places(topic))
    unread, is_changed = {}, False
    for place, offsets in retained.items():
        reached = commits[place].offset if place in commits else offsets.start
        is_changed |= reached > offsets.stop
        unread[place] = (
            offsets if reached > offsets.stop else offsets[max(reached - offsets.start, 0) :]
        )
    if is_changed:
        status.notes.append("It has read past the end of its input, which may have been recreated.")

    seconds = max(_LATE_SECONDS, _LATE_CHECKPOINTS * deployment.settings.checkpoint_seconds)
    lately = now() - int(1000 * seconds)
    late = {place for place, old in deployment.between(unread, None, lately).items() if old}
    saved = deployment.extents(topics[Role.STATE], {number for _, number in late})
    moving = {number for (_, number), new in deployment.between(saved, lately, None).items() if new}
    for place, offsets in unread.items():
        state: Pace = "keeping up" if offsets else "caught up"
        if place in late:
            state = "behind" if place[1] in moving else "stalled"
        mark = commits.get(place)
        committed, waiting = (mark.offset, mark.offset - mark.oldest) if mark else (None, 0)
        end = retained[place].stop
        status.partitions.append(
            PartitionStatus(*place, state, committed, end, len(offsets), waiting)
        )
    status.state = min((each.state for each in status.partitions), key=_WORST_FIRST.index)
    status.lag = sum(each.lag for each in status.partitions)
    status.waiting = sum(each.waiting for each in status.partitions)


def _verifier_lag(deployment: Deployment, topics: MonitorTopics) -> int | None:
    places = deployment.places(topics[Role.MISCLASSIFIED])
    try:
        commits = deployment.commits(deployment.settings.verifier.group, places)
    except AccessError:  # The workers may well have a group that these settings do not name.
        return None
    if not commits:
        return None
    return sum(
        max(each.stop - max(each.start, commits[place].offset if place in commits else 0), 0)
        for place, each in deployment.sweeper.extents(places).items()
    )


def _add_incidents(status: MonitorStatus, deployment: Deployment, topics: MonitorTopics) -> None:
    found, is_cut = read_incidents(deployment, topics)
    if is_cut:
        status.notes.append(f"Only the last {MOST_REVISIONS:,} revisions of incidents were read.")
    history = read_history(deployment, topics)
    status.releases = history.releases[-_MOST_RELEASES:]
    ongoing = [latest.incident() for latest in found.values() if latest.is_ongoing]
    status.open_incidents = [
        OpenIncident(**msgspec.structs.asdict(each), released_rows=history.rows_of(each.events))
        for each in ongoing
    ]
