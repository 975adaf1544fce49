"""The partitions that this agent holds: resuming each exactly, and checkpointing them."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from driftsieve.agents.checkpoints import Checkpoint, CheckpointStore
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.settings import Watch
from driftsieve.agents.tasks import EpsilonTask, IncidentTask, MonitorTask, Task
from driftsieve.errors import InputError
from driftsieve.topics.names import Role
from driftsieve.topics.reader import Reader, Record
from driftsieve.topics.sender import Sender

Place = tuple[str, int]

log = logging.getLogger(__name__)


@dataclass
class _Held:
    task: Task
    store: CheckpointStore
    next_offset: int
    saved_offset: int | None


@dataclass
class Partitions:
    """The checkpoint alone says where a task stands, so fetches may repeat or skip records."""

    watch: Watch
    topic_identity: str
    """Differs if the watched topic is another one, even under the same name."""
    partition_count: int
    sender: Sender
    reader: Reader
    metrics: AgentMetrics

    def __post_init__(self) -> None:
        self._held: dict[Place, _Held] = {}

    def take_up(self, places: Iterable[Place]) -> None:
        for place in places:
            # All verdicts go to one partition, so that one agent sees them all.
            is_idle = place[0] == self.watch.topics[Role.VERDICTS] and place[1] != 0
            if place not in self._held and not is_idle:
                self._held[place] = self._resume(place)

    def process(self, place: Place, records: Sequence[Record], stop: int) -> None:
        """Take one fetch, and read whatever lies unfetched before it or between it and `stop`."""
        self.take_up([place])
        if held := self._held.get(place):
            if records:
                self._read_until(place, held, records[0].offset)
                if records[0].offset < held.next_offset:
                    records = [record for record in records if record.offset >= held.next_offset]
            if records:
                held.task.process(records)
                held.next_offset = records[-1].offset + 1
            self._read_until(place, held, stop)
            self.sender.check()

    def checkpoint(self) -> dict[Place, int]:
        """Save every task that has moved on, and return the offsets that may now be committed."""
        for held in self._held.values():
            if held.next_offset != held.saved_offset:
                self._save(held)
        return {place: held.next_offset for place, held in self._held.items()}

    def release(self) -> None:
        """Forget every partition, because another agent may move it on before it comes back."""
        self._held.clear()
        self.metrics.forget_partitions()

    def _read_until(self, place: Place, held: _Held, stop: int) -> None:
        for chunk in self.reader.chunks(*place, range(held.next_offset, stop)):
            held.task.process(chunk)
        held.next_offset = max(held.next_offset, stop)

    def _save(self, held: _Held) -> None:
        # 1. Outputs are delivered, so the snapshot never runs ahead of them.
        self.sender.flush()
        # 2. The snapshot is delivered. A crash before this repeats outputs, with the same ids.
        held.store.save(Checkpoint(self.topic_identity, held.next_offset, held.task.snapshot()))
        held.saved_offset = held.next_offset
        # 3. The caller commits the offset, which only tells Faust where to fetch from.

    def _resume(self, place: Place) -> _Held:
        (topic, partition), watch = place, self.watch
        task = self._new_task(place)
        store = CheckpointStore(self.sender, watch.topics[Role.STATE], partition, task.KEY)
        retained, is_input = self.reader.extent(*place), topic == watch.topic
        try:
            checkpoint = store.load(self.reader)
            if checkpoint:
                self._check(place, checkpoint, retained)
            if checkpoint and task.restore(checkpoint.snapshot, self.reader):
                held = _Held(task, store, checkpoint.next_offset, checkpoint.next_offset)
            else:
                is_latest = is_input and watch.start == "latest"
                held = _Held(task, store, retained.stop if is_latest else retained.start, None)
        except InputError as error:
            raise InputError(
                f"monitor {watch.topics.monitor!r} cannot resume {topic} partition {partition}: "
                f"{error}; to start afresh, give it another --name"
            ) from error
        if is_input:
            verb = "starting" if held.saved_offset is None else "resuming"
            log.info("%s partition %d: %s at offset %d", *place, verb, held.next_offset)
            if held.saved_offset is None:
                # A new monitor pins its start, or a restart would move it to another record.
                self._save(held)
        return held

    def _new_task(self, place: Place) -> Task:
        (topic, partition), watch = place, self.watch
        outbox = Outbox(self.sender, watch.topics, partition, self.metrics)
        if topic == watch.topic:
            return MonitorTask(outbox, watch)
        if topic == watch.topics[Role.EPSILON]:
            return EpsilonTask(outbox, watch)
        return IncidentTask(outbox, watch, self.partition_count)

    def _check(self, place: Place, checkpoint: Checkpoint, retained: range) -> None:
        if checkpoint.watched != self.topic_identity:
            raise InputError(f"it watched {checkpoint.watched}, and this is {self.topic_identity}")
        if checkpoint.next_offset > retained.stop:
            raise InputError(
                f"it had reached offset {checkpoint.next_offset}, but the partition ends at "
                f"{retained.stop}"
            )
        if checkpoint.next_offset < retained.start:
            lost = (checkpoint.next_offset, retained.start - 1)
            log.error("%s partition %d: offsets %d to %d were deleted unread", *place, *lost)
