"""Where a join without state begins: after what earlier joins have dealt with for good.

Each checkpoint leaves a bookmark on `join-steps`, where it outlives the checkpoint, and where the
joins of other partitions find it when `co_partitioned` has changed.
"""

from collections.abc import Iterable, Iterator

from driftsieve.agents.tasks import messages_in
from driftsieve.topics.messages import Message
from driftsieve.topics.reader import Reader

BOOKMARK_KEY = b"bookmark"

Needed = dict[str, dict[int, int]]
"""By a topic's identity and partition, the offset from which a new join would lose nothing."""


class Bookmark(Message, kw_only=True):
    needed: Needed


def last_bookmarks(reader: Reader, topic: str, partitions: Iterable[int]) -> Iterator[Needed]:
    for partition in partitions:
        for record in reader.backwards(topic, partition):
            if record.key == BOOKMARK_KEY:
                yield from (bookmark.needed for bookmark in messages_in([record], Bookmark))
                break


def furthest(bookmarks: Iterable[Needed], identities: Iterable[str]) -> Needed:
    """Any one of them is safe to begin at. Those of other topics are left out."""
    needed: Needed = {identity: {} for identity in identities}
    for bookmark in bookmarks:
        for identity, offsets in needed.items():
            for lane, offset in bookmark.get(identity, {}).items():
                offsets[lane] = max(offset, offsets.get(lane, 0))
    return needed
