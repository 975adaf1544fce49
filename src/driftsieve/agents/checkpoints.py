"""Checkpoints in the compacted `state` topic, in parts that fit a Kafka message."""

import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

from driftsieve.errors import InputError
from driftsieve.topics.messages import Message, decode
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import LARGEST_VALUE, Sender

_FIRST_LOOK_BACK = 4


class Checkpoint(NamedTuple):
    watched: str
    """The identity of the monitor's input topic."""
    next_offset: int
    snapshot: bytes


class _Head(Message):
    """The record under the task's own key. It is written last, so its parts are all there."""

    watched: str
    next_offset: int
    first_part: bytes
    other_parts: list[bytes]
    """Their keys, which no other checkpoint shares: a torn write spoils no earlier one."""


@dataclass
class CheckpointStore:
    """The checkpoints of one task, under `key` in one partition."""

    sender: Sender
    topic: str
    partition: int
    key: bytes
    _stored_parts: list[bytes] = field(default_factory=list)

    def save(self, checkpoint: Checkpoint) -> None:
        snapshot, parts = checkpoint.snapshot, []
        for start in range(LARGEST_VALUE, len(snapshot), LARGEST_VALUE):
            part = snapshot[start : start + LARGEST_VALUE]
            parts.append(
                b"%s/%d/%d/%d" % (self.key, checkpoint.next_offset, start, zlib.crc32(part))
            )
            self.sender.send(self.topic, self.partition, part, parts[-1])
        self.sender.flush()
        head = _Head(
            watched=checkpoint.watched,
            next_offset=checkpoint.next_offset,
            first_part=snapshot[:LARGEST_VALUE],
            other_parts=parts,
        )
        self.sender.send(self.topic, self.partition, head.encode(), self.key)
        self.sender.flush()
        for key in set(self._stored_parts) - set(parts):
            self.sender.send(self.topic, self.partition, None, key)
        self._stored_parts = parts

    def load(self, reader: Reader) -> Checkpoint | None:
        """The newest checkpoint, found by looking ever further back from the partition's end."""
        unread, look_back = reader.extent(self.topic, self.partition), _FIRST_LOOK_BACK
        newest: dict[bytes | None, bytes] = {}
        head = None
        while unread:
            records = reader.read(self.topic, self.partition, unread[-look_back:])
            unread, look_back = unread[:-look_back], min(4 * look_back, 256)
            for record in reversed(records):
                if record.value is not None:
                    newest.setdefault(record.key, record.value)
            if self.key in newest:
                head = decode(newest[self.key], _Head)
                if all(key in newest for key in head.other_parts):
                    self._stored_parts = head.other_parts
                    parts = [head.first_part, *(newest[key] for key in head.other_parts)]
                    return Checkpoint(head.watched, head.next_offset, b"".join(parts))
        if head is not None:
            raise InputError("a part of the snapshot is missing")
        return None
