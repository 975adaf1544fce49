"""The brokers can go away between an agent's checks and the start of its consumer."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from support.brokers import free_port
from support.topics import produce, wait_until_committed

from driftsieve.agents import faust_driver
from driftsieve.agents.checkpoints import Mark
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.settings import AgentSettings, Watch
from driftsieve.agents.watcher import Watcher
from driftsieve.topics.connection import BrokerError, Connection
from driftsieve.topics.creation import Cluster
from driftsieve.topics.patience import Patience


def watcher_that_misses(times, broker, topic, monkeypatch):
    produce(broker, topic, [{"x": 1, "label": 0}])
    build, nobody = faust_driver.build_app, [Connection(f"127.0.0.1:{free_port()}")] * times
    monkeypatch.setattr(
        faust_driver,
        "build_app",
        lambda group, kafka, *rest: build(group, nobody.pop() if nobody else kafka, *rest),
    )
    watch = Watch(topic=topic, label="label")
    settings = AgentSettings(kafka=broker, monitor=watch, checkpoint_seconds=0.2)
    return Watcher(settings, watch, Cluster(broker), AgentMetrics(topic), Patience(endless=True))


def test_a_consumer_that_found_no_broker_is_started_again(embedded, topic, monkeypatch, capfd):
    watcher = watcher_that_misses(1, embedded, topic, monkeypatch)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(watcher.run)
        try:
            wait_until_committed(embedded, f"driftsieve.{topic}", topic)
        finally:
            watcher.patience.stop()
        running.result()
    assert "Traceback" not in capfd.readouterr().err


def test_but_not_for_ever_while_the_other_client_gets_through(embedded, topic, monkeypatch):
    with pytest.raises(BrokerError, match="Unable to bootstrap"):
        watcher_that_misses(99, embedded, topic, monkeypatch).run()


def test_a_commit_after_the_consumer_has_crashed_does_not_hide_the_cause():
    async def commit(offsets):
        raise AssertionError("there is no loop to run this")

    (closed := asyncio.new_event_loop()).close()
    thread = SimpleNamespace(_consumer=SimpleNamespace(commit=commit), thread_loop=closed)
    app = SimpleNamespace(consumer=SimpleNamespace(_thread=thread))
    assert asyncio.run(faust_driver.commit(app, {("topic", 0): Mark(1, 1)})) is None
