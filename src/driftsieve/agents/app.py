"""The Faust application, and its life from start to a clean stop."""

import asyncio
import logging
import signal
import tempfile
from contextlib import closing
from typing import Any

import faust
from mode import CrashingSupervisor

from driftsieve.agents import faust_driver
from driftsieve.agents.metrics import AGENT_PORT, AgentMetrics
from driftsieve.agents.partitions import Partitions
from driftsieve.agents.preflight import check_fields
from driftsieve.agents.settings import AgentSettings
from driftsieve.metrics_server import serve_metrics
from driftsieve.topics.connection import BrokerError
from driftsieve.topics.creation import Cluster
from driftsieve.topics.names import Role
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender

_STOP_SECONDS = 20.0
_GROUP_ATTEMPTS = 10

log = logging.getLogger(__name__)


def run_agent(settings: AgentSettings) -> None:
    """Watch the topic until SIGINT or SIGTERM, then checkpoint and leave the group."""
    watch = settings.monitor
    cluster = Cluster(settings.kafka)
    partition_count = cluster.partitions(watch.topic)
    metrics = AgentMetrics(watch.topics.monitor)
    with closing(Reader(settings.kafka)) as reader, tempfile.TemporaryDirectory() as folder:
        check_fields(watch, reader, partition_count)
        serve_metrics(metrics.registry, settings.metrics.host, settings.metrics.port, AGENT_PORT)
        cluster.ensure_monitor(watch.topics, partition_count)
        partitions = Partitions(watch, Sender(settings.kafka), reader, metrics)
        asyncio.run(_Agent(settings, partitions, folder).run())


class _Agent:
    def __init__(self, settings: AgentSettings, partitions: Partitions, folder: str) -> None:
        self._settings, self._partitions, self._folder = settings, partitions, folder
        self._stopping = asyncio.Event()
        self._failure: Exception | None = None

    async def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        app = self._app = self._build()
        running = asyncio.create_task(self._serve())
        running.add_done_callback(lambda _: self._stopping.set())
        watching = asyncio.create_task(self._watch_group())
        await self._stopping.wait()
        watching.cancel()
        try:
            async with asyncio.timeout(_STOP_SECONDS):
                await self._checkpoint()
                await app.stop()
        except TimeoutError:
            log.warning("gave up waiting for the broker while stopping")
        if self._failure is not None:
            raise self._failure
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
                errors += 1
                log.warning("rejoining the group after %s", error)
            else:
                errors = 0
        self._fail(BrokerError(f"cannot join the group {self._app.conf.id}: {error}"))

    def _build(self) -> faust.App:
        settings, watch = self._settings, self._settings.monitor
        app = faust.App(
            watch.topics.group,
            broker=[f"kafka://{server}" for server in settings.kafka.servers],
            datadir=self._folder,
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
        names = (watch.topic, watch.topics[Role.EPSILON])
        fetches = app.topic(*names, schema=faust_driver.Undecoded(), acks=False)
        app.agent(fetches, name="sieve")(self._sieve)
        app.timer(settings.checkpoint_seconds, name="checkpoint")(self._checkpoint)
        app.on_partitions_assigned.connect(self._on_assigned)
        app.on_partitions_revoked.connect(self._on_revoked)
        return app

    async def _sieve(self, stream: Any) -> None:
        async for event in stream.events():
            message = event.message
            if not self._stopping.is_set() and message.tp in self._app.consumer.assignment():
                try:
                    self._partitions.process(message.topic, message.partition, event.value)
                except Exception as error:
                    self._fail(error)

    async def _checkpoint(self, *_: Any) -> None:
        # After a failure a task may be half way through a fetch, so the last checkpoint stands.
        if self._failure is None:
            try:
                offsets = self._partitions.checkpoint()
            except Exception as error:
                self._fail(error)
            else:
                await faust_driver.commit(self._app, offsets)

    async def _on_assigned(self, app: Any, /, *arguments: Any, **_: Any) -> None:
        topic = self._settings.monitor.topic
        numbers = sorted(tp.partition for tp in app.consumer.assignment() if tp.topic == topic)
        log.info("watching %s, partitions %s", topic, numbers)

    async def _on_revoked(self, *arguments: Any, **_: Any) -> None:
        await self._checkpoint()
        self._partitions.release()

    def _fail(self, error: Exception) -> None:
        self._failure = error
        self._stopping.set()
