"""Bends aiokafka's fetcher, to hand over plain records with the offsets that they cover."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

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


class _Records(fetcher.PartitionRecords):  # type: ignore[misc]
    unreadable_from: int | None = None
    next_fetch_offset: int
    _records: Any

    def _consumer_record(self, place: Any, record: Any) -> Record:
        return Record(record.offset, record.timestamp, record.key, record.value, record.headers)

    def _unpack_records(self) -> Iterator[Record]:
        """aiokafka cannot get past a header whose name is not UTF-8.

        This ends the fetch with the rest of that batch left out, which is then read otherwise.
        """
        batches, latest = self._records, list[Any]()

        def next_batch() -> Any:
            latest[:] = [batches.next_batch()]
            return latest[0]

        self._records = SimpleNamespace(has_next=batches.has_next, next_batch=next_batch)
        try:
            yield from super()._unpack_records()
        except UnicodeDecodeError:
            self.unreadable_from = self.next_fetch_offset
            self.next_fetch_offset = latest[0].next_offset


class _Result(fetcher.FetchResult):  # type: ignore[misc]
    def getall(self, max_records: int | None = None) -> Fetch:
        source = self._partition_records
        start = source.next_fetch_offset
        fetch = Fetch(super().getall(max_records))
        fetch.stop, cut = source.next_fetch_offset, source.unreadable_from
        fetch.whole = range(start, fetch.stop if cut is None else cut)
        return fetch


def install() -> None:
    fetcher.PartitionRecords, fetcher.FetchResult = _Records, _Result
