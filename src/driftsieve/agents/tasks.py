"""What an agent does with one partition, whoever fetches its records."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

import msgspec
import numpy as np

from driftsieve.agents.bundles import Bundles, split
from driftsieve.agents.decoding import choice_of, decoder_for
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.partition_metrics import CAUSES
from driftsieve.agents.settings import Watch
from driftsieve.agents.standing import History, Standing
from driftsieve.errors import InputError, printable
from driftsieve.monitor.core import Monitor
from driftsieve.monitor.epsilon_watch import EpsilonWatch
from driftsieve.monitor.events import Event, Origin
from driftsieve.monitor.incidents import Sighting
from driftsieve.monitor.intake import NO_LABEL
from driftsieve.monitor.judge import SHORTEST_WAIT
from driftsieve.monitor.output import Route
from driftsieve.monitor.snapshots import decode_snapshot, encode_snapshot
from driftsieve.streams.batch import Batch
from driftsieve.topics.messages import EpsilonMessage, Expected, decode
from driftsieve.topics.reader import Reader, Record
from driftsieve.topics.records import DeadLetter, Decoded

log = logging.getLogger(__name__)


class Task(ABC):
    """Sees each record of a partition once, in order, and can be snapshotted between calls."""

    KEY: ClassVar[bytes]
    """Of its checkpoints."""

    def __init__(self, outbox: Outbox) -> None:
        self.outbox = outbox

    @abstractmethod
    def process(self, records: Sequence[Record]) -> None: ...

    @abstractmethod
    def snapshot(self) -> bytes: ...

    @abstractmethod
    def restore(self, snapshot: bytes, reader: Reader) -> bool:
        """False if the snapshot holds nothing worth keeping, and the task should start anew."""

    def begin(self, discarded: bytes | None, reset_at: int | None, reader: Reader) -> None:  # noqa: B027
        """Called in place of `restore`.

        After a reset, with the snapshot that it let go, if any, and the offset to go on from.
        """

    def publish(self) -> None:  # noqa: B027
        """Set the gauges that show its state. Called once it has begun or been restored."""

    def note_delivered(self) -> None:  # noqa: B027
        """Called before a checkpoint, when the broker has all that the task has sent."""

    @property
    def oldest_held(self) -> int | None:
        """The offset of the oldest record that it has seen but not yet passed on."""
        return None

    def tick(self) -> None:  # noqa: B027
        """Called about ten times a second."""

    def close(self) -> None:  # noqa: B027
        """Called when its partition is released."""


class _MonitorTaskState(msgspec.Struct):
    monitor: bytes
    unrouted_offsets: list[int]
    """One for each row."""
    features: list[str] = []
    bundles: Bundles | None = None
    standing: Standing = msgspec.field(default_factory=Standing)


class MonitorTask(Task):
    """Drives the Monitor, and keeps each raw record until it has its route."""

    KEY = b"monitor"

    def __init__(self, outbox: Outbox, watch: Watch) -> None:
        super().__init__(outbox)
        self._watch, self._no_label = watch, f"{NO_LABEL} (field {watch.label!r})"
        self._monitor = Monitor(
            watch.monitor_settings, name=watch.topics.monitor, partition=outbox.partition
        )
        self._decoder = decoder_for(watch, outbox.sender.patience)
        self._bundles = Bundles() if watch.format == "arrow" else None
        self._unrouted: list[Record] = []
        self._remarks: set[str] = set()
        self._standing, self._has_told_era = Standing(), False

    def process(self, records: Sequence[Record]) -> None:
        for decoded in self._decoder.decode(records):
            for letter in decoded.dead_letters + self._judge(decoded):
                self.outbox.dead_letter(self._watch.topic, letter)

    def begin(self, discarded: bytes | None, reset_at: int | None, reader: Reader) -> None:
        if reset_at is None:
            retained = reader.extent(self._watch.topic, self.outbox.partition)
            self._standing.history = History.before(retained.stop, int(1000 * time.time()))

    def note_delivered(self) -> None:
        # After each resumption, since a crash may have lost it. A repeat does nothing.
        if self.outbox.era.number and not self._has_told_era:
            self._has_told_era = True
            self.outbox.reset()

    def publish(self) -> None:
        gauges = self.outbox.gauges
        gauges.set("held_records", len(self._unrouted))
        gauges.note_standing(self._monitor, self._standing)

    @property
    def oldest_held(self) -> int | None:
        return self._unrouted[0].offset if self._unrouted else None

    def snapshot(self) -> bytes:
        remarks = set(self._monitor.remarks(with_values=False))
        for remark in sorted(remarks - self._remarks):
            log.warning("partition %d: %s", self.outbox.partition, printable(remark))
        self._remarks |= remarks
        offsets = [record.offset for record in self._unrouted]
        features = sorted(set(self._watch.features))
        monitor, standing = self._monitor.snapshot(), self._standing
        return encode_snapshot(
            _MonitorTaskState(monitor, offsets, features, self._bundles, standing)
        )

    def restore(self, snapshot: bytes, reader: Reader) -> bool:
        state = decode_snapshot(snapshot, _MonitorTaskState)
        try:
            self._check_reading(state)
            self._monitor = Monitor.restore(state.monitor, self._watch.monitor_settings)
        except InputError:
            if Monitor.restore(state.monitor).position:
                raise
            return False  # A mistyped field is being put right.
        self._bundles, self._standing = state.bundles, state.standing
        self._keep_learned_features()
        if offsets := state.unrouted_offsets:
            place = (self._watch.topic, self.outbox.partition)
            found = reader.pick(*place, offsets)
            if lost := len(set(offsets)) - len(found):
                self.outbox.metrics.note_lost(lost)
                log.error(
                    "%s partition %d: %d records were deleted while they waited", *place, lost
                )
            # A deleted record keeps its position, with no value to pass on.
            self._unrouted = [
                found.get(offset) or Record(offset, 0, None, None, []) for offset in offsets
            ]
        return True

    def _keep_learned_features(self) -> None:
        """Format 1 ignored exact names only, and losing a feature would look like drift."""
        watch, keeps = self._watch, choice_of(self._watch).keeps
        if learned := tuple(name for name in self._monitor.feature_names() if not keeps(name)):
            message = "partition %d: %s stay features despite `ignore`, since they were learned"
            log.warning(message, self.outbox.partition, printable(", ".join(learned)))
            patience = self.outbox.sender.patience
            self._decoder = decoder_for(watch, patience, choice=choice_of(watch, learned))

    def _check_reading(self, state: _MonitorTaskState) -> None:
        if state.features != (features := sorted(set(self._watch.features))):
            change = f"features was {state.features} and is now {features}"
        elif (state.bundles is None) != (self._bundles is None):
            change = "the format has changed to or from arrow"
        else:
            return
        raise InputError(f"the snapshot was made with other settings ({change})")

    def _judge(self, decoded: Decoded) -> list[DeadLetter]:
        if not (usable := decoded.records):
            return []
        first, outbox, label = (
            self._monitor.position - len(self._unrouted),
            self.outbox,
            self._watch.label,
        )
        columns = {**decoded.batch.columns, label: decoded.batch.column(label)}
        output = self._monitor.update(Batch(columns, len(usable)))
        rejected = {row: self._no_label if why == NO_LABEL else why for row, why in output.rejected}
        if rejected:
            usable = [record for row, record in enumerate(usable) if row not in rejected]
        if self._bundles is None:
            letters = [DeadLetter(decoded.records[row], why) for row, why in rejected.items()]
        else:
            letters = self._bundles.reject(decoded.records, rejected)
        records = [*self._unrouted, *usable]

        def record_at(position: int) -> Record:
            return records[position - first]

        standing = self._standing
        for event in output.events:
            outbox.event(event, (record := record_at(event.position)).offset)
            if event.type in (*CAUSES, "ended"):
                is_history = self._is_history(record)
                outbox.sighting(_sighting(event, records, first), is_history)
                if event.type in CAUSES and not is_history:
                    standing.verdict_times[event.type] = time.time()
        if usable:
            standing.is_in_history = self._is_history(usable[-1])
        outbox.misclassified(output.misclassified, record_at)
        outbox.user_errors(output.user_errors, record_at)
        outbox.readings(output.readings)
        self._unrouted = records[self._route(output.routes, records, first) - first :]
        unlabelled = sum(why == NO_LABEL for _, why in output.rejected)
        outbox.metrics.note_output(output, len(usable), unlabelled)
        outbox.gauges.note_readings(output.readings)
        self.publish()
        return letters

    def _is_history(self, record: Record) -> bool:
        return self._standing.history.holds(record.offset, record.timestamp)

    def _route(self, routes: list[Route], records: list[Record], first: int) -> int:
        """Returns the position of the oldest row that must still be held."""
        writes, bundles = not self._watch.watch_only, self._bundles
        if bundles is None:
            for route in routes if writes else ():
                self.outbox.routed(route, records[route.start - first : route.stop - first])
            return self._monitor.routed
        for message in bundles.settle(routes, records, first):
            for route, part in split(*message) if writes else ():
                self.outbox.routed(route, [part])
        return bundles.routes[0].start if bundles.routes else self._monitor.routed


def _sighting(event: Event, records: Sequence[Record], first: int) -> Sighting:
    """Placed by rows that are held whatever the fetches were, so a replay gives the same."""
    latest = event.position - first
    earliest = max(latest - SHORTEST_WAIT, 0)
    seen = records[latest].timestamp
    milliseconds = max(seen - records[earliest].timestamp, 1)
    rate = 1000 * max(latest - earliest, 1) / milliseconds
    return Sighting(event, seen - int(1000 * (event.position - event.onset) / rate), seen, rate)


class EpsilonTask(Task):
    """Runs the detectors on the values that come back from the verifier workers."""

    KEY = b"epsilon"

    def __init__(self, outbox: Outbox, watch: Watch) -> None:
        super().__init__(outbox)
        origin = Origin(outbox.topics.monitor, outbox.partition)
        self._watch = EpsilonWatch(origin).using(watch.epsilon_detectors)

    def process(self, records: Sequence[Record]) -> None:
        for message in messages_in(records, EpsilonMessage):
            if min(message.offsets, default=0) < self.outbox.era.earlier_offsets:
                continue  # Its positions may be those from before a reset.
            positions, values = np.array(message.positions, np.int64), np.array(message.epsilon)
            is_new = (positions >= self._watch.next_position) & ~np.isnan(values)
            self.outbox.metrics.note_epsilon(values[is_new].tolist())
            for event in self._watch.update(positions, values, message.network):
                self.outbox.event(event, message.offsets[message.positions.index(event.position)])

    def snapshot(self) -> bytes:
        return encode_snapshot(self._watch)

    def restore(self, snapshot: bytes, reader: Reader) -> bool:
        self._watch = decode_snapshot(snapshot, EpsilonWatch).using(self._watch.choices)
        return True


def messages_in(records: Sequence[Record], kind: type[Expected]) -> Iterator[Expected]:
    for record in records:
        try:
            yield decode(record.value, kind)
        except InputError as error:
            log.warning("skipped the message at offset %d: %s", record.offset, error)
