"""Joins records and labels by id, in steps that can be repeated exactly.

How two topics interleave is chance, so a `Step` fixes all of it that matters: how far each
partition reaches, the time and the limits. The same steps give the same rows in the same order,
whatever was fetched when, and whether or not the join was restored in between.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import msgspec

from driftsieve.joining.feed import Feed, Fetch
from driftsieve.joining.line import Line, Progress
from driftsieve.joining.rows import PART_BITS, Row
from driftsieve.joining.window import DONE, PAIRED, WAITING, Limits, StoredGeneration, Window

Kind = Literal["record", "label"]
Outcome = Literal["joined", "first", "repeated", "conflicting", "unmatched", "unusable", "deleted"]


class Step(msgspec.Struct, frozen=True):
    records: dict[int, tuple[int, int]]
    """For each partition, where a join that has not met it yet begins, and its end."""
    labels: dict[int, tuple[int, int]]
    time: int
    """In milliseconds."""
    limits: Limits
    most_rows: int


class Dropped(NamedTuple):
    kind: Kind
    row: Row
    reason: str


@dataclass
class Result:
    joined: list[tuple[Row, Row]] = field(default_factory=list)
    """Each record with its label, in order."""
    dropped: list[Dropped] = field(default_factory=list)
    counts: Counter[tuple[Kind, Outcome]] = field(default_factory=Counter)


class StoredSide(msgspec.Struct):
    next_places: dict[int, int] = {}
    ends: dict[int, int] = {}
    generations: list[StoredGeneration] = []
    is_open: bool = False

    @classmethod
    def starting_at(cls, offsets: dict[int, int]) -> Self:
        return cls({lane: offset << PART_BITS for lane, offset in offsets.items()})

    def first_offsets(self) -> dict[int, int]:
        """Where each lane will be read from."""
        oldest = {lane: run for each in self.generations[::-1] for lane, run in each.runs.items()}
        places = self.next_places | {lane: run.places()[0] for lane, run in oldest.items()}
        return {lane: place >> PART_BITS for lane, place in places.items()}


class JoinState(msgspec.Struct):
    records: StoredSide = msgspec.field(default_factory=StoredSide)
    labels: StoredSide = msgspec.field(default_factory=StoredSide)
    lines: dict[int, Progress] = {}
    time: int = 0


class Side:
    def __init__(self, kind: Kind, fetch: Fetch, stored: StoredSide) -> None:
        self.kind, self.ends = kind, stored.ends
        self.feed, self.window = Feed(fetch, stored.next_places), Window()
        self.lost = self.window.restore(stored.generations, stored.is_open, self.feed)
        """Rows that had yet to leave, and were gone from the topic when it was read again."""

    def reach(self, extents: dict[int, tuple[int, int]]) -> None:
        places = self.feed.next_places
        for lane, (first, end) in extents.items():
            places.setdefault(lane, first << PART_BITS)
            self.ends[lane] = max(end, self.ends.get(lane, 0))
        self.feed.reach(self.ends)

    @property
    def backlog(self) -> int:
        places = self.feed.next_places
        return sum(max(end - (places[lane] >> PART_BITS), 0) for lane, end in self.ends.items())

    def needed_from(self) -> dict[int, int]:
        """For each lane, the offset from which a new join would lose nothing."""
        places = self.feed.next_places | self.window.first_held()
        return {lane: place >> PART_BITS for lane, place in places.items()}

    def stored(self) -> StoredSide:
        window = self.window
        return StoredSide(self.feed.next_places, self.ends, window.stored(), bool(window.open))


class Join:
    def __init__(self, records: Fetch, labels: Fetch, state: JoinState | None = None) -> None:
        """With a `state`, the rows that it remembers are fetched again."""
        state = state or JoinState()
        self.records = Side("record", records, state.records)
        self.labels = Side("label", labels, state.labels)
        self.is_behind = True
        """Whether another step has work to do, even if no row has come and no time has passed."""
        self._time, self._result = state.time, Result()
        self._lines = defaultdict(Line, {n: Line(each) for n, each in state.lines.items()})
        for generation in self.records.window.generations:
            for record in self.records.window.held(generation):
                if record.place > (line := self._lines[record.lane]).progress.passed:
                    line.rows.append(record)
                if isinstance(label := self.labels.window.known.get(record.id), Row):
                    _pair(record, label)

    def state(self) -> JoinState:
        """To be encoded before the next step."""
        lines = {lane: line.progress for lane, line in self._lines.items()}
        return JoinState(self.records.stored(), self.labels.stored(), lines, self._time)

    def is_due(self, now: int, limits: Limits) -> bool:
        """Whether a step without new rows would do anything."""
        marks = (line.progress.marks for line in self._lines.values())
        return (
            self.is_behind
            or any(each and each[0][0] + limits.order_ms <= now for each in marks)
            or any(_has_expired(side, now, limits) for side in (self.records, self.labels))
        )

    def step(self, step: Step) -> Result:
        result = self._result = Result()
        now = self._time = max(self._time, step.time)
        records, labels, limits = self.records, self.labels, step.limits
        for side, extents in ((records, step.records), (labels, step.labels)):
            side.reach(extents)
            side.window.begin_step(now, limits)
        for _ in range(step.most_rows):
            if (chosen := self._choose(limits)) is None:
                break
            self._take(chosen, labels if chosen is records else records, limits)
        for side, other in ((records, labels), (labels, records)):
            # Nothing is too old while its partner may be among the rows that are still unread.
            if other.feed.head is None and _has_expired(side, now, limits):
                self._forget_oldest(side, "in time")
        lines = [line for _, line in sorted(self._lines.items())]
        for line in lines:
            line.note_time(now, limits.order_ms, has_read_every_label=labels.feed.head is None)
            self._release(line.move(2 * step.most_rows - len(result.joined)))
        self.is_behind = bool(records.feed.head or labels.feed.head) or any(
            line.can_move for line in lines
        )
        result.counts["record", "joined"] = result.counts["label", "joined"] = len(result.joined)
        return result

    def _choose(self, limits: Limits) -> Side | None:
        """Rows go by time, except that a full side lets the other catch up."""
        records, labels = self.records, self.labels
        record, label = records.feed.head, labels.feed.head
        if record is None or label is None:
            return records if record else labels if label else None
        if records.window.open is None or labels.window.open is None:
            stuck = self._is_stuck(records, limits), self._is_stuck(labels, limits)
            if stuck[0] != stuck[1]:
                return labels if stuck[0] else records
            # Rows that many later ones have overtaken are the least likely to find a partner.
            if all(stuck) and (lead := _matched(records) - _matched(labels)):
                return records if lead > 0 else labels
        return records if record.time <= label.time else labels

    def _is_stuck(self, side: Side, limits: Limits) -> bool:
        """Whether room for another row can be had only by giving up on one."""
        window = side.window
        while window.is_full(limits):
            if any(run.waiting for run in window.generations[0].runs.values()):
                return True
            self._forget_oldest(side)
        return False

    def _take(self, side: Side, other: Side, limits: Limits) -> None:
        row, window = side.feed.pop(), side.window
        if row.fault:
            return self._drop(side, row, "unusable", row.fault)
        partner = other.window.known.get(row.id)
        if row.id in window.known or isinstance(partner, str):
            return self._repeat(side, row)
        if window.open is None:
            while window.is_full(limits):
                self._forget_oldest(side, "before the join was full")
        window.add(row, self._time)
        if side is self.records:
            self._lines[row.lane].rows.append(row)
        if partner is not None:
            record, label = (row, partner) if side is self.records else (partner, row)
            _pair(record, label)
            if label is partner:
                self._result.counts["label", "first"] += 1
            progress = self._lines[record.lane].progress
            if record.place <= progress.passed:
                self._release([record])
            elif record.place > progress.labelled:
                progress.labelled = record.place
        return None

    def _repeat(self, side: Side, row: Row) -> None:
        earlier = side.window.known.get(row.id)
        meaning = earlier.meaning if isinstance(earlier, Row) else earlier
        if side is self.records:
            self._drop(side, row, "repeated", "an earlier record has this id")
        elif meaning == row.meaning:
            self._result.counts["label", "repeated"] += 1
        else:
            self._drop(side, row, "conflicting", "this id has another label, which stands")

    def _forget_oldest(self, side: Side, when: str = "") -> None:
        wanted = "label" if side is self.records else "record"
        for row in side.window.held(side.window.generations[0]):
            is_waiting = row.run.states[row.index] == WAITING
            if side is self.records or not is_waiting:
                record = self.records.window.known[row.id]
                assert isinstance(record, Row)
                self._release(self._lines[record.lane].force(record.place))
            if is_waiting:
                self._drop(side, row, "unmatched", f"no {wanted} with this id came {when}")
        side.window.forget_oldest()

    def _release(self, records: Iterable[Row]) -> None:
        known_records, known_labels = self.records.window.known, self.labels.window.known
        for record in records:
            label = known_labels[record.id]
            assert isinstance(label, Row)
            record.run.states[record.index] = label.run.states[label.index] = DONE
            known_records[record.id], known_labels[record.id] = "", label.meaning
            self._result.joined.append((record, label))

    def _drop(self, side: Side, row: Row, outcome: Outcome, reason: str) -> None:
        self._result.dropped.append(Dropped(side.kind, row, reason))
        self._result.counts[side.kind, outcome] += 1


def _pair(record: Row, label: Row) -> None:
    record.run.states[record.index] = label.run.states[label.index] = PAIRED
    record.run.waiting -= 1
    label.run.waiting -= 1


def _matched(side: Side) -> int:
    return side.window.rows - side.window.waiting


def _has_expired(side: Side, now: int, limits: Limits) -> bool:
    generations = side.window.generations
    return bool(generations) and generations[0].latest + limits.wait_ms <= now
