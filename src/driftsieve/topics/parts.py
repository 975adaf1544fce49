"""Values of any size in a compacted topic, in parts that fit a Kafka message."""

import zlib
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from driftsieve.errors import InputError
from driftsieve.topics.messages import Message, decode
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import LARGEST_VALUE, Sender


class Head(Message, kw_only=True):
    """The record under the value's own key. It is written last, so its parts are all there."""

    first_part: bytes = b""
    other_parts: list[bytes] = msgspec.field(default_factory=list)
    """Their keys, which no other value shares: a torn write spoils no earlier one."""


Kind = TypeVar("Kind", bound=Head)


@dataclass
class PartStore:
    """The successive values under `key` in one partition."""

    sender: Sender
    topic: str
    partition: int
    key: bytes
    _stored_parts: list[bytes] = field(default_factory=list)

    def write(self, head: Head, value: bytes, stamp: int) -> None:
        """Replace the value last written or read. Two values never share a `stamp`."""
        parts = []
        for start in range(LARGEST_VALUE, len(value), LARGEST_VALUE):
            part = value[start : start + LARGEST_VALUE]
            parts.append(b"%s/%d/%d/%d" % (self.key, stamp, start, zlib.crc32(part)))
            self.sender.send(self.topic, self.partition, part, parts[-1])
        self.sender.flush()
        head = msgspec.structs.replace(head, first_part=value[:LARGEST_VALUE], other_parts=parts)
        self.sender.send(self.topic, self.partition, head.encode(), self.key)
        self.sender.flush()
        for key in set(self._stored_parts) - set(parts):
            self.sender.send(self.topic, self.partition, None, key)
        self._stored_parts = parts

    def read(self, reader: Reader, kind: type[Kind]) -> tuple[Kind, bytes] | None:
        """The newest value."""
        newest: dict[bytes | None, bytes] = {}
        head = None
        for record in reader.backwards(self.topic, self.partition):
            if record.value is not None and (record.key or b"").startswith(self.key):
                newest.setdefault(record.key, record.value)
                if head is None and record.key == self.key:
                    head = decode(record.value, kind)
                if head is not None and all(key in newest for key in head.other_parts):
                    self._stored_parts = head.other_parts
                    others = (newest[key] for key in head.other_parts)
                    return head, b"".join([head.first_part, *others])
        if head is not None:
            raise InputError(f"a part of what is stored in {self.topic} is missing")
        return None
