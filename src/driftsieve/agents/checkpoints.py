"""A partition's checkpoints in the compacted `state` topic.

No checkpoint shares a key with another, so none is ever overwritten, and none can be mixed with
another's parts. A writer deletes only those with less progress than one that the broker has. So
whatever a paused agent writes when it wakes, compaction keeps the furthest checkpoint whole.
"""

import re
import time
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import msgspec

from driftsieve.agents.eras import Era
from driftsieve.errors import InputError
from driftsieve.topics.messages import Message
from driftsieve.topics.parts import Head, PartStore
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import LARGEST_VALUE, Sender

CHECKPOINT_FORMAT = 2
RESET_SECONDS = 3600
"""How long an operator's leave to start anew lasts."""

_CLOCK_SKEW_SECONDS = 300
_RESET_KEY = b"reset"
_USED_RESET_KEY = b"reset-used/%d"
"""With the offset of the reset."""
_PART_KEY = re.compile(rb"checkpoint/(\d{1,18})/([0-9a-f]{8})/(\d{1,6})/(\d{1,6})")
"""Its progress, the checksum of the whole, this part's number, and how many there are."""
_FORMAT_1_TASKS = (b"monitor", b"epsilon", b"incidents")


class Mark(NamedTuple):
    """What the group commits for a topic. Only a partition's present owner can."""

    offset: int
    oldest: int
    """The offset of the oldest record that a task still holds, or else `offset`."""
    progress: int = 0
    """That of the checkpoint."""

    @property
    def note(self) -> str:
        return f"driftsieve {self.oldest} {self.progress}"

    @classmethod
    def of(cls, offset: int, note: str) -> Self:
        noted = re.fullmatch(r"driftsieve (\d+) (\d+)", note)
        return cls(offset, int(noted[1]), int(noted[2])) if noted else cls(offset, offset)


class Saved(msgspec.Struct):
    """One task."""

    next_offset: int
    oldest: int
    snapshot: bytes
    topic: str = ""
    """The one that it reads. Format 1 does not say."""


class Checkpoint(msgspec.Struct, kw_only=True):
    format: int = CHECKPOINT_FORMAT
    watched: str
    """The identity of the monitor's input topic."""
    first_partitions: int = 0
    """How many partitions that had when the monitor began, or 0 if unknown."""
    era: Era = Era()
    progress: int = 0
    """Grows with every offset that a task passes."""
    tasks: dict[str, Saved]
    older_keys: list[bytes] = []
    """Of checkpoints that may not be deleted yet."""

    @classmethod
    def decode(cls, value: bytes) -> Self:
        try:
            if (found := msgspec.msgpack.decode(value, type=Message).format) != CHECKPOINT_FORMAT:
                raise InputError(f"its checkpoint has format {found}; upgrade driftsieve")
            return msgspec.msgpack.decode(value, type=cls)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"expected a checkpoint: {error}") from error


class _Head(Head):
    """Format 1 had one of these for each task, under the task's own key."""

    watched: str
    next_offset: int


class Found(NamedTuple):
    checkpoint: Checkpoint | None
    """The furthest that is whole."""
    is_damaged: bool
    """Whether a further one is damaged or missing."""
    progress: int
    """The most that was seen or committed, whole or not."""


