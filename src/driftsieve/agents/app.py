"""The Faust application, and its life from start to a clean stop."""

import asyncio
import gc
import logging
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import faust
from mode import CrashingSupervisor

from driftsieve.agents import faust_driver
from driftsieve.agents.metrics import AGENT_PORT, AgentMetrics
from driftsieve.agents.partitions import Partitions
from driftsieve.agents.preflight import check_fields
from driftsieve.agents.settings import AgentSettings
from driftsieve.errors import InputError
from driftsieve.metrics_server import serve_metrics
from driftsieve.topics.connection import BrokerError
from driftsieve.topics.creation import Cluster
from driftsieve.topics.names import Role
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender

_STOP_SECONDS = 10.0
_GROUP_ATTEMPTS = 10

log = logging.getLogger(__name__)


def run_agent(settings: AgentSettings) -> None:
    """Watch the topic until SIGINT or SIGTERM, then checkpoint and leave the group."""
    watch, kafka, patience = settings.monitor, settings.kafka, Patience(endless=True)
    cluster, metrics = Cluster(kafka), AgentMetrics(watch.topics.monitor, watch)
    count = cluster.partitions(watch.topic)
    with closing(Reader(kafka, patience)) as reader, tempfile.TemporaryDirectory() as folder:
        fields_are_checked = check_fields(watch, reader, count)
        serve_metrics(metrics.registry, settings.metrics.host, settings.metrics.port, AGENT_PORT)
        cluster.ensure_monitor(watch.topics, count)
        if watch.epsilon_of == "user":
            cluster.ensure_networks(watch.topics)
        identity = cluster.identity(watch.topic)
        partitions = Partitions(watch, identity, count, Sender(kafka, patience), reader, metrics)
        agent = _Agent(settings, cluster, partitions, patience, folder, fields_are_checked)
        # Each fetch makes thousands of objects that die together, which the collector need not see.
        gc.set_threshold(100_000)
        asyncio.run(agent.run())


@dataclass
class _Agent:
    settings: AgentSettings
    cluster: Cluster
    partitions: Partitions
    patience: Patience
    folder: str
    fields_are_checked: bool
    failure: Exception | None = None
    broker_is_away: bool = False

    async def run(self) -> None:
        # Not the loop's own handlers: they would not run while a write waits for the broker.
        self.patience.stop_on_signals()
        app = self._app = self._build()
        running = asyncio.create_task(self._serve())
        watching = asyncio.create_task(self._watch_group())
        while not (self.patience.is_stopping or running.done()):
            await asyncio.sleep(0.1)
        watching.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._checkpoint(), _STOP_SECONDS)
            await asyncio.wait_for(app.stop(), _STOP_SECONDS)
        if self.failure is not None:
            raise self.failure
        if cause := app.crash_reason or (running.done() and running.exception()):
            raise BrokerError(f"the Kafka consumer failed: {cause!r}") from cause

    async def _serve(self) -> None:
        await self._app.start()
        await self._app.wait_until_stopped()

    async def _watch_group(self) -> None:
        errors = 0
        while errors < _GROUP_ATTEMPTS:
            await asyncio.sleep(1)
            if error := await faust_driver.take_group_error(self._app):
                errors += not self.broker_is_away
                log.warning("rejoining the group after %s", error)
            else:
                errors = 0
        with self._fatal():
            raise BrokerError(f"cannot join the group {self._app.conf.id}: {error}")

    def _build(self) -> faust.App:
        settings, watch = self.settings, self.settings.monitor
        app = faust.App(
            watch.topics.group,
            broker=[f"kafka://{server}" for server in settings.kafka.servers],
            datadir=self.folder,
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            consumer_auto_offset_reset=watch.start,
            broker_session_timeout=10.0,
            broker_heartbeat_interval=1.0,
            stream_buffer_maxsize=2,
            stream_recovery_delay=0.0,
            stream_wait_empty=False,
            ConsumerScheduler=faust_driver.WholeFetches,
            agent_supervisor=CrashingSupervisor,
        )
        faust_driver.install(app)
        names = (watch.topic, watch.topics[Role.EPSILON], watch.topics[Role.VERDICTS])
        fetches = app.topic(*names, schema=faust_driver.Undecoded(), acks=False)
        app.agent(fetches, name="sieve")(self._sieve)
        app.timer(settings.checkpoint_seconds, name="checkpoint")(self._checkpoint)
        app.on_partitions_assigned.connect(self._on_assigned)
        app.on_partitions_revoked.connect(self._on_revoked)
        return app

    async def _sieve(self, stream: Any) -> None:
        watch, partitions = self.settings.monitor, self.partitions
        async for event in stream.events():
            place = event.message.tp
            if not self.patience.is_stopping and place in self._app.consumer.assignment():
                with self._fatal():
                    if not self.fields_are_checked and place.topic == watch.topic:
                        count = partitions.partition_count
                        self.fields_are_checked = check_fields(watch, partitions.reader, count)
                    partitions.process(tuple(place), event.value, event.message.offset + 1)

    async def _checkpoint(self, *_: Any) -> None:
        # After a failure a task may be half way through a fetch, so the last checkpoint stands.
        if self.failure is None:
            with self._fatal():
                self._check_topic()
                offsets = self.partitions.checkpoint()
                if not self.broker_is_away:
                    await faust_driver.commit(self._app, offsets)

    def _check_topic(self) -> None:
        """Offsets mean nothing in a topic that was deleted and made again."""
        topic, was_away = self.settings.monitor.topic, self.broker_is_away
        try:
            identity, self.broker_is_away = self.cluster.identity(topic, seconds=2), False
        except BrokerError as error:
            self.broker_is_away = True
            if not was_away:
                log.warning("%s; carrying on when it is back", error)
            return
        if identity != self.partitions.topic_identity:
            raise InputError(f"{topic} was recreated; to watch it, give the monitor another --name")
        if was_away:
            log.info("%s is back", topic)

    async def _on_assigned(self, app: Any, /, *arguments: Any, **_: Any) -> None:
        topic, places = self.settings.monitor.topic, sorted(map(tuple, app.consumer.assignment()))
        with self._fatal():
            self.partitions.take_up(places)
            await faust_driver.commit(app, self.partitions.checkpoint())
            log.info(
                "watching %s, partitions %s", topic, [n for name, n in places if name == topic]
            )

    async def _on_revoked(self, *arguments: Any, **_: Any) -> None:
        await self._checkpoint()
        self.partitions.release()

    @contextmanager
    def _fatal(self) -> Iterator[None]:
        """Faust would log an exception and carry on or restart. The agent stops and reports it."""
        try:
            yield
        except Exception as error:
            self.failure = self.failure or error
            self.patience.stop()
