"""The tasks beside the join: the watch on the features, and the monitor of the joined topic."""

import logging
from collections.abc import Sequence

import msgspec

from driftsieve.agents.decoding import decoder_for
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.settings import Watch
from driftsieve.agents.standing import HISTORY_HEADER
from driftsieve.agents.tasks import MonitorTask, Task, messages_in
from driftsieve.errors import InputError, printable
from driftsieve.joining.feature_shift import FeatureShift, Shift
from driftsieve.monitor.alarms import FEATURE_SHIFT
from driftsieve.monitor.events import Event, Origin
from driftsieve.monitor.snapshots import decode_snapshot, encode_snapshot
from driftsieve.streams.batch import Batch
from driftsieve.topics.messages import Message
from driftsieve.topics.names import NUMBER_HEADER, Role
from driftsieve.topics.reader import Reader, Record
from driftsieve.topics.records import DeadLetter

SHIFT_HEADER = "driftsieve-shift"

_LONGEST_NAME = 1000
_MOST_WRITERS = 32
"""Each reset of a join makes a new one."""

log = logging.getLogger(__name__)


class ShiftMessage(Message, kw_only=True):
    """On `joined`, among the rows, so that the monitor can give it a position."""

    offset: int
    """In the records' topic."""
    shift: Shift


class _FeatureState(msgspec.Struct):
    choice: tuple[list[str], list[str]]
    detector: FeatureShift


class FeatureTask(Task):
    """Sees every record as it comes, with or without a label. The join says which are unusable."""

    KEY = b"features"

    def __init__(self, outbox: Outbox, watch: Watch) -> None:
        super().__init__(outbox)
        self._decoder = decoder_for(watch, outbox.sender.patience)
        self._others = set(watch.non_features)
        self._state = _FeatureState((sorted(self._others), sorted(watch.features)), FeatureShift())
        self._arrivals = outbox.metrics.counter(
            "join_arrived_records", "Usable records that came, with a label or not."
        ).labels(outbox.metrics.monitor)

    def process(self, records: Sequence[Record]) -> None:
        detector, outbox = self._state.detector, self.outbox
        for batch, owners, _ in self._decoder.decode(records):
            if not (rows := len(batch)):
                continue
            self._arrivals.inc(rows)
            features = {name: c for name, c in batch.columns.items() if name not in self._others}
            first = detector.rows
            for shift in detector.update(Batch(features, rows)):
                names = tuple(name[:_LONGEST_NAME] for name in shift.features)
                offset = owners[shift.row - first].offset
                value = ShiftMessage(offset=offset, shift=shift._replace(features=names)).encode()
                topic = outbox.topics[Role.JOINED]
                outbox.sender.send(topic, outbox.partition, value, None, [(SHIFT_HEADER, b"")])

    def snapshot(self) -> bytes:
        return encode_snapshot(self._state)

    def restore(self, snapshot: bytes, reader: Reader) -> bool:
        state = decode_snapshot(snapshot, _FeatureState)
        if state.choice == self._state.choice:  # Or else a dropped feature would look missing.
            self._state = state
        return True


class _JoinedState(msgspec.Struct):
    joined_monitor: bytes
    last_numbers: list[tuple[bytes, bytes]]
    last_shift: tuple[int, int]


class JoinedMonitorTask(MonitorTask):
    """Takes each joined row once, however often it was written."""

    def __init__(self, outbox: Outbox, watch: Watch) -> None:
        super().__init__(outbox, watch.of_joined_rows)
        self._last_numbers: dict[bytes, bytes] = {}
        """By writer, since the numbers of two joins have nothing to do with each other."""
        self._last_shift = -1, -1
        self._repeats = outbox.metrics.counter(
            "join_rewritten_rows", "Joined rows that were written again, and passed over."
        ).labels(outbox.metrics.monitor)
        # A counter that first appears at 1 fires no alert.
        outbox.metrics.counter("alarms", "").labels(
            outbox.metrics.monitor, FEATURE_SHIFT, "records"
        )

    def process(self, records: Sequence[Record]) -> None:
        rows: list[Record] = []
        last_numbers = self._last_numbers
        for record in records:
            name, number = record.headers[-1] if record.headers else ("", None)
            if name == NUMBER_HEADER and number:
                writer = number.partition(b":")[0]
                if number > last_numbers.get(writer, b""):
                    last_numbers[writer] = number
                    if len(last_numbers) > _MOST_WRITERS:
                        del last_numbers[next(iter(last_numbers))]
                    rows.append(record)
                else:
                    self._repeats.inc()
            elif name == SHIFT_HEADER:
                super().process(rows)
                rows = []
                self._announce(record)
            else:
                letter = DeadLetter(record, "only the join may write to this topic")
                self.outbox.dead_letter(self._watch.topic, letter)
        super().process(rows)

    def snapshot(self) -> bytes:
        state = _JoinedState(super().snapshot(), list(self._last_numbers.items()), self._last_shift)
        return encode_snapshot(state)

    def restore(self, snapshot: bytes, reader: Reader) -> bool:
        try:
            state = decode_snapshot(snapshot, _JoinedState)
        except InputError as error:
            raise InputError(f"{error}; did it run without late labels before?") from error
        self._last_numbers, self._last_shift = dict(state.last_numbers), state.last_shift
        return super().restore(state.joined_monitor, reader)

    def _is_history(self, record: Record) -> bool:
        """A joined row is stamped when it is joined, so the join must say."""
        return HISTORY_HEADER in dict(record.headers)

    def _announce(self, record: Record) -> None:
        for message in messages_in([record], ShiftMessage):
            if (place := (message.offset, message.shift.row)) > self._last_shift:
                self._last_shift = place
                origin = Origin(self.outbox.topics.monitor, self.outbox.partition)
                event = _alarm(origin, self._monitor.position, message)
                self.outbox.event(event, record.offset)
                log.info("partition %d: %s", origin.partition, printable(event.summary))


def _alarm(origin: Origin, position: int, message: ShiftMessage) -> Event:
    shift = message.shift
    event = origin.event(
        "alarm",
        position,
        onset=position,
        detector=FEATURE_SHIFT,
        features=shift.features,
        evidence={
            "record_offset": message.offset,
            "records_since_onset": shift.row + 1 - shift.onset,
            "moved_share": round(shift.size, 3),
        },
        summary=(
            f"The values of {', '.join(shift.features)} changed shortly before offset "
            f"{message.offset:,}; only their labels can show whether the model suffers, so check "
            "where the records come from and act on verdicts."
        ),
    )
    # Without labels, many can come at one position.
    return msgspec.structs.replace(event, id=f"{event.id}:{message.offset}.{shift.row}")
