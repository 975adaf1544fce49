"""Checkpoints in the compacted `state` topic."""

from typing import NamedTuple

from driftsieve.topics.parts import Head, PartStore
from driftsieve.topics.reader import Reader


class Checkpoint(NamedTuple):
    watched: str
    """The identity of the monitor's input topic."""
    next_offset: int
    snapshot: bytes


class _Head(Head):
    watched: str
    next_offset: int


class CheckpointStore(PartStore):
    """The checkpoints of one task."""

    def save(self, checkpoint: Checkpoint) -> None:
        head = _Head(watched=checkpoint.watched, next_offset=checkpoint.next_offset)
        self.write(head, checkpoint.snapshot, stamp=checkpoint.next_offset)

    def load(self, reader: Reader) -> Checkpoint | None:
        if (found := self.read(reader, _Head)) is None:
            return None
        head, snapshot = found
        return Checkpoint(head.watched, head.next_offset, snapshot)
