"""Bends Faust to whole fetches. Private parts of Faust and aiokafka are used here and in `fetches`.

Record by record, Faust spends about 100 microseconds on each, acks records whose processing
failed, and reads aborted transactions.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Coroutine, Iterator, Mapping
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

import faust
from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment
from aiokafka.errors import GroupAuthorizationFailedError, KafkaError, TopicAuthorizationFailedError
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.transport.utils import DefaultSchedulingStrategy
from faust.types import TP
from mode import CrashingSupervisor
from mode.threads import WorkerThread

from driftsieve.agents import fetches
from driftsieve.agents.assignment import owners
from driftsieve.agents.checkpoints import Mark
from driftsieve.agents.credentials import faust_credentials
from driftsieve.logs import quiet_clients
from driftsieve.topics.connection import AccessError, Connection
from driftsieve.topics.names import Place

SESSION_SECONDS = 6.0
"""How long a silent agent keeps its partitions. It is the least that brokers allow by default."""

_FOLLOWERS_SECONDS = 0.3
_COMMIT_SECONDS = 5.0
_FETCHED_BYTES = 8 << 20
_UNPACKED_RECORDS = 20_000

Result = TypeVar("Result")


class _WholeFetches(DefaultSchedulingStrategy):
    """Yields one record for each partition's fetch, with the `Fetch` as its value."""

    def iterate(self, records: Mapping[TP, Any]) -> Iterator[tuple[TP, Any]]:
        for place, fetch in records.items():
            yield place, ConsumerRecord(*place, fetch.stop - 1, 0, 0, None, fetch, None, 0, 0, ())


class Undecoded(faust.Schema[Any, Any]):
    """Leaves decoding to the agent, where one bad record does not stall the rest."""

    def loads_key(self, app: Any, message: Any, **options: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Any, **options: Any) -> Any:
        return message.value


class _Copartitioner(RoundRobinPartitionAssignor):  # type: ignore[misc]
    """Gives partition n of every topic to one member. Its name lets it join an older group."""

    @classmethod
    def assign(cls, cluster: Any, members: Any) -> Any:
        if len(members) > 1:
            # The embedded broker turns away members that sync after their leader.
            time.sleep(_FOLLOWERS_SECONDS)
        topics = {topic for member in members.values() for topic in member.subscription}
        counts = {topic: len(cluster.partitions_for_topic(topic) or ()) for topic in topics}
        # Topics may have spare partitions, which must not count as anyone's share.
        chosen = owners(min(counts.values()), members)
        assignments = {}
        for name, member in members.items():
            numbers = [number for number, owner in enumerate(chosen) if owner == name]
            places = [(topic, numbers) for topic in sorted(member.subscription)]
            assignments[name] = ConsumerProtocolMemberAssignment(cls.version, places, b"")
        return assignments


class _DaemonThread(WorkerThread):
    """A consumer that waits for a lost broker must not keep a stopped agent alive."""

    def start(self) -> None:
        self.daemon, self._log_fields = True, copy_context()
        super().start()

    def run(self) -> None:
        # Raised when it is stopped in the middle of a retry, or after the agent has given up on it.
        with suppress(asyncio.CancelledError, RuntimeError):
            self._log_fields.run(super().run)


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    Worker = _DaemonThread

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        consumer._partition_assignment_strategy = [_Copartitioner]
        consumer._fetch_max_bytes = _FETCHED_BYTES
        # A fetch that waits at the broker holds up every other partition there.
        consumer._fetch_max_wait_ms = 200
        return consumer

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust does this after each rebalance. The tasks know better where they stand."""
        await seek(self.app)
        return {}

    def on_crash(self, msg: str, *fmt: Any, **kwargs: Any) -> None:
        """This would print a traceback. The agent reports the cause in a line, or tries again."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would take the absence of its own acks for a stall, and log errors for ever."""


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)


class _WithoutProducer(BootStrategy):
    enable_kafka_producer = False


class _App(faust.App):
    BootStrategy = _WithoutProducer
    positions: Callable[[], Mapping[Place, int]]


