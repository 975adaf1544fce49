"""The tasks of one partition: how they resume together, and what they save."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from driftsieve.agents.checkpoints import Checkpoint, CheckpointStore, Found, Mark, Saved
from driftsieve.agents.eras import Era
from driftsieve.agents.jobs import Job, jobs_of
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.settings import Watch
from driftsieve.agents.tasks import EpsilonTask, MonitorTask, Task
from driftsieve.errors import InputError
from driftsieve.topics.names import Role
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender

log = logging.getLogger(__name__)


class HaltError(InputError):
    """One partition cannot go on. The monitor's others can."""


@dataclass
class Site:
    """What the partitions of one monitor share."""

    watch: Watch
    topic_identity: str
    """Differs if the watched topic is another one, even under the same name."""
    partition_count: int
    sender: Sender
    reader: Reader
    metrics: AgentMetrics

    def store(self, partition: int) -> CheckpointStore:
        return CheckpointStore(self.sender, self.watch.topics[Role.STATE], partition)

    def note_lost(self, topic: str, partition: int, offsets: range) -> None:
        ends = offsets[0], offsets[-1]
        log.error("%s partition %d: offsets %d to %d were deleted unread", topic, partition, *ends)
        if topic != self.watch.topics[Role.EPSILON]:
            self.metrics.note_lost(len(offsets))


@dataclass
class Member:
    task: Task
    next_offset: int


