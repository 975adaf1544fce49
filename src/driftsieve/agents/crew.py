"""The tasks of one partition: how they resume together, and what they save."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from driftsieve.agents.checkpoints import Checkpoint, Found, Mark, Saved
from driftsieve.agents.eras import Era
from driftsieve.agents.jobs import Job, jobs_of
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.site import Site
from driftsieve.agents.tasks import EpsilonTask, MonitorTask, Task
from driftsieve.errors import InputError
from driftsieve.topics.reader import Reader

log = logging.getLogger(__name__)


class HaltError(InputError):
    """One partition cannot go on. The monitor's others can."""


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
            task.note_delivered()
            tasks[task.KEY.decode()] = Saved(offset, oldest, task.snapshot(), topic)
            self.marks[topic] = Mark(offset, oldest, progress)
        checkpoint = Checkpoint(
            watched=self.site.topic_identity,
            first_partitions=self._first_partitions,
            era=self._era,
            progress=progress,
            tasks=tasks,
        )
        self.store.send(checkpoint)
        size = sum(len(saved.snapshot) for saved in tasks.values())
        self.site.metrics.of(self.partition).set("snapshot_bytes", size)
        self.saved_progress = progress

    def close(self) -> None:
        for member in self.members.values():
            member.task.close()
        self.site.metrics.forget_partition(self.partition)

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
        for member in self.members.values():
            member.task.publish()

    def _resume(self, committed: Mapping[str, Mark], reader: Reader) -> None:
        found = self.store.load(reader, max((m.progress for m in committed.values()), default=0))
        tasks, starts = self._take_over(found, committed, reader)
        self._first_partitions = self._first_partitions or self._count_at_first(reader)
        era, is_as_saved = self._era, not found.is_damaged
        for job in self._jobs():
            retained, task = reader.extent(job.topic, self.partition), self._new_task(job)
            saved, start = tasks.get(task.KEY.decode()), starts.get(job.topic)
            if saved and isinstance(task, EpsilonTask) and self._era != era:
                start, saved = saved.next_offset, None
            try:
                is_restored = saved is not None and _restore(job, task, saved, retained, reader)
            except InputError as error:
                assert saved is not None
                is_same_log = saved.topic in ("", job.topic)
                reached = min(saved.next_offset, retained.stop) if is_same_log else 0
                self._reset(reader, error, reached, is_new_era=isinstance(task, MonitorTask))
                is_restored, start = False, saved.oldest if is_same_log else None
            if saved and is_restored:
                start = saved.next_offset
                self.marks[job.topic] = Mark(start, saved.oldest, self.saved_progress)
            elif saved:
                task.close()
                task = self._new_task(job)
            if not is_restored:
                task.begin(saved.snapshot if saved and start is not None else None, start, reader)
            task.outbox.era = self._era
            self._enlist(job, task, start, retained, "resuming" if is_restored else "starting")
        if is_as_saved and self.saved_progress and self.marks.keys() == self.members.keys():
            self._progress_base = self.saved_progress - sum(m.offset for m in self.marks.values())
        else:
            self.marks, self._progress_base = {}, found.progress + 1 - self._offsets()

    def _take_over(
        self, found: Found, committed: Mapping[str, Mark], reader: Reader
    ) -> tuple[dict[str, Saved], dict[str, int]]:
        """The saved tasks by key, or after a loss of them, the offset to start each topic at."""
        site, checkpoint = self.site, found.checkpoint
        if checkpoint is None:
            if not (found.is_damaged or any(mark.offset for mark in committed.values())):
                return {}, {}
            reached = committed.get(self._jobs()[0].topic, Mark(0, 0)).offset
            self._reset(reader, HaltError("its checkpoints are damaged or gone"), reached)
            return {}, {topic: mark.oldest for topic, mark in committed.items()}
        self._era = checkpoint.era
        if checkpoint.watched != site.topic_identity:
            cause = f"it watched {checkpoint.watched}, and this is {site.topic_identity}"
            self._reset(reader, InputError(cause), earlier_offsets=0)
            # What was answered or reported about the other topic must not be read again.
            ours = [job.topic for job in self._jobs() if not job.is_users]
            return {}, {topic: reader.extent(topic, self.partition).stop for topic in ours}
        self._first_partitions, self.saved_progress = (
            checkpoint.first_partitions,
            checkpoint.progress,
        )
        if found.is_damaged:
            place = site.watch.topic, self.partition
            log.error("%s partition %d: a checkpoint is damaged; using the one before", *place)
            site.metrics.note_recovery("older-checkpoint")
        return checkpoint.tasks, {}

    def _reset(
        self, reader: Reader, cause: InputError, earlier_offsets: int, is_new_era: bool = True
    ) -> None:
        """Only an operator can let state go."""
        if not self.store.claim_reset(reader):
            raise cause
        place = self.site.watch.topic, self.partition
        log.warning("%s partition %d: starting afresh, as `reset` allows: %s", *place, cause)
        self.site.metrics.note_recovery("reset")
        if is_new_era:
            self._era = Era(max(int(time.time()), self._era.number + 1), earlier_offsets)

    def _enlist(self, job: Job, task: Task, start: int | None, retained: range, verb: str) -> None:
        if start is None:
            is_added = self.partition >= self._first_partitions
            is_latest = job.is_users and self.site.watch.start == "latest" and not is_added
            start = retained.stop if is_latest else retained.start
        if lost := range(start, retained.start):
            self.site.note_lost(job.topic, self.partition, lost)
        start = min(max(start, retained.start), retained.stop)
        self.members[job.topic] = Member(task, start)
        if job.is_users:
            log.info("%s partition %d: %s at offset %d", job.topic, self.partition, verb, start)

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


def _restore(job: Job, task: Task, saved: Saved, retained: range, reader: Reader) -> bool:
    if saved.topic not in ("", job.topic):
        raise InputError(f"it read {saved.topic}, and with these settings would read {job.topic}")
    if saved.next_offset > retained.stop:
        reached = f"it had reached offset {saved.next_offset} of {job.topic}"
        raise HaltError(f"{reached}, but the partition ends at {retained.stop}")
    return task.restore(saved.snapshot, reader)
