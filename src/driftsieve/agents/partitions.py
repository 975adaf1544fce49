"""The partitions of one monitor that this agent holds: feeding them, and checkpointing them."""

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from driftsieve.agents.checkpoints import Mark
from driftsieve.agents.crew import Crew, HaltError, Member
from driftsieve.agents.jobs import jobs_of
from driftsieve.agents.site import Site
from driftsieve.logs import about
from driftsieve.topics.names import Place, Role
from driftsieve.topics.reader import Reader, Record

_LEAST_A_READER = 4
_MOST_READERS = 8

log = logging.getLogger(__name__)


@dataclass
class Partitions(Site):
    """The checkpoint alone says where a task stands, so fetches may repeat or skip records."""

    def __post_init__(self) -> None:
        self._crews: dict[int, Crew] = {}
        self._halted: dict[int, tuple[int, dict[str, Mark]]] = {}
        """Where the `state` partition ended at the last attempt, and what was committed."""

    @property
    def topics(self) -> list[str]:
        """Those that its tasks read."""
        return [job.topic for job in jobs_of(self.watch, 0, self.partition_count)]

    @property
    def held(self) -> list[int]:
        return sorted(self._crews)

    def holds(self, number: int) -> bool:
        return number in self._crews

    def positions(self) -> dict[Place, int]:
        """The next offset that each task needs."""
        return {
            (topic, number): member.next_offset
            for number, crew in self._crews.items()
            for topic, member in crew.members.items()
        }

    def assign(self, numbers: Collection[int], committed: Mapping[Place, Mark]) -> None:
        """Hold these partitions. One that nobody else has moved on stays as it is in memory."""
        marks = {
            number: {t: committed[t, number] for t in self.topics if (t, number) in committed}
            for number in {*numbers, *self._crews}
        }
        for number, crew in list(self._crews.items()):
            progress = max((mark.progress for mark in marks[number].values()), default=0)
            if is_overtaken := progress > crew.saved_progress:
                # If this agent was paused, its successor knows nothing of what it saved since.
                crew.store.delete_before(progress)
                message = "%s partition %d: another agent has moved it on"
                log.info(message, self.watch.topic, number, extra={"partition": number})
            if is_overtaken or number not in numbers:
                self._crews.pop(number).close()
        self._halted.clear()
        self._resume_all({n: marks[n] for n in sorted(numbers) if n not in self._crews})
        self.metrics.note_halted(len(self._halted))

    def retry_halted(self) -> bool:
        """Whether an operator's `reset` has let a halted partition go on."""
        halted = len(self._halted)
        for number, (stop, marks) in list(self._halted.items()):
            if self._state_stop(number, self.reader) != stop:
                del self._halted[number]
                self._resume(number, marks, self.reader)
        self.metrics.note_halted(len(self._halted))
        return len(self._halted) < halted

    def process(
        self, place: Place, records: Sequence[Record], stop: int, whole: range | None = None
    ) -> None:
        """Take one fetch, and read whatever lies unfetched before it or between it and `stop`.

        `whole` is the offsets among which it lacks no record, if more than its own.
        """
        topic, number = place
        if number not in self._crews and number not in self._halted:
            self._resume(number, {}, self.reader)
        if (crew := self._crews.get(number)) and (member := crew.members.get(topic)):
            if whole is None and records:
                whole = range(records[0].offset, records[-1].offset + 1)
            if whole:
                self._read_until(place, member, whole.start)
                if whole.start < member.next_offset:
                    records = [record for record in records if record.offset >= member.next_offset]
                if len(records):
                    member.task.process(records)
                member.next_offset = max(member.next_offset, whole.stop)
            self._read_until(place, member, stop)
            self.sender.check()

    def tick(self) -> None:
        for crew in self._crews.values():
            for member in crew.members.values():
                member.task.tick()

    def note_ends(self, ends: Mapping[Place, int]) -> None:
        """Show how far each monitor is from the end of its input, where that is known."""
        topic = self.topics[0]
        for number, crew in self._crews.items():
            gauges, offset = self.metrics.of(number), crew.members[topic].next_offset
            gauges.set("consumed_offset", offset)
            if (end := ends.get((topic, number))) is not None:
                gauges.set("lag_offsets", max(end - offset, 0))

    def checkpoint(self) -> dict[Place, Mark]:
        """Save every partition that has moved on, and return what may now be committed."""
        self._save([crew for crew in self._crews.values() if crew.has_moved])
        for number in self._crews:
            self.metrics.of(number).set("snapshot_timestamp_seconds", time.time())
        return {
            (topic, number): mark
            for number, crew in self._crews.items()
            for topic, mark in crew.marks.items()
        }

    def close(self) -> None:
        self.assign([], {})

    def _save(self, crews: list[Crew]) -> None:
        if crews:
            # 1. Outputs are delivered, so no checkpoint runs ahead of them.
            self.sender.flush()
            # 2. Checkpoints are delivered. A crash before this repeats outputs, with the same ids.
            for crew in crews:
                with about(partition=crew.partition):
                    crew.send_checkpoint()
            self.sender.flush()
            # 3. Older ones are deleted.
            for crew in crews:
                crew.store.prune(crew.saved_progress)
            # 4. The caller commits, which tells the next owner which checkpoint to expect.

    def _read_until(self, place: Place, member: Member, stop: int) -> None:
        if member.next_offset < stop:
            retained = self.reader.extent(*place)
            if lost := range(member.next_offset, min(retained.start, stop)):
                self.note_lost(*place, lost)
            for chunk in self.reader.chunks(*place, range(member.next_offset, stop)):
                member.task.process(chunk)
            member.next_offset = stop

    def _resume_all(self, committed: dict[int, dict[str, Mark]]) -> None:
        """Each takes a dozen round trips to the brokers, so many are resumed side by side."""

        def resume(numbers: list[int], reader: Reader) -> None:
            for number in numbers:
                self._resume(number, committed[number], reader)

        def resume_apart(numbers: list[int]) -> None:
            with closing(Reader(self.sender.connection, self.sender.patience)) as reader:
                resume(numbers, reader)

        # The first goes alone: it meets changed settings, and loads the kernels, for them all.
        numbers = list(committed)
        lanes = min(len(numbers) // _LEAST_A_READER, _MOST_READERS)
        resume(numbers[: 1 if lanes > 1 else None], self.reader)
        if lanes > 1:
            with ThreadPoolExecutor(lanes) as pool:
                list(pool.map(resume_apart, (numbers[1 + lane :: lanes] for lane in range(lanes))))

    def _resume(self, number: int, committed: dict[str, Mark], reader: Reader) -> None:
        crew, stop = Crew(self, number), self._state_stop(number, reader)
        with about(monitor=self.watch.topics.monitor, partition=number):
            try:
                crew.resume(committed, reader)
            except HaltError as error:
                log.error("%s", error)
                self._halted[number] = stop, committed
            else:
                self._crews[number] = crew

    def _state_stop(self, number: int, reader: Reader) -> int:
        return reader.extent(self.watch.topics[Role.STATE], number).stop
