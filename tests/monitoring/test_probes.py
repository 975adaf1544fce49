"""Liveness and readiness, on the real loops of an agent and a worker, with the embedded broker."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pytest
from support.commands import wait_for
from support.topics import produce

from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.runs import Run, why_stuck, why_unready
from driftsieve.agents.settings import AgentSettings, Watch
from driftsieve.topics import patience as patience_module
from driftsieve.topics.creation import Cluster
from driftsieve.topics.embedded import embedded_broker
from driftsieve.topics.patience import Patience
from driftsieve.verifier_workers.worker import Worker

LIMIT = 1.0


@pytest.fixture(scope="module")
def broker():
    with embedded_broker() as connection:
        produce(connection, "t", [{"x": 1, "label": 0}])
        yield connection


@contextmanager
def wedged(loop):
    freed = threading.Event()
    loop.call_soon_threadsafe(freed.wait)
    try:
        yield
    finally:
        freed.set()


def test_an_agent_is_stuck_while_either_of_its_loops_is(broker):
    watches = Watch(topic="t", label="label"), Watch(topic="t", label="lable", name="mistaken")
    settings, process = AgentSettings(kafka=broker, monitors=watches), Patience()
    runs = [Run(settings, each, partial(Cluster, broker), AgentMetrics("t")) for each in watches]
    sound, mistaken = runs
    assert why_unready(runs, process) == "monitor t has yet to join its group"
    mistaken.prepare()
    assert why_unready([mistaken], process) == "no monitor is in its group; see the log"
    sound.keep_going()
    try:
        wait_for(lambda: not why_unready(runs, process), "one monitor to be enough")
        app = sound._watcher._app
        for loop in (app.loop, app.consumer._thread.thread_loop):
            wait_for(lambda: not why_stuck(runs, LIMIT), "a pulse")
            with wedged(loop):
                assert "monitor t has" in wait_for(lambda: why_stuck(runs, LIMIT), "the fault")
        wait_for(lambda: not why_stuck(runs, LIMIT), "a pulse")
        process.stop()
        assert why_unready(runs, process) == "stopping"
    finally:
        sound.patience.stop()
        wait_for(lambda: not sound.is_running, "the monitor to stop")


def test_a_worker_is_stuck_while_its_verifier_is(broker):
    freed = threading.Event()
    measurer = SimpleNamespace(batch_rows=10, device="cpu", measure=lambda *_: freed.wait())
    worker = Worker(broker, ["absent"], measurer)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(worker.run)
        try:
            wait_for(lambda: worker.why_stuck(LIMIT), "the fault")
            assert worker.why_unready() == "starting"
            freed.set()
            wait_for(lambda: not (worker.why_stuck(LIMIT) or worker.why_unready()), "health")
        finally:
            freed.set()
            worker.patience.stop()
        assert running.result()


def test_a_long_wait_for_a_server_is_alive_but_not_ready(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(patience_module, "time", clock)
    now = time.monotonic()
    patience, seen = Patience(endless=True), []
    for _, _ in zip(range(1000), patience.attempts("deliver"), strict=False):
        now += 3
        seen.append((round(patience.silent_seconds), patience.is_waiting))
    assert seen == [(3, False)] * 4 + [(3, True)] * 996
    now += 60
    assert (round(patience.silent_seconds), patience.is_waiting) == (63, False)
