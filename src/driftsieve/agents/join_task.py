"""Joins late labels to their records, and writes the topic that the monitor then watches.

1. The task looks where the two topics end, and writes that down as a step on `join-steps`.
2. It carries out only the steps that it reads back from there, whoever wrote them.
3. So after a crash, or in an agent that has not heard of its successor, the same rows are written
   again under the same numbers, and the monitor drops those.
"""

import hashlib
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar, get_args

import msgspec
from msgspec.structs import replace

from driftsieve.agents.join_bookmarks import (
    BOOKMARK_KEY,
    Bookmark,
    Needed,
    furthest,
    last_bookmarks,
)
from driftsieve.agents.join_inputs import JoinInputs
from driftsieve.agents.join_output import JoinOutput
from driftsieve.agents.join_rows import RowMaker
from driftsieve.agents.join_settings import LateLabels
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.settings import Watch
from driftsieve.agents.site import log_lost
from driftsieve.agents.standing import History
from driftsieve.agents.tasks import Task, messages_in
from driftsieve.errors import InputError
from driftsieve.joining.join import Join, JoinState, Kind, Side, Step, StoredSide
from driftsieve.joining.rows import PART_BITS, Row
from driftsieve.joining.window import Limits
from driftsieve.monitor.snapshots import decode_snapshot, encode_snapshot
from driftsieve.topics.messages import Message
from driftsieve.topics.names import Place, Role
from driftsieve.topics.reader import Reader, Record

STEP_ROWS = 10_000

_KINDS: tuple[Kind, ...] = get_args(Kind)
_STEP_SECONDS = 0.15
_RESEND_SECONDS = 2.0

_Value = TypeVar("_Value")

log = logging.getLogger(__name__)


class StepMessage(Message, kw_only=True):
    """On `join-steps`."""

    inputs: str
    """The identity of the topics whose offsets it holds."""
    step: Step


class _State(msgspec.Struct):
    settings: dict[str, str]
    has_joined: bool
    join: JoinState
    writer: bytes
    needed: Needed
    history: dict[Kind, dict[int, History]] = {}