def build_app(
    group: str, connection: Connection, folder: str, positions: Callable[[], Mapping[Place, int]]
) -> faust.App:
    """An application that fetches only from `positions`, wherever they are when it asks."""
    app = _App(
        group,
        broker=[f"kafka://{server}" for server in connection.servers],
        broker_credentials=faust_credentials(connection),
        datadir=folder,
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        consumer_auto_offset_reset="earliest",
        broker_session_timeout=SESSION_SECONDS,
        broker_heartbeat_interval=1.0,
        broker_max_poll_records=_UNPACKED_RECORDS,
        stream_buffer_maxsize=2,
        stream_recovery_delay=0.0,
        stream_wait_empty=False,
        ConsumerScheduler=_WholeFetches,
        agent_supervisor=CrashingSupervisor,
    )
    app.positions = positions
    app.transport.Consumer = _Consumer  # type: ignore[misc]
    fetches.install()
    quiet_clients()
    return app


async def seek(app: Any) -> None:
    """Fetch from where the tasks stand, and not at all where there is none."""
    positions = app.positions()

    async def move(consumer: Any) -> None:
        for place in consumer.assignment():
            if place in positions:
                consumer.seek(place, positions[place])
                consumer.resume(place)
            else:
                consumer.pause(place)

    app.consumer._read_offset.clear()
    await _in_thread(app, move)


async def committed(app: faust.App, places: Collection[Place]) -> dict[Place, Mark]:
    asked = [TopicPartition(*place) for place in places]
    found = await _in_thread(app, lambda each: each._coordinator.fetch_committed_offsets(asked))
    return {(topic, number): Mark.of(*noted) for (topic, number), noted in found.items()}


async def commit(app: faust.App, marks: Mapping[Place, Mark]) -> None:
    """Commit offsets of our choosing. Faust's public call commits only what it has acked.

    A failure, as in a rebalance, is harmless: the next owner skips to its checkpoint.
    """
    if marks:
        noted = {TopicPartition(*place): (mark.offset, mark.note) for place, mark in marks.items()}
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(_COMMIT_SECONDS):
                await _in_thread(app, lambda consumer: consumer.commit(noted))


def raise_if_denied(error: object) -> None:
    if isinstance(error, GroupAuthorizationFailedError | TopicAuthorizationFailedError):
        kind = "group" if isinstance(error, GroupAuthorizationFailedError) else "topic"
        names = ", ".join(map(str, error.args))
        raise AccessError(f"the broker's ACLs do not allow Read on the {kind} {names}")


async def take_group_error(app: Any) -> KafkaError | None:
    """aiokafka stays out of the group until its last error is taken, which Faust never does."""

    async def take(consumer: Any) -> KafkaError | None:
        try:
            if consumer._coordinator:
                consumer._coordinator.check_errors()
        except KafkaError as error:
            return error
        return None

    return await _in_thread(app, take) if app.consumer._thread._consumer else None


async def ends(app: Any) -> dict[Place, int]:
    """Where each assigned partition ended at its last fetch. This asks the broker nothing."""

    async def look(consumer: Any) -> dict[Place, int]:
        found = {place: consumer.highwater(place) for place in consumer.assignment()}
        return {place: end for place, end in found.items() if end is not None}

    return await _in_thread(app, look)


async def _in_thread(app: Any, call: Callable[[Any], Coroutine[Any, Any, Result]]) -> Result:
    """Unlike Faust's own queue of calls, this lets none wait behind one that hangs."""
    thread = app.consumer._thread
    work = call(thread._consumer)
    try:
        running = asyncio.run_coroutine_threadsafe(work, thread.thread_loop)
    except RuntimeError:  # A consumer that has crashed has closed its loop.
        work.close()
        raise KafkaError("the consumer has stopped") from None
    try:
        return await asyncio.wrap_future(running)
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        # A consumer that has crashed cancels whatever it was asked.
        raise KafkaError("the consumer has stopped") from None
