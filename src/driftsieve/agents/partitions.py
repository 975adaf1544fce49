"""The partitions that this agent holds: resuming each exactly, and checkpointing them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from driftsieve.agents.checkpoints import Checkpoint, CheckpointStore
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.settings import Watch
from driftsieve.agents.tasks import EpsilonTask, MonitorTask, Task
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


class Partitions:
    """The checkpoint alone says where a task stands, so fetches may repeat or skip records."""

    def __init__(self, watch: Watch, sender: Sender, reader: Reader, metrics: AgentMetrics) -> None:
        self._watch, self._sender, self._reader, self._metrics = watch, sender, reader, metrics
        self._held: dict[Place, _Held] = {}

    def process(self, topic: str, partition: int, records: Sequence[Record]) -> None:
        """Take one fetch of the watched topic or of the `epsilon` topic."""
        place = (topic, partition)
        if place not in self._held:
            self._held[place] = self._resume(place, records[0].offset)
        held = self._held[place]
        for chunk in self._reader.chunks(*place, range(held.next_offset, records[0].offset)):
            held.task.process(chunk)
        if records[0].offset < held.next_offset:
            records = [record for record in records if record.offset >= held.next_offset]
        if records:
            held.task.process(records)
            held.next_offset = records[-1].offset + 1
        if held.saved_offset is None:
            # A new monitor pins its start, or a crash would move it to another record.
            self._save(held)
        self._sender.check()

    def checkpoint(self) -> dict[Place, int]:
        """Save every task that has moved on, and return the offsets that may now be committed."""
        for held in self._held.values():
            if held.next_offset != held.saved_offset:
                self._save(held)
        return {place: held.next_offset for place, held in self._held.items()}

    def release(self) -> None:
        """Forget every partition, because another agent may move it on before it comes back."""
        self._held.clear()
        self._metrics.forget_partitions()

    def _save(self, held: _Held) -> None:
        # 1. Outputs are delivered, so the snapshot never runs ahead of them.
        self._sender.flush()
        # 2. The snapshot is delivered. A crash before this repeats outputs, with the same ids.
        held.store.save(Checkpoint(held.next_offset, held.task.snapshot()))
        held.saved_offset = held.next_offset
        # 3. The caller commits the offset, which only tells Faust where to fetch from.

    def _resume(self, place: Place, first_fetched: int) -> _Held:
        (topic, partition), topics = place, self._watch.topics
        outbox = Outbox(self._sender, topics, partition, self._metrics)
        is_input = topic == self._watch.topic
        task = MonitorTask(outbox, self._watch) if is_input else EpsilonTask(outbox)
        key = b"monitor" if is_input else b"epsilon"
        store = CheckpointStore(self._sender, topics[Role.STATE], partition, key)
        try:
            if (checkpoint := store.load(self._reader)) is None:
                log.info("%s partition %d: starting at offset %d", *place, first_fetched)
                return _Held(task, store, first_fetched, None)
            self._check_extent(place, checkpoint.next_offset)
            task.restore(checkpoint.snapshot, self._reader)
        except InputError as error:
            raise InputError(
                f"monitor {topics.monitor!r} cannot resume {topic} partition {partition}: {error}; "
                "to start afresh, give it another --name"
            ) from error
        log.info("%s partition %d: resuming at offset %d", *place, checkpoint.next_offset)
        return _Held(task, store, checkpoint.next_offset, checkpoint.next_offset)

    def _check_extent(self, place: Place, next_offset: int) -> None:
        retained = self._reader.extent(*place)
        if next_offset > retained.stop:
            raise InputError(
                f"it had reached offset {next_offset}, but the partition ends at {retained.stop}"
            )
        if next_offset < retained.start:
            lost = (next_offset, retained.start - 1)
            log.error("%s partition %d: offsets %d to %d were deleted unread", *place, *lost)