@dataclass
class Crew:
    site: Site
    partition: int
    members: dict[str, Member] = field(default_factory=dict)
    """By the topic that each reads."""
    marks: dict[str, Mark] = field(default_factory=dict)
    """Where they stood at the last checkpoint, or nothing if one is due."""
    saved_progress: int = 0
    _era: Era = field(default_factory=Era)
    _first_partitions: int = 0
    _progress_base: int = 0

    def __post_init__(self) -> None:
        self.store = self.site.store(self.partition)

    @property
    def has_moved(self) -> bool:
        saved = {topic: mark.offset for topic, mark in self.marks.items()}
        return saved != {topic: member.next_offset for topic, member in self.members.items()}

    def send_checkpoint(self) -> None:
        progress, tasks = self._progress_base + self._offsets(), {}
        for topic, member in self.members.items():
            task, offset = member.task, member.next_offset
            oldest = offset if task.oldest_held is None else task.oldest_held
            tasks[task.KEY.decode()] = Saved(offset, oldest, task.snapshot())
            self.marks[topic] = Mark(offset, oldest, progress)
        checkpoint = Checkpoint(
            watched=self.site.topic_identity,
            first_partitions=self._first_partitions,
            era=self._era,
            progress=progress,
            tasks=tasks,
        )
        self.store.send(checkpoint)
        self.saved_progress = progress

    def close(self) -> None:
        for member in self.members.values():
            member.task.close()

    def resume(self, committed: Mapping[str, Mark], reader: Reader) -> None:
        """Carry on from the furthest whole checkpoint, given what the group has committed."""
        watch = self.site.watch
        try:
            self._resume(committed, reader)
        except InputError as error:
            self.close()
            name, is_alone = watch.topics.monitor, isinstance(error, HaltError)
            command = (
                f"driftsieve reset --monitor {name}" + is_alone * f" --partition {self.partition}"
            )
            raise (HaltError if is_alone else InputError)(
                f"monitor {name!r} cannot resume {watch.topic} partition {self.partition}: "
                f"{error}; to start afresh, run `{command}`"
            ) from error

    def _resume(self, committed: Mapping[str, Mark], reader: Reader) -> None:
        site, place = self.site, (self.site.watch.topic, self.partition)
        found = self.store.load(reader, max((m.progress for m in committed.values()), default=0))
        checkpoint, is_intact = found.checkpoint, not found.is_damaged
        if checkpoint and checkpoint.watched != site.topic_identity:
            cause = f"it watched {checkpoint.watched}, and this is {site.topic_identity}"
            self._reset(found, InputError(cause), earlier_offsets=0)
            checkpoint, committed = None, {}
        elif checkpoint:
            self._era, self._first_partitions = checkpoint.era, checkpoint.first_partitions
            if found.is_damaged:
                log.error("%s partition %d: a checkpoint is damaged; using an older one", *place)
                site.metrics.note_recovery("older-checkpoint")
        elif found.is_damaged or any(mark.offset for mark in committed.values()):
            reached = committed.get(self._jobs()[0].topic, Mark(0, 0)).offset
            self._reset(found, HaltError("its checkpoints are damaged or gone"), reached)
        else:
            committed = {}
        self._first_partitions = self._first_partitions or self._count_at_first(reader)

        tasks, era = checkpoint.tasks if checkpoint else {}, self._era
        for job in self._jobs():
            retained, task = reader.extent(job.topic, self.partition), self._new_task(job)
            saved, start = tasks.get(task.KEY.decode()), None
            if saved is None and not checkpoint and job.topic in committed:
                start = committed[job.topic].oldest
            elif saved and isinstance(task, EpsilonTask) and self._era != era:
                start = saved.next_offset
            elif saved:
                try:
                    if self._restore(task, saved, retained, reader):
                        self._enlist(job, task, saved.next_offset, retained, "resuming")
                        continue
                except InputError as error:
                    is_monitor = isinstance(task, MonitorTask)
                    self._reset(found, error, min(saved.next_offset, retained.stop), is_monitor)
                    start = saved.oldest
                task.close()
                task = self._new_task(job)
            if start is None:
                is_new = self.partition >= self._first_partitions
                is_latest = job.is_users and site.watch.start == "latest" and not is_new
                start = retained.stop if is_latest else retained.start
            self._enlist(job, task, min(start, retained.stop), retained, "starting")
            is_intact = False

        for member in self.members.values():
            member.task.outbox.era = self._era
        if checkpoint and checkpoint.progress and is_intact:
            self.saved_progress = checkpoint.progress
            for topic, member in self.members.items():
                saved = tasks[member.task.KEY.decode()]
                self.marks[topic] = Mark(saved.next_offset, saved.oldest, checkpoint.progress)
            self._progress_base = checkpoint.progress - sum(m.offset for m in self.marks.values())
        else:
            self._progress_base = found.progress + 1 - self._offsets()

    def _restore(self, task: Task, saved: Saved, retained: range, reader: Reader) -> bool:
        if saved.next_offset > retained.stop:
            raise HaltError(
                f"it had reached offset {saved.next_offset}, but the partition ends at "
                f"{retained.stop}"
            )
        return task.restore(saved.snapshot, reader)

    def _reset(
        self, found: Found, cause: InputError, earlier_offsets: int, is_new_era: bool = True
    ) -> None:
        """Only an operator can let state go."""
        if not found.may_reset:
            raise cause
        place = self.site.watch.topic, self.partition
        log.warning("%s partition %d: starting afresh, as `reset` allows: %s", *place, cause)
        self.site.metrics.note_recovery("reset")
        if is_new_era:
            self._era = Era(max(int(time.time()), self._era.number + 1), earlier_offsets)

    def _enlist(self, job: Job, task: Task, offset: int, retained: range, verb: str) -> None:
        if lost := range(offset, retained.start):
            self.site.note_lost(job.topic, self.partition, lost)
        self.members[job.topic] = Member(task, offset := max(offset, retained.start))
        if job.is_users:
            log.info("%s partition %d: %s at offset %d", job.topic, self.partition, verb, offset)

    def _count_at_first(self, reader: Reader) -> int:
        """Partitions that were added later are read whole, even with `start = "latest"`."""
        if self.partition and self.site.watch.start == "latest":
            first = self.site.store(0).load(reader).checkpoint
            if first and first.first_partitions and first.watched == self.site.topic_identity:
                return first.first_partitions
        return self.site.partition_count

    def _jobs(self) -> list[Job]:
        return jobs_of(self.site.watch, self.partition, self.site.partition_count)

    def _new_task(self, job: Job) -> Task:
        site = self.site
        return job.new_task(Outbox(site.sender, site.watch.topics, self.partition, site.metrics))

    def _offsets(self) -> int:
        return sum(member.next_offset for member in self.members.values())
