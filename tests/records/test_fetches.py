"""Fetches are unpacked a batch at a time, and must still give what aiokafka gives one by one."""

from types import SimpleNamespace

import pytest
from aiokafka.consumer.fetcher import READ_COMMITTED
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords

from driftsieve.agents.fetches import _Records, _Result

BATCHES = {0: [0, 1, 2, 3], 4: [0], 10: [0, 2, 5]}
"""By base offset, the offsets of the records that compaction has left."""


def fetched_bytes():
    content = b""
    for base, offsets in BATCHES.items():
        builder = DefaultRecordBatchBuilder(2, 1, False, -1, -1, -1, 1 << 20)
        for offset in offsets:
            builder.append(offset, 1000, b"key", b"%d" % (base + offset), [("trace", b"7")])
        content += base.to_bytes(8) + bytes(builder.build())[8:]
    return content


@pytest.mark.parametrize("start", [0, 2, 5, 11, 15])
@pytest.mark.parametrize("most", [None, 1, 2, 3, 5])
def test_each_record_comes_once_wherever_a_fetch_starts_and_is_cut(start, most):
    state = SimpleNamespace(paused=False, position=start)
    state.consumed_to = lambda position: setattr(state, "position", position)
    assignment = SimpleNamespace(active=True, state_value=lambda _: state)
    batches = MemoryRecords(fetched_bytes())
    source = _Records(None, batches, [], start, None, None, True, READ_COMMITTED)
    result = _Result(None, assignment=assignment, partition_records=source, backoff=0)
    records, covered = [], []
    while result.has_more():
        fetch = result.getall(most)
        assert len(fetch) <= (most or 8)
        assert all(record.offset in fetch.whole for record in fetch)
        records += [(r.offset, r.timestamp, r.key, r.value, r.headers) for r in fetch]
        covered += fetch.whole
    offsets = [
        base + each for base, kept in BATCHES.items() for each in kept if base + each >= start
    ]
    assert records == [(n, 1000, b"key", b"%d" % n, [("trace", b"7")]) for n in offsets]
    assert (covered, state.position) == (list(range(start, 16)), 16)
