"""One monitor's Faust application, from joining its group to leaving it."""

import asyncio
import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import faust
from aiokafka.errors import KafkaConnectionError, KafkaError

from driftsieve.agents import faust_driver
from driftsieve.agents.join_preflight import check_labels, records_part
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.partitions import Partitions
from driftsieve.agents.preflight import check_fields
from driftsieve.agents.provision import provision
from driftsieve.agents.settings import AgentSettings, Watch
from driftsieve.errors import InputError
from driftsieve.logs import about
from driftsieve.topics.connection import AccessError, BrokerError
from driftsieve.topics.creation import Cluster
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender

_TICK_SECONDS = 0.1
_PULSE_SECONDS = 0.5
_STOP_SECONDS = 8.0
_GROUP_ATTEMPTS = 10
_CONNECTION_ATTEMPTS = 3

log = logging.getLogger(__name__)


@dataclass
class Watcher:
    """Making one checks the input, and creates the monitor's topics."""

    settings: AgentSettings
    watch: Watch
    cluster: Cluster
    metrics: AgentMetrics
    patience: Patience

    def __post_init__(self) -> None:
        self._count = self.cluster.partitions(self.watch.topic)
        with closing(Reader(self.settings.kafka, self.patience)) as reader:
            self._fields_are_checked = check_fields(records_part(self.watch), reader, self._count)
            if labels := self.watch.labels:
                check_labels(self.watch, reader, self._count, self.cluster.partitions(labels.topic))
        self._ensure_topics(self._count)
        self._identity = self.cluster.identity(self.watch.topic)
        self._failure: Exception | None = None
        self._broker_is_away = self._is_assigned = self.has_joined = False
        self._refused_count = self._failed_connections = 0

    @property
    def is_connected(self) -> bool:
        return not (self._broker_is_away or self.patience.is_waiting)

    def run(self) -> None:
        """Work until `patience` is stopped or a fault is raised. New partitions restart it."""
        kafka = self.settings.kafka
        while not self.patience.is_stopping:
            with (
                closing(Reader(kafka, self.patience)) as reader,
                tempfile.TemporaryDirectory() as folder,
            ):
                sender = Sender(kafka, self.patience)
                self._partitions = Partitions(
                    self.watch, self._identity, self._count, sender, reader, self.metrics
                )
                with closing(self._partitions):
                    asyncio.run(self._run(folder))

    async def _run(self, folder: str) -> None:
        app = self._app = self._build(folder)
        self._is_assigned = False
        running = asyncio.create_task(self._serve())
        chores = [
            asyncio.create_task(chore())
            for chore in (self._watch_group, self._keep_saving, self._keep_pulse)
        ]
        count = self._partitions.partition_count
        while not (self.patience.is_stopping or running.done()) and count == self._count:
            await asyncio.sleep(_TICK_SECONDS)
            if self._is_working:
                with self._fatal():
                    self._partitions.tick()
        for chore in chores:
            chore.cancel()
        await self._checkpoint(is_last=True)
        with suppress(TimeoutError):
            is_hopeless = isinstance(self._failure, BrokerError)
            await asyncio.wait_for(app.stop(), 1 if is_hopeless else _STOP_SECONDS)
        if self._failure is not None:
            raise self._failure
        if cause := app.crash_reason or (running.done() and running.exception()):
            faust_driver.raise_if_denied(cause)
            if not (isinstance(cause, KafkaConnectionError) and await self._may_reconnect()):
                raise BrokerError(f"the Kafka consumer failed: {cause!r}") from cause

    async def _may_reconnect(self) -> bool:
        """A consumer that starts in an outage gives up at once, which is no fault of ours."""
        await asyncio.to_thread(self._check_topic)
        self._failed_connections += not self._broker_is_away
        await asyncio.sleep(1)
        return self._failed_connections < _CONNECTION_ATTEMPTS

    def _build(self, folder: str) -> faust.App:
        group, partitions = self.watch.topics.group, self._partitions
        app = faust_driver.build_app(group, self.settings.kafka, folder, partitions.positions)
        fetches = app.topic(*partitions.topics, schema=faust_driver.Undecoded(), acks=False)
        app.agent(fetches, name="sieve")(self._sieve)
        app.on_partitions_assigned.connect(self._on_assigned)
        app.on_partitions_revoked.connect(self._on_revoked)
        return app

    @property
    def _is_working(self) -> bool:
        return self._is_assigned and not self.patience.is_stopping

    async def _serve(self) -> None:
        await self._app.start()
        await self._app.wait_until_stopped()

    async def _watch_group(self) -> None:
        errors = 0
        while errors < _GROUP_ATTEMPTS:
            await asyncio.sleep(1)
            if error := await faust_driver.take_group_error(self._app):
                with self._fatal():
                    faust_driver.raise_if_denied(error)
                errors += not self._broker_is_away
                log.warning("rejoining the group after %s", error)
            else:
                errors = 0
        with self._fatal():
            raise BrokerError(f"cannot join the group {self._app.conf.id}: {error}")

    async def _keep_pulse(self) -> None:
        """Each beat takes a turn of both this loop and the consumer's, which is another thread."""
        while True:
            if self._is_working:
                with suppress(KafkaError):
                    self._partitions.note_ends(await faust_driver.ends(self._app))
            self.patience.beat()
            await asyncio.sleep(_PULSE_SECONDS)

    async def _keep_saving(self) -> None:
        while True:
            await asyncio.sleep(self.settings.checkpoint_seconds)
            with self._fatal():
                # With one broker away this can take seconds, in which other partitions can work.
                await asyncio.to_thread(self._check_topic)
                if self._is_working and self._partitions.retry_halted():
                    await faust_driver.seek(self._app)
            await self._checkpoint()

    async def _sieve(self, stream: Any) -> None:
        watch, partitions = records_part(self.watch), self._partitions
        async for event in stream.events():
            (topic, number), fetch = event.message.tp, event.value
            if self._is_working and partitions.holds(number):
                with self._fatal(), about(partition=number):
                    if not self._fields_are_checked and topic == watch.topic:
                        reader = partitions.reader
                        self._fields_are_checked = check_fields(watch, reader, self._count, True)
                    partitions.process((topic, number), fetch, fetch.stop, fetch.whole)

    async def _checkpoint(self, is_last: bool = False) -> None:
        """With `is_last`, the tasks rest from now until the next assignment."""
        # After a failure a task may be half way through a fetch, so the last checkpoint stands.
        if self._failure is None and self._is_assigned:
            self._is_assigned = not is_last
            with self._fatal():
                await faust_driver.commit(self._app, self._partitions.checkpoint())

    def _check_topic(self) -> None:
        topic, was_away = self.watch.topic, self._broker_is_away
        try:
            identity = self.cluster.identity(topic, seconds=2)
            count = self.cluster.partitions(topic)
        except BrokerError as error:
            self._broker_is_away = True
            if not was_away:
                log.warning("%s; carrying on when it is back", error)
            return
        self._broker_is_away = False
        if identity != self._identity:
            # Offsets mean nothing in a topic that was deleted and made again.
            command = f"driftsieve reset --monitor {self.watch.topics.monitor}"
            raise InputError(f"{topic} was recreated; to watch it afresh, run `{command}`")
        if was_away:
            log.info("%s is back", topic)
        if count > self._count:
            self._grow(count)

    def _grow(self, count: int) -> None:
        """The old partitions carry on while the monitor's topics lack the new ones."""
        try:
            self._ensure_topics(count)
        except (AccessError, BrokerError) as error:
            if count != self._refused_count:
                log.error("%s has new partitions, which wait: %s", self.watch.topic, error)
            self._refused_count = count
        else:
            log.info("%s now has %d partitions", self.watch.topic, count)
            self._count = count
        self.metrics.note_waiting(count - self._count)

    def _ensure_topics(self, count: int) -> None:
        provision(self.cluster, self.watch, count)

    async def _on_assigned(self, app: Any, /, *arguments: Any, **_: Any) -> None:
        partitions, places = self._partitions, app.consumer.assignment()
        topics, started = partitions.topics, time.monotonic()
        # An agent of an earlier release may have shared out the topics one by one.
        numbers = [
            number
            for number in range(partitions.partition_count)
            if all((topic, number) in places for topic in topics)
        ]
        with self._fatal():
            await asyncio.to_thread(self._check_topic)
            asked = [(topic, n) for topic in topics for n in {*numbers, *partitions.held}]
            partitions.assign(numbers, await faust_driver.committed(app, asked))
            # A new monitor pins its start, or a restart would move it to another record.
            marks = partitions.checkpoint()
            self._is_assigned, self._failed_connections = True, 0
            self.has_joined = True
            self.metrics.note_up(True)
            await faust_driver.seek(app)
            await faust_driver.commit(app, marks)
            seconds = time.monotonic() - started
            log.info("watching %s, partitions %s (%.1f s)", self.watch.topic, numbers, seconds)

    async def _on_revoked(self, *arguments: Any, **_: Any) -> None:
        await self._checkpoint(is_last=True)

    @contextmanager
    def _fatal(self) -> Iterator[None]:
        """Faust would log an exception and carry on or restart. The monitor stops and says why."""
        try:
            yield
        except Exception as error:
            self._failure = self._failure or error
            self.patience.stop()
