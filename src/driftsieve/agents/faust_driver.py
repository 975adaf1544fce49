"""Bends Faust to whole fetches. Every use of a private part of Faust or aiokafka is in here.

Record by record, Faust spends about 100 microseconds on each, acks records whose processing
failed, and reads aborted transactions.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import faust
from faust.transport.drivers import aiokafka as driver
from faust.transport.utils import DefaultSchedulingStrategy
from faust.types import TP


class WholeFetches(DefaultSchedulingStrategy):
    """Yields one record for each partition's fetch, with all the fetched records as its value."""

    def iterate(self, records: Mapping[TP, list[Any]]) -> Iterator[tuple[TP, Any]]:
        for place, fetched in records.items():
            if fetched:
                yield place, dataclasses.replace(fetched[-1], key=None, value=fetched)


class Undecoded(faust.Schema[Any, Any]):
    """Leaves decoding to the agent, where one bad record does not stall the rest."""

    def loads_key(self, app: Any, message: Any, **options: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Any, **options: Any) -> Any:
        return message.value


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = driver.logger

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        return consumer

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would take the absence of its own acks for a stall, and log errors for ever."""


class _Consumer(driver.Consumer):
    logger = driver.logger

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)


def read_committed_only(app: faust.App) -> None:
    app.transport.Consumer = _Consumer  # type: ignore[misc]


async def commit(app: faust.App, offsets: Mapping[tuple[str, int], int]) -> None:
    """Commit offsets of our choosing. Faust's public call commits only what it has acked."""
    if offsets:
        await app.consumer._commit({TP(*place): n for place, n in offsets.items()})  # type: ignore[attr-defined]