@dataclass
class CheckpointStore:
    """Keeps the last two, so that a damaged one costs only some repeated work."""

    sender: Sender
    topic: str
    partition: int
    _keys: set[bytes] = field(default_factory=set)
    _last_progress: int = 0
    _claimed_reset: int | None = None

    def send(self, checkpoint: Checkpoint) -> None:
        """Call `prune` once the broker has it."""
        if self._claimed_reset is not None:
            # This goes first, so that no crash leaves the new state open to the same reset.
            key, self._claimed_reset = _USED_RESET_KEY % self._claimed_reset, None
            self.sender.send(self.topic, self.partition, Message().encode(), key)
        checkpoint.older_keys = sorted(self._keys)
        value = msgspec.msgpack.encode(checkpoint)
        starts = range(0, len(value), LARGEST_VALUE)
        name = b"checkpoint/%d/%08x" % (checkpoint.progress, zlib.crc32(value))
        for number, start in enumerate(starts):
            self._keys.add(key := b"%s/%d/%d" % (name, number, len(starts)))
            self.sender.send(self.topic, self.partition, value[start : start + LARGEST_VALUE], key)

    def prune(self, delivered: int) -> None:
        """Delete what is older than the checkpoint before the one with this progress."""
        self.delete_before(self._last_progress)
        self._last_progress = delivered

    def delete_before(self, progress: int) -> None:
        for key in [key for key in self._keys if int(key.split(b"/")[1]) < progress]:
            self.sender.send(self.topic, self.partition, None, key)
            self._keys.remove(key)

    def allow_reset(self) -> None:
        self.sender.send(self.topic, self.partition, Message().encode(), _RESET_KEY)

    def claim_reset(self, reader: Reader) -> bool:
        """Whether an operator's leave to start anew stands. The next checkpoint then uses it up.

        It may lie behind an hour of checkpoints, so ask only if the partition cannot resume.
        """
        if self._claimed_reset is None:
            since = time.time() - RESET_SECONDS
            later_keys: set[bytes | None] = set()
            for record in reader.backwards(self.topic, self.partition):
                written = record.timestamp / 1000
                if record.key == _RESET_KEY:
                    is_unused = _USED_RESET_KEY % record.offset not in later_keys
                    if record.value is not None and written > since and is_unused:
                        self._claimed_reset = record.offset
                    break
                if written < since - _CLOCK_SKEW_SECONDS:
                    break
                later_keys.add(record.key)
        return self._claimed_reset is not None

    def load(self, reader: Reader, committed: int = 0) -> Found:
        """Look back as far as a whole checkpoint with the progress that was committed."""
        parts: dict[tuple[int, int, int], dict[int, bytes]] = defaultdict(dict)
        seen: set[bytes] = set()
        best, best_value, damaged, is_format_1 = -1, b"", -1, False
        for record in reader.backwards(self.topic, self.partition):
            if (key := record.key or b"") in seen:
                continue
            seen.add(key)
            if record.value is None:
                continue
            if key in _FORMAT_1_TASKS and not (parts or committed):
                is_format_1 = True
                break
            if named := _PART_KEY.fullmatch(key):
                self._keys.add(key)
                progress, checksum, count = int(named[1]), int(named[2], 16), int(named[4])
                found = parts[progress, checksum, count]
                found[int(named[3])] = record.value
                if len(found) == count:
                    value = b"".join(found.pop(number) for number in sorted(found))
                    if zlib.crc32(value) != checksum:
                        damaged = max(damaged, progress)
                    elif progress > best:
                        best, best_value = progress, value
                if best >= committed:
                    break
        if is_format_1:
            return self._load_format_1(reader)
        furthest = max([committed, *(progress for progress, _, _ in parts)])
        if best < 0:
            return Found(None, damaged >= 0 or committed > 0, furthest)
        checkpoint, self._last_progress = Checkpoint.decode(best_value), best
        self._keys.update(checkpoint.older_keys)
        return Found(checkpoint, best < max(damaged, committed), furthest)

    def _load_format_1(self, reader: Reader) -> Found:
        checkpoint = Checkpoint(watched="", tasks={})
        try:
            for key in _FORMAT_1_TASKS[: None if self.partition == 0 else -1]:
                store = PartStore(self.sender, self.topic, self.partition, key)
                if found := store.read(reader, _Head):
                    head, snapshot = found
                    checkpoint.watched = head.watched
                    saved = Saved(head.next_offset, head.next_offset, snapshot)
                    checkpoint.tasks[key.decode()] = saved
        except InputError:
            return Found(None, True, 0)
        return Found(checkpoint, False, 0)
