"""The latest rows of one topic, by id. Its stored form holds their places and never their bytes."""

import zlib
from array import array
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec
import numpy as np

from driftsieve.joining.feed import Feed
from driftsieve.joining.rows import Row

WAITING, PAIRED, DONE = range(3)

_GENERATIONS = 32
"""A window forgets this share of a limit at a time."""


class Limits(msgspec.Struct, frozen=True):
    rows: int
    bytes: int
    wait_ms: int
    order_ms: int


class StoredRun(msgspec.Struct, array_like=True):
    gaps: bytes
    """From each place to the next, as deflated little-endian 64-bit integers."""
    held: bytes
    """A deflated bit for each row: whether it has yet to leave."""

    def places(self) -> list[int]:
        return list(np.frombuffer(zlib.decompress(self.gaps), "<i8").cumsum().tolist())


class StoredGeneration(msgspec.Struct):
    opened: int
    latest: int
    rows: int
    size: int
    runs: dict[int, StoredRun]


@dataclass(slots=True)
class Run:
    """The rows of one lane in one generation."""

    places: "array[int]" = field(default_factory=lambda: array("q"))
    ids: list[str] = field(default_factory=list)
    states: bytearray = field(default_factory=bytearray)
    waiting: int = 0
    _gaps: tuple[int, bytes] = (0, b"")

    def stored(self) -> StoredRun:
        if self._gaps[0] != len(self.places):
            gaps = np.diff(self.places, prepend=0).astype("<i8")
            self._gaps = len(gaps), zlib.compress(gaps.tobytes(), 3)
        held = np.packbits(np.frombuffer(self.states, np.uint8) != DONE)
        return StoredRun(self._gaps[1], zlib.compress(held.tobytes(), 1))


@dataclass(slots=True)
class Generation:
    opened: int
    latest: int
    rows: int = 0
    size: int = 0
    runs: dict[int, Run] = field(default_factory=dict)

    @property
    def waiting(self) -> int:
        return sum(run.waiting for run in self.runs.values())


class Window:
    def __init__(self) -> None:
        self.known: dict[str, Row | str] = {}
        """By id: the row while it is held, and afterwards only its meaning."""
        self.generations: deque[Generation] = deque()
        self.open: Generation | None = None
        """The newest generation, while it has room."""
        self.rows = self.size = 0
        """In all the generations but the open one."""
        self._most_rows = self._most_bytes = 0

    @property
    def waiting(self) -> int:
        return sum(generation.waiting for generation in self.generations)

    def begin_step(self, now: int, limits: Limits) -> None:
        self._most_rows = max(limits.rows // _GENERATIONS, 1)
        self._most_bytes = limits.bytes // _GENERATIONS
        if self.open and now - self.open.opened >= limits.wait_ms / _GENERATIONS:
            self._close(self.open)

    def is_full(self, limits: Limits) -> bool:
        """Whether the oldest generation must go before another row comes."""
        return self.open is None and (self.rows > limits.rows or self.size > limits.bytes)

    def add(self, row: Row, now: int) -> None:
        if (generation := self.open) is None:
            generation = self.open = Generation(now, now)
            self.generations.append(generation)
        if (run := generation.runs.get(row.lane)) is None:
            run = generation.runs[row.lane] = Run()
        row.run, row.index = run, len(run.ids)
        self.known[row.id] = row
        run.places.append(row.place)
        run.ids.append(row.id)
        run.states.append(WAITING)
        run.waiting += 1
        generation.latest = now
        generation.rows += 1
        generation.size += row.size
        if generation.rows >= self._most_rows or generation.size >= self._most_bytes:
            self._close(generation)

    def held(self, generation: Generation) -> Iterator[Row]:
        for _, run in sorted(generation.runs.items()):
            for index in np.flatnonzero(np.frombuffer(run.states, np.uint8) != DONE).tolist():
                if isinstance(row := self.known[run.ids[index]], Row):
                    yield row

    def first_held(self) -> dict[int, int]:
        """For each lane that has one, the place of the oldest row that has yet to leave."""
        places: dict[int, int] = {}
        for generation in self.generations:
            for lane, run in generation.runs.items():
                if lane not in places:
                    found = {run.states.find(WAITING), run.states.find(PAIRED)} - {-1}
                    if found:
                        places[lane] = run.places[min(found)]
        return places

    def forget_oldest(self) -> None:
        generation = self.generations.popleft()
        if generation is self.open:
            self._close(generation)
        self.rows -= generation.rows
        self.size -= generation.size
        for run in generation.runs.values():
            for name in run.ids:
                self.known.pop(name, None)

    def stored(self) -> list[StoredGeneration]:
        return [
            StoredGeneration(
                each.opened,
                each.latest,
                each.rows,
                each.size,
                {lane: run.stored() for lane, run in each.runs.items()},
            )
            for each in self.generations
        ]

    def restore(self, stored: list[StoredGeneration], is_open: bool, feed: Feed) -> int:
        """Read the rows again, and return how many of the held ones are gone. All of them wait."""
        lost = 0
        for each in stored:
            generation = Generation(each.opened, each.latest, each.rows, each.size)
            self.generations.append(generation)
            for lane, kept in each.runs.items():
                run = generation.runs[lane] = Run()
                lost += self._refill(run, lane, kept, feed)
            if is_open and each is stored[-1]:
                self.open = generation
            else:
                self._close(generation)
        return lost

    def _refill(self, run: Run, lane: int, kept: StoredRun, feed: Feed) -> int:
        places = kept.places()
        held = np.unpackbits(np.frombuffer(zlib.decompress(kept.held), np.uint8)).tolist()
        rows = feed.reread(lane, places[0], places[-1])
        found = {row.place: row for row in rows if not row.fault}
        run.places.extend(places)
        for index, place in enumerate(places):
            row = found.get(place)
            run.ids.append(row.id if row else "")
            run.states.append(WAITING if row and held[index] else DONE)
            if row:
                row.run, row.index = run, index
                self.known[row.id] = row if held[index] else row.meaning
        run.waiting = run.states.count(WAITING)
        return sum(held) - run.waiting

    def _close(self, generation: Generation) -> None:
        self.open = None
        self.rows += generation.rows
        self.size += generation.size
