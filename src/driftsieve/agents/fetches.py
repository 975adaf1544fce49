"""Bends aiokafka's fetcher, to hand over plain records with the offsets that they cover."""

import sys
from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from aiokafka import conn
from aiokafka.consumer import fetcher

from driftsieve.topics.reader import Record


class Fetch(list[Record]):
    """What one partition gave at once. Transaction markers alone make one without records."""

    whole: range
    """It has every record at these offsets, so a gap among them needs no second look."""
    stop: int
    """Where the next fetch begins."""

    def __bool__(self) -> bool:
        return self.stop > self.whole.start


class _WholeBatch:
    """Poses as a batch of one record, so that aiokafka's loop in Python runs once for all."""

    def __init__(self, batch: Any) -> None:
        self._batch, self.validate_crc = batch, batch.validate_crc
        self.producer_id, self.is_transactional = batch.producer_id, batch.is_transactional
        self.next_offset = batch.next_offset
        self.base_offset = None if batch.producer_id is None else batch.base_offset
        self.is_control_batch, self.offset = batch.is_control_batch, batch.next_offset - 1
        self.records: list[Record] = []
        self.is_readable = True

    def __next__(self) -> Any:
        return next(self._batch)

    def __iter__(self) -> Iterator["_WholeBatch"]:
        try:
            # They are built in C, and have the attributes of a `Record`.
            self.records += self._batch
        except UnicodeDecodeError:  # aiokafka cannot get past a header whose name is not UTF-8.
            self.is_readable = False
        yield self


class _Records(fetcher.PartitionRecords):  # type: ignore[misc]
    def __init__(self, place: Any, batches: Any, *arguments: Any) -> None:
        wrapped = SimpleNamespace(
            has_next=batches.has_next, next_batch=lambda: _WholeBatch(batches.next_batch())
        )
        super().__init__(place, wrapped, *arguments)

    def _consumer_record(self, place: Any, batch: _WholeBatch) -> _WholeBatch:
        return batch


class _Result(fetcher.FetchResult):  # type: ignore[misc]
    _partition_records: Any
    _unfinished: _WholeBatch | None = None

    def getall(self, max_records: int | None = None) -> Fetch:
        """An unreadable rest of a batch ends the fetch outside `whole`, and is read otherwise."""
        source, fetch, is_whole = self._partition_records, Fetch(), True
        start, most = source.next_fetch_offset, max_records or sys.maxsize
        if self.check_assignment(self._topic_partition):
            while is_whole and len(fetch) < most:
                if (batch := self._unfinished or next(source, None)) is None:
                    self._partition_records = None
                    break
                first = bisect_left(batch.records, start, key=attrgetter("offset"))
                last = first + most - len(fetch)
                fetch += batch.records[first:last]
                if last < len(batch.records):
                    self._unfinished, source.next_fetch_offset = batch, batch.records[last].offset
                else:
                    self._unfinished, source.next_fetch_offset = None, batch.next_offset
                    is_whole = batch.is_readable
            position = self._assignment.state_value(self._topic_partition)
            position.consumed_to(source.next_fetch_offset)
        fetch.stop = source.next_fetch_offset
        readable = fetch[-1].offset + 1 if len(fetch) else start
        fetch.whole = range(start, fetch.stop if is_whole else readable)
        return fetch


def install() -> None:
    fetcher.PartitionRecords, fetcher.FetchResult = _Records, _Result
    # With its own 64 KB it stops and starts reading the socket many times for each fetch.
    conn.READER_LIMIT = 4 << 20
    # Once glibc has freed a block this large, it keeps smaller ones for the next fetch, where it
    # would otherwise hand them back and fault their pages in again.
    bytes(8 << 20)
