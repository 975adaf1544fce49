"""The whole path of epsilon*, with each part a process of its own on Apache Kafka."""

import json

import msgspec
import numpy as np
from support.commands import wait_for
from support.streams import attacked, write_csv
from support.topics import comparable, epsilon_on, events_on, wait_until_committed

from driftsieve import Monitor
from driftsieve.topics.creation import Cluster
from driftsieve.verifier_workers.meter import EpsilonMeter

DRIFT = 12_000


def test_a_sea_drift_raises_an_alarm_although_a_worker_is_killed(real, topic, start, tmp_path):
    Cluster(real).ensure({topic: {}}, partitions=2)
    place = ("--bootstrap", real.bootstrap, "--topic", topic)
    agent = start("agent", *place, "--label", "label", "--checkpoint-seconds", 0.5)
    workers = [start("verifier", *place, "--group", topic, "--metrics-port", 0) for _ in "ab"]
    stream = attacked("sea", 18_000, drifts=[DRIFT], seed=101)[0]
    monitor = Monitor()
    output = monitor.update(stream)
    undisturbed = EpsilonMeter(monitor).update(output)

    def servers():
        shares = [worker.log.rpartition("serving")[2].partition("\n")[0] for worker in workers]
        is_shared = all(share.count("misclassified") == 1 for share in shares)
        return is_shared and (workers if ":0'" in shares[0] else workers[::-1])

    victim, survivor = wait_for(servers, "the workers to take a partition each")
    replay = start("replay", write_csv(tmp_path / "sea.csv", stream), *place, "--rate", 3000)
    wait_for(lambda: victim.metric("driftsieve_verifier_rows_total"), "the first values")
    victim.kill()
    assert max(epsilon_on(real, topic), default=0) < DRIFT
    assert replay.process.wait(60) == 0

    group = f"driftsieve.{topic}"
    wait_until_committed(real, group, topic)
    wait_until_committed(real, topic, f"{group}.misclassified")
    wait_until_committed(real, group, f"{group}.epsilon")
    values = epsilon_on(real, topic)
    assert list(values) == undisturbed.positions
    np.testing.assert_array_equal(list(values.values()), undisturbed.values)
    events = events_on(real, topic)
    expected = json.loads(msgspec.json.encode(output.events + undisturbed.events))
    assert comparable(events) == comparable(expected)
    alarms = [event["position"] for event in events if "epsilon" in event["evidence"]]
    assert alarms
    assert DRIFT <= alarms[0] < DRIFT + 1000
    assert agent.metric("driftsieve_alarms_total", signal="epsilon") == len(alarms)
    assert survivor.metric("driftsieve_verifier_rows_total", outcome="shed") == 0
    survivor.stop()
    agent.stop()
