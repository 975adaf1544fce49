"""Which tasks a monitor runs on each partition, and the topic that each reads."""

from collections.abc import Callable
from typing import NamedTuple

from driftsieve.agents.incident_task import IncidentTask
from driftsieve.agents.join_task import JoinTask
from driftsieve.agents.joined_tasks import FeatureTask, JoinedMonitorTask
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.settings import Watch
from driftsieve.agents.tasks import EpsilonTask, MonitorTask, Task
from driftsieve.topics.names import Role


class Job(NamedTuple):
    topic: str
    new_task: Callable[[Outbox], Task]
    is_users: bool = False
    """Whether the topic is the user's, so that the monitor's `start` applies to it."""


def jobs_of(watch: Watch, partition: int, partitions: int) -> list[Job]:
    """Partition 0 has every job. The monitor's comes before that of its epsilon*."""
    topics = watch.topics
    jobs = [
        Job(watch.topic, lambda outbox: MonitorTask(outbox, watch), is_users=True),
        Job(topics[Role.EPSILON], lambda outbox: EpsilonTask(outbox, watch)),
    ]
    if watch.labels:
        jobs[0] = Job(topics[Role.JOINED], lambda outbox: JoinedMonitorTask(outbox, watch))
        jobs.append(Job(watch.topic, lambda outbox: FeatureTask(outbox, watch), is_users=True))
        if partition == 0 or watch.labels.co_partitioned:
            jobs.append(Job(topics[Role.JOIN_STEPS], lambda out: JoinTask(out, watch, partitions)))
    if partition == 0:  # All verdicts go to one partition, so that one agent sees them all.
        jobs.append(Job(topics[Role.VERDICTS], lambda out: IncidentTask(out, watch, partitions)))
    return jobs