class JoinTask(Task):
    """Joins all the partitions, or only its own if the topics are co-partitioned."""

    KEY = b"join"

    def __init__(
        self,
        outbox: Outbox,
        watch: Watch,
        partitions: int,
        open_inputs: type[JoinInputs] = JoinInputs,
    ) -> None:
        super().__init__(outbox)
        assert watch.labels is not None
        self._watch, self._labels, self._partitions = watch, watch.labels, partitions
        self._topics: dict[Kind, str] = {"record": watch.topic, "label": watch.labels.topic}
        self._maker = RowMaker(watch, watch.labels, outbox.sender.patience)
        self._inputs = open_inputs(
            outbox.sender, (watch.topic, watch.labels.topic), self._note_lost
        )
        self._limits = _limits(watch.labels)
        self._join = self._new_join(JoinState())
        self._identity = " and ".join(self._inputs.identities)
        self._has_joined, self._writer = False, b""
        self._bookmarked: Needed = {}
        self._read_before: dict[Place, int] = {}
        self._looked_at, self._awaited_until = 0.0, 0.0
        self._output = JoinOutput(outbox, self._topics, partitions, self._maker.joined)

    def tick(self) -> None:
        if time.monotonic() >= max(self._looked_at + _STEP_SECONDS, self._awaited_until):
            self.plan(int(1000 * time.time()))

    def plan(self, now: int) -> bool:
        """Write a step if there is anything for it to do, and say whether there was."""
        self._looked_at = time.monotonic()
        records, labels = extents = [self._extents(side) for side in self._sides]
        if records is None or labels is None:
            return False
        has_news = any(
            end != side.ends.get(lane)
            for side, each in zip(self._sides, extents, strict=True)
            for lane, (_, end) in (each or {}).items()
        )
        if is_needed := has_news or self._join.is_due(now, self._limits):
            step = Step(records, labels, now, self._limits, STEP_ROWS)
            value = StepMessage(inputs=self._identity, step=step).encode()
            outbox = self.outbox
            outbox.sender.send(outbox.topics[Role.JOIN_STEPS], outbox.partition, value)
            self._awaited_until = self._looked_at + _RESEND_SECONDS
        return is_needed

    def process(self, records: Sequence[Record]) -> None:
        for record in records:
            if record.key != BOOKMARK_KEY:
                for message in messages_in([record], StepMessage):
                    if message.inputs == self._identity:
                        self._carry_out(record.offset, message.step)
        self._awaited_until = 0.0
        if self._join.is_behind:
            self._looked_at = 0.0
        self.publish()

    def publish(self) -> None:
        for side in self._sides:
            self.outbox.gauges.set("join_waiting_rows", side.window.waiting, side.kind)
            self.outbox.gauges.set("join_backlog_offsets", side.backlog, side.kind)

    def snapshot(self) -> bytes:
        join, needed, history = self._join.state(), self._needed(), self._output.history
        return encode_snapshot(
            _State(self._settings(), self._has_joined, join, self._writer, needed, history)
        )

    def note_delivered(self) -> None:
        if (needed := self._needed()) != self._bookmarked:
            self._bookmarked, outbox = needed, self.outbox
            value = Bookmark(needed=needed).encode()
            outbox.sender.send(
                outbox.topics[Role.JOIN_STEPS], outbox.partition, value, BOOKMARK_KEY
            )

    def begin(self, discarded: bytes | None, reset_at: int | None, reader: Reader) -> None:
        own, is_reset = self.outbox.partition, reset_at is not None
        partitions = {0, own} if self._labels.co_partitioned else set(range(self._partitions))
        if not is_reset:
            partitions.remove(own)  # It will repeat its steps, and must begin as it did then.
        bookmarks = list(last_bookmarks(reader, self.outbox.topics[Role.JOIN_STEPS], partitions))
        with suppress(InputError):
            bookmarks += [decode_snapshot(discarded, _State).needed] if discarded else []
        self._bookmarked = needed = furthest(bookmarks, self._inputs.identities)
        self._has_joined = is_reset and any(needed.values())
        records, labels = (StoredSide.starting_at(self._own(each)) for each in needed.values())
        self._take_up(JoinState(records, labels))

    def restore(self, snapshot: bytes, reader: Reader) -> bool:
        state = decode_snapshot(snapshot, _State)
        for name, value in self._settings().items():
            if (stored := state.settings.get(name, value)) != value:
                if not state.has_joined:
                    return False  # A mistyped field is being put right.
                raise InputError(f"the join's {name} was {stored} and is now {value}")
        self._has_joined, self._writer = state.has_joined, state.writer
        self._bookmarked, self._output.history = state.needed, state.history
        self._take_up(state.join)
        for side in self._sides:
            if side.lost:
                topic = self._topics[side.kind]
                log.error(
                    "%s: %d rows were deleted while they waited to be joined", topic, side.lost
                )
                self._output.count_deleted(side.kind, side.lost)
        return True

    def close(self) -> None:
        self._inputs.close()

    @property
    def _sides(self) -> tuple[Side, Side]:
        return self._join.records, self._join.labels

    def _settings(self) -> dict[str, str]:
        """Those under which the remembered rows would be read as other rows."""
        watch, labels = self._watch, self._labels
        return {
            "input": self._identity,
            "id": repr((watch.id, labels.id or watch.id)),
            "label": repr(watch.label),
            "format": repr((watch.format, labels.format or watch.format)),
            "fields": repr(sorted(labels.fields)),
            "co_partitioned": repr(labels.co_partitioned),
        }

    def _needed(self) -> Needed:
        """With what it inherited for other partitions, whose joins may not have begun yet."""
        identities = self._inputs.identities
        own = {name: side.needed_from() for name, side in zip(identities, self._sides, strict=True)}
        return furthest([self._bookmarked, own], identities)

    def _own(self, by_lane: dict[int, _Value]) -> dict[int, _Value]:
        if not self._labels.co_partitioned:
            return by_lane
        return {lane: each for lane, each in by_lane.items() if lane == self.outbox.partition}

    def _take_up(self, state: JoinState) -> None:
        for kind, side in zip(_KINDS, (state.records, state.labels), strict=True):
            self._prepare(kind, side.first_offsets())
            for lane, place in side.next_places.items():
                self._read_before[self._topics[kind], lane] = place >> PART_BITS
        self._join = self._new_join(state)

    def _carry_out(self, offset: int, step: Step) -> None:
        # It may have been written before the topics were declared co-partitioned.
        step = replace(step, records=self._own(step.records), labels=self._own(step.labels))
        is_new = not (self._writer or self._has_joined)
        if not self._writer:
            # Only joins that begin alike write the same rows, so only they may share numbers.
            start = self.outbox.partition, self._settings(), self._join.state(), offset, step
            described = msgspec.msgpack.encode(start)
            self._writer = hashlib.blake2b(described, digest_size=6).hexdigest().encode()
        for kind, extents in zip(_KINDS, (step.records, step.labels), strict=True):
            self._prepare(kind, {lane: first for lane, (first, _) in extents.items()})
            if is_new:
                self._output.history[kind] = {
                    lane: History.before(end, step.time) for lane, (_, end) in extents.items()
                }
        result = self._join.step(step)
        self._output.write(self._writer, offset, result)
        self._has_joined |= bool(result.joined)

    def _new_join(self, state: JoinState) -> Join:
        return Join(partial(self._fetch, "record"), partial(self._fetch, "label"), state)

    def _prepare(self, kind: Kind, offsets: dict[int, int]) -> None:
        self._inputs.prepare({(self._topics[kind], lane): at for lane, at in offsets.items()})

    def _fetch(self, kind: Kind, lane: int, offsets: range) -> tuple[list[Row], int]:
        messages, reached = self._inputs.fetch((self._topics[kind], lane), offsets)
        make = self._maker.records if kind == "record" else self._maker.labels
        return make(lane, messages), reached

    def _extents(self, side: Side) -> dict[int, tuple[int, int]] | None:
        topic = self._topics[side.kind]
        count = self._partitions if side.kind == "record" else self._inputs.label_partitions()
        lanes = self._own(dict.fromkeys(range(count)))
        firsts = side.needed_from()
        ends = self._inputs.ends((topic, lane) for lane in lanes)
        starts = self._inputs.starts((topic, lane) for lane in lanes if lane not in firsts)
        if ends is None or starts is None:
            return None
        if self._watch.start == "latest" and not firsts:
            starts = ends
        firsts |= {lane: start for (_, lane), start in starts.items()}
        return {lane: (firsts[lane], ends[topic, lane]) for lane in lanes}

    def _note_lost(self, topic: str, partition: int, offsets: range) -> None:
        # Of those that were read before a restart, the join knows better which mattered.
        first = max(offsets.start, self._read_before.get((topic, partition), 0))
        if unread := range(first, offsets.stop):
            log_lost(topic, partition, unread)
            kind: Kind = "record" if topic == self._watch.topic else "label"
            self._output.count_deleted(kind, len(unread))


def _limits(labels: LateLabels) -> Limits:
    milliseconds = (round(1000 * each) for each in (labels.wait_seconds, labels.order_seconds))
    return Limits(labels.max_records, labels.max_megabytes * 10**6, *milliseconds)
