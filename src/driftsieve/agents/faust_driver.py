"""Bends Faust to whole fetches. Every use of a private part of Faust or aiokafka is in here.

Record by record, Faust spends about 100 microseconds on each, acks records whose processing
failed, and reads aborted transactions.
"""

import asyncio
import dataclasses
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import faust
from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import KafkaError
from faust.transport.drivers import aiokafka as driver
from faust.transport.utils import DefaultSchedulingStrategy
from faust.types import TP
from mode.threads import WorkerThread

_FOLLOWERS_SECONDS = 0.3


class WholeFetches(DefaultSchedulingStrategy):
    """Yields one record for each partition's fetch, with all the fetched records as its value."""

    def iterate(self, records: Mapping[TP, list[Any]]) -> Iterator[tuple[TP, Any]]:
        for place, fetched in records.items():
            if fetched:
                readable = fetched[:-1] if fetched[-1].headers is None else fetched
                yield place, dataclasses.replace(fetched[-1], key=None, value=readable)


class _SkippingRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    """aiokafka cannot get past a header whose name is not UTF-8.

    This ends the fetch with a stand-in for the rest of that batch, which is then read otherwise.
    """

    _records: Any

    def _unpack_records(self) -> Iterator[Any]:
        batches, latest = self._records, list[Any]()

        def next_batch() -> Any:
            latest[:] = [batches.next_batch()]
            return latest[0]

        self._records = SimpleNamespace(has_next=batches.has_next, next_batch=next_batch)
        try:
            yield from super()._unpack_records()
        except UnicodeDecodeError:
            stop = self.next_fetch_offset = latest[0].next_offset
            yield ConsumerRecord(*self._tp, stop - 1, 0, 0, None, None, None, 0, 0, headers=None)


class Undecoded(faust.Schema[Any, Any]):
    """Leaves decoding to the agent, where one bad record does not stall the rest."""

    def loads_key(self, app: Any, message: Any, **options: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Any, **options: Any) -> Any:
        return message.value


class _PatientRoundRobin(RoundRobinPartitionAssignor):  # type: ignore[misc]
    """The embedded broker turns away members that sync after their leader, so the leader waits."""

    @classmethod
    def assign(cls, cluster: Any, members: Any) -> Any:
        if len(members) > 1:
            time.sleep(_FOLLOWERS_SECONDS)
        return super().assign(cluster, members)


class _DaemonThread(WorkerThread):
    """A consumer that waits for a lost broker must not keep a stopped agent alive."""

    def start(self) -> None:
        self.daemon = True
        super().start()

    def run(self) -> None:
        # Raised when it is stopped in the middle of a retry, or after the agent has given up on it.
        with suppress(asyncio.CancelledError, RuntimeError):
            super().run()


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    Worker = _DaemonThread

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        consumer._partition_assignment_strategy = [_PatientRoundRobin]
        return consumer

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would take the absence of its own acks for a stall, and log errors for ever."""


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)


def install(app: faust.App) -> None:
    app.transport.Consumer = _Consumer  # type: ignore[misc]
    fetcher.PartitionRecords = _SkippingRecords
    # They log each failed attempt many times a second; the agent says once what matters.
    for name in (__name__, "aiokafka", "asyncio", "faust", "mode"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


async def commit(app: faust.App, offsets: Mapping[tuple[str, int], int]) -> None:
    """Commit offsets of our choosing. Faust's public call commits only what it has acked.

    A failure, as in a rebalance, is harmless: the next owner skips to its checkpoint.
    """
    if offsets:
        thread = _thread(app)
        places = {TopicPartition(*place): offset for place, offset in offsets.items()}
        with suppress(KafkaError):
            await thread.call_thread(thread._consumer.commit, places)


async def take_group_error(app: faust.App) -> KafkaError | None:
    """aiokafka stays out of the group until its last error is taken, which Faust never does."""
    thread = _thread(app)

    async def take() -> KafkaError | None:
        try:
            if coordinator := thread._consumer._coordinator:
                coordinator.check_errors()
        except KafkaError as error:
            return error
        return None

    return await thread.call_thread(take) if thread._consumer else None


def _thread(app: Any) -> Any:
    return app.consumer._thread
