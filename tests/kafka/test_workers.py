"""Workers in threads on Apache Kafka, where a test can hold them up at a chosen moment."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from scipy.stats import ks_2samp
from support.commands import wait_for
from support.topics import epsilon_on, events_on, produce, read
from support.user_model import SETTINGS, check_values, distances, network, records

from driftsieve import Monitor
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.partitions import Partitions
from driftsieve.agents.settings import Watch
from driftsieve.errors import InputError
from driftsieve.topics import networks
from driftsieve.topics.creation import Cluster
from driftsieve.topics.messages import Doubles, UserErrorsMessage
from driftsieve.topics.names import MonitorTopics, Role
from driftsieve.topics.networks import PublishedNetworks, publish_network
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender
from driftsieve.verifier_workers.inbox import CONSUMER_SETTINGS
from driftsieve.verifier_workers.measuring import Measurer
from driftsieve.verifier_workers.meter import EpsilonMeter
from driftsieve.verifier_workers.shedding import Pace, is_kept
from driftsieve.verifier_workers.worker import Worker

GROUP_SECONDS = 2


class Echo(Measurer):
    """Answers with a point's first input, at a stated cost."""

    def __init__(self, batch_rows, seconds_a_row=0.0):
        super().__init__("cpu", batch_rows)
        self.seconds_a_row, self.calls = seconds_a_row, []

    def measure(self, model, points):
        if points.shape[1] == 3:  # Not the worker's warm-up.
            self.calls.append(len(points))
            time.sleep(self.seconds_a_row * len(points))
        return points[:, 0]


@pytest.fixture
def topics(real, topic):
    Cluster(real).ensure_monitor(topics := MonitorTopics(topic), partitions=2)
    Cluster(real).ensure_networks(topics)
    return topics


@pytest.fixture
def hire(real, topics, monkeypatch):
    limits = {"session.timeout.ms": 1000 * GROUP_SECONDS, "heartbeat.interval.ms": 100}
    for name, value in (limits | {"max.poll.interval.ms": 1000 * GROUP_SECONDS}).items():
        monkeypatch.setitem(CONSUMER_SETTINGS, name, value)
    running = {}

    def hire(measurer, prepare=lambda worker: None, **options):
        worker = Worker(real, [topics.monitor], measurer, topics.monitor, **options)
        prepare(worker)
        running[worker] = threads.submit(worker.run)
        return worker

    with ThreadPoolExecutor(4) as threads:
        yield hire
        for worker in running:
            worker.patience.stop()
        for job in running.values():
            job.result()


@pytest.fixture
def ask(real, topics, tmp_path):
    """Asks for ten rows a message, and returns what `Echo` will say of them."""
    publish_network(real.bootstrap, topics.monitor, network(tmp_path, 8))

    def ask(rows, partition=0, milliseconds_a_row=1):
        echoes, messages = np.random.default_rng(partition).random(rows), []
        for start in range(0, rows, 10):
            positions = list(range(start, start + 10))
            points = np.column_stack([10 * echoes[positions], np.zeros(10), np.full(10, 20)])
            message = UserErrorsMessage(
                version="",
                positions=positions,
                offsets=positions,
                times=(start * milliseconds_a_row, (start + 9) * milliseconds_a_row),
                predictions=("fine",) * 10,
                fields=("wind", "amount", "age"),
                points=Doubles.of(points),
            )
            messages.append(message.encode())
        produce(real, topics[Role.MISCLASSIFIED], [b"rubbish", *messages], partition)
        return echoes

    return ask


def answers(broker, topics, last_position, partition=0):
    def all_of_them():
        values = epsilon_on(broker, topics.monitor, partition)
        return last_position in values and values

    return wait_for(all_of_them, f"a value for position {last_position}")


def check_echoes(broker, topics, echoes, partition=0):
    values = answers(broker, topics, len(echoes) - 1, partition)
    assert list(values) == list(range(len(echoes)))
    assert list(values.values()) == pytest.approx(echoes)


def metric(worker, name, **labels):
    return worker.metrics.registry.get_sample_value(f"driftsieve_verifier_{name}", labels)


