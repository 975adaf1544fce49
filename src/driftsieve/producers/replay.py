"""Writes a stream to a topic as flat JSON records, in order and at a chosen rate."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import cycle

import msgspec

from driftsieve.streams.batch import Batch, rebatch
from driftsieve.topics.sender import Sender

_TICKS_A_SECOND = 20
_UNPACED_ROWS = 4096


def replay(
    batches: Iterable[Batch],
    sender: Sender,
    topic: str,
    partitions: Sequence[int],
    rate: float | None = None,
    as_text: Collection[str] = (),
) -> Iterator[int]:
    """Deal the rows to `partitions` in turn, yielding the count so far, until all are stored."""
    rows_a_tick = max(int(rate / _TICKS_A_SECOND), 1) if rate else _UNPACED_ROWS
    turns, encode = cycle(partitions), msgspec.json.Encoder().encode
    started, sent = time.monotonic(), 0
    for batch in rebatch(batches, min(rows_a_tick, _UNPACED_ROWS)):
        if rate:
            time.sleep(max(started + sent / rate - time.monotonic(), 0))
        for record, partition in zip(batch.to_records(as_text), turns, strict=False):
            sender.send(topic, partition, encode(record))
        sender.check()
        sent += len(batch)
        yield sent
    sender.flush()