def test_rows_of_all_partitions_fill_batches_up_to_the_size(real, topics, ask, hire):
    asked = [ask(1000, partition) for partition in (0, 1)]
    hire(measurer := Echo(batch_rows=250, seconds_a_row=0.0004))
    for partition, echoes in enumerate(asked):
        check_echoes(real, topics, echoes, partition)
    assert sum(measurer.calls) == 2000
    assert max(measurer.calls) == np.median(measurer.calls) == 250


def test_a_worker_that_wakes_after_losing_its_place_only_repeats(real, topics, ask, hire):
    echoes, is_asleep, wake = ask(2000), threading.Event(), threading.Event()

    def fall_asleep_in_a_round(worker):
        send, sent = worker._sender.send, []

        def sleepy_send(*record):
            sent.append(record)
            if len(sent) == 25:
                is_asleep.set()
                wake.wait(60)
            send(*record)

        worker._sender.send = sleepy_send

    workers = [hire(Echo(100), fall_asleep_in_a_round)]
    assert is_asleep.wait(60)
    workers.append(hire(deputy := Echo(100, seconds_a_row=0.001)))
    wait_for(lambda: sum(deputy.calls) > 400, "the other worker to take over")
    wake.set()
    workers.append(hire(Echo(30)))
    check_echoes(real, topics, echoes)
    assert len(read(real, topics[Role.EPSILON])) > 200

    def backlogs():
        return [metric(each, "backlog_rows", **place(topics)) for each in workers]

    wait_for(lambda: backlogs().count(None) == 2, "only the owner to show the partition")


def test_a_slow_verification_keeps_its_place_in_the_group(real, topics, ask, hire, caplog):
    caplog.set_level(logging.INFO, "driftsieve")
    echoes = ask(200)
    measurer = Echo(10, seconds_a_row=0.15 * GROUP_SECONDS)
    worker = hire(measurer, max_lag=1000)
    wait_for(
        lambda: measurer.calls and metric(worker, "backlog_rows", **place(topics)), "a backlog"
    )
    measurer.seconds_a_row = 0
    check_echoes(real, topics, echoes)
    assert caplog.text.count("serving") == 1
    assert sum(measurer.calls) == 200


def test_a_worker_stops_in_the_middle_of_a_round_and_loses_no_row(real, topics, ask, hire):
    echoes, slow = ask(100), Echo(100, seconds_a_row=0.3)
    worker = hire(slow)
    wait_for(lambda: slow.calls, "a round")
    worker.patience.stop()
    hire(deputy := Echo(100))
    check_echoes(real, topics, echoes)
    assert sum(deputy.calls) == 100


def place(topics):
    return {"monitor": topics.monitor, "partition": "0"}


def test_a_worker_that_is_behind_samples_evenly_and_catches_up(real, topics, ask, hire):
    echoes = ask(20_000)  # 100 seconds of work that came in 20.

    def overlook_stalls(worker):
        """A busy machine can make a row look dearer without bound, and so the share smaller."""
        note = worker._pace.note
        worker._pace.note = lambda name, rows, seconds: note(name, rows, min(seconds, rows * 0.009))

    worker = hire(Echo(200, seconds_a_row=0.005), overlook_stalls, max_lag=0.2)
    wait_for(lambda: metric(worker, "sampled_ratio") < 0.1, "sampling")
    values = answers(real, topics, 19_999)
    assert list(values) == list(range(20_000))
    measured = np.array(list(values.values()))
    kept = ~np.isnan(measured)
    assert measured[kept] == pytest.approx(echoes[kept])
    assert ks_2samp(measured[kept], echoes).pvalue > 1e-4
    assert kept[is_kept(np.arange(20_000), 0.001)].all()
    shed = metric(worker, "rows_total", monitor=topics.monitor, outcome="shed")
    assert shed == (~kept).sum() > 15_000
    wait_for(lambda: metric(worker, "sampled_ratio") == 1, "the end of sampling")
    wait_for(lambda: metric(worker, "backlog_rows", **place(topics)) == 0, "no backlog")


def test_the_fixed_cost_of_a_trickle_starts_no_sampling():
    pace, backlog = Pace(max_lag=60), {("driftsieve.m.misclassified", 0): 100_000}
    for _ in range(50):
        pace.note("m", rows=1, seconds=0.005)
    pace.adapt(backlog, lambda _: 10)
    assert pace.share == 1
    pace.note("m", rows=4000, seconds=20)
    pace.adapt(backlog, lambda _: 10)
    assert pace.share == pytest.approx(60 / 500)


def test_a_backlog_of_history_is_verified_whole(real, topics, ask, hire):
    echoes = ask(2000, milliseconds_a_row=1000)
    hire(Echo(100, seconds_a_row=0.001), max_lag=0.1)
    check_echoes(real, topics, echoes)


def test_the_users_versions_are_picked_up_as_they_are_published(real, topics, hire, tmp_path):
    rows, name = np.arange(9000), topics.monitor
    builds = 1 + (rows >= 4000) + (rows >= 5000)
    thresholds = np.array([0, 8, 8, 9])[builds]
    stream = records(np.where(rows < 8000, 8, 4), thresholds, builds)
    known = {1: network(tmp_path, 8), 3: network(tmp_path, 9)}
    watch = Watch(topic=name, label="label", epsilon_detectors=("Threshold",), **SETTINGS)
    Cluster(real).ensure({name: {}}, partitions=1)
    produce(real, name, stream.to_records())
    publish_network(real.bootstrap, name, known[1], version="1")
    with closing(Reader(real)) as reader:
        agent = Partitions(watch, name, 1, Sender(real), reader, AgentMetrics(name, watch))
        agent.process((name, 0), [], len(stream))
        agent.checkpoint()
        monitor = Monitor(watch.monitor_settings, name=name)
        expected = EpsilonMeter(monitor, known).update(monitor.update(stream))
        first, second = (max(p for p in expected.positions if p < stop) for stop in (4000, 5000))

        worker = hire(Measurer("cpu"), max_lag=1000)
        assert max(answers(real, topics, first)) == first  # Version 2 waits for its network.
        publish_network(real.bootstrap, name, known[3], version=3)
        wait_for(lambda: worker._models._published[name]._extent.stop == 2, "the worker to look")
        assert max(epsilon_on(real, name)) == first < second
        worker._pace.max_lag = 0.5
        values = answers(real, topics, expected.positions[-1])
        agent.process((topics[Role.EPSILON], 0), [], reader.extent(topics[Role.EPSILON], 0).stop)
        agent.checkpoint()

    positions, measured = np.array(list(values)), np.array(list(values.values()))
    assert positions.tolist() == expected.positions
    is_known = builds[positions] != 2
    assert np.isnan(measured[~is_known]).all()
    check_values(measured[is_known], distances(stream, thresholds)[positions[is_known]])
    alarms = [event["id"] for event in events_on(real, name) if "epsilon" in event["evidence"]]
    assert alarms == [event.id for event in expected.events] != []


def test_a_large_network_comes_back_whole_and_keeps_its_version(
    broker, topic, tmp_path, monkeypatch
):
    large, other = network(tmp_path, 8, hidden=16_000), network(tmp_path, 9)
    monkeypatch.setattr("driftsieve.topics.parts.LARGEST_VALUE", 300_000)
    assert publish_network(broker.bootstrap, topic, large, "v1")
    assert not publish_network(broker.bootstrap, topic, large, "v1")
    assert publish_network(broker.bootstrap, topic, other, "v1/2")
    with pytest.raises(InputError, match="another network for version 'v1'"):
        publish_network(broker.bootstrap, topic, other, "v1")
    with closing(Reader(broker)) as reader:

        def digest(version):
            found = PublishedNetworks(MonitorTopics(topic), Sender(broker), reader).get(version)
            return found and found.digest

        assert list(map(digest, ("v1", "v1/2", "v", ""))) == [
            large.digest,
            other.digest,
            None,
            None,
        ]
        assert publish_network(broker.bootstrap, topic, other, "v1", replace=True)
        assert digest("v1") == other.digest
    monkeypatch.setattr(networks, "LARGEST_NETWORK", 100_000)
    with pytest.raises(InputError, match="the limit on Kafka"):
        publish_network(broker.bootstrap, topic, large, "v3")
