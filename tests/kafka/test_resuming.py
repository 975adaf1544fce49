"""What an operator sees, and can do, when a partition cannot simply carry on."""

from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient
from support.streams import Told, eventful
from support.topics import events_on, produce, read, routed_on

from driftsieve import Monitor
from driftsieve.agents.checkpoints import Mark
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.partitions import Partitions
from driftsieve.agents.settings import Watch
from driftsieve.errors import InputError
from driftsieve.topics.creation import Cluster
from driftsieve.topics.names import Role
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender

STREAM = eventful()[0]


class Deployment:
    """Agents without Faust, on two partitions that hold the same stream."""

    def __init__(self, broker, topic, reader):
        self.broker, self.topic, self.reader, self.committed = broker, topic, reader, {}
        self.watch = Watch(topic=topic, label="label")
        self.state = self.watch.topics[Role.STATE]
        Cluster(broker).ensure({topic: {}}, partitions=2)
        Cluster(broker).ensure_monitor(self.watch.topics, partitions=2)
        for partition in (0, 1):
            produce(broker, topic, STREAM.to_records(), partition)

    def agent(self, identity="id", count=2, **changes):
        watch = msgspec.structs.replace(self.watch, **changes)
        metrics = AgentMetrics(self.topic)
        agent = Partitions(watch, identity, count, Sender(self.broker), self.reader, metrics)
        agent.assign(range(count), self.committed)
        return agent

    def work(self, agent, stop):
        for partition in agent.held:
            agent.process((self.topic, partition), [], stop)
        self.committed |= agent.checkpoint()
        agent.sender.flush()
        return agent

    def damage(self, partition, last):
        records = [each for each in read(self.broker, self.state, partition) if each.value()]
        for each in records[-last:]:
            produce(self.broker, self.state, [each.value()[:-9]], partition, key=each.key())

    def reset(self, partition):
        agent = Partitions(self.watch, "", 2, Sender(self.broker), self.reader, None)
        agent.store(partition).allow_reset()
        agent.sender.flush()

    def delete_before(self, offset):
        admin = AdminClient(self.broker.config())
        for deleted in admin.delete_records([TopicPartition(self.topic, 0, offset)]).values():
            deleted.result()

    def routed(self, partition):
        """The values, by id."""
        return {
            dict(message.headers())["driftsieve-id"].decode(): message.value()
            for route in ("clean", "quarantine")
            for message in read(self.broker, f"driftsieve.{self.topic}.{route}", partition)
        }

    def assert_undisturbed(self, partition):
        told = Told().add(Monitor().update(STREAM))
        records = self.reader.read(self.topic, partition, range(len(STREAM)))
        for route, rows in (("quarantine", told.quarantined), ("clean", ~told.quarantined)):
            found = routed_on(self.broker, self.topic, route, partition)
            assert sorted(found) == np.flatnonzero(rows).tolist()
            assert all(found[position].value() == records[position].value for position in found)

    def assert_each_routed_once_across_a_reset(self, partition):
        routed = self.routed(partition)
        assert len({name.partition(":")[0] for name in routed}) == 2
        records = self.reader.read(self.topic, partition, range(len(routed)))
        assert len(routed) > len(STREAM) - 2000
        assert sorted(routed.values()) == sorted(record.value for record in records)


@pytest.fixture
def site(real, topic):
    with closing(Reader(real)) as reader:
        yield Deployment(real, topic, reader)


def metric(agent, name, **labels):
    labels["monitor"] = agent.metrics.monitor
    return agent.metrics.registry.get_sample_value(f"driftsieve_{name}", labels)


def partitions_shown(agent):
    samples = (sample for family in agent.metrics.registry.collect() for sample in family.samples)
    return {sample.labels["partition"] for sample in samples if "partition" in sample.labels}


def test_repeated_and_skipped_fetches_and_a_late_checkpoint_change_nothing(site):
    place, asleep = (site.topic, 0), site.agent()
    records = site.reader.read(*place, range(len(STREAM)))
    for first, stop in ((0, 3000), (1000, 4100), (7000, 7333)):
        asleep.process(place, records[first:stop], stop)
    site.work(site.agent(), 9000)
    assert asleep.checkpoint()[place].offset == 7333

    assert site.agent().positions()[place] == 9000
    assert partitions_shown(asleep) == {"0", "1"}
    asleep.assign([0], site.committed)
    assert asleep.positions()[place] == 9000
    assert partitions_shown(asleep) == {"0"}
    asleep.note_ends({place: len(STREAM)})
    assert metric(asleep, "lag_offsets", partition="0") == len(STREAM) - 9000
    assert metric(asleep, "open_attacks", partition="0") == 1
    site.work(asleep, len(STREAM))
    site.assert_undisturbed(0)
    assert metric(asleep, "open_paged_incidents") == 0
    asleep.close()
    assert not partitions_shown(asleep)
    assert metric(asleep, "open_paged_incidents") is None


def test_gaps_within_a_fetch_and_a_rebalance_that_moves_nothing_cost_no_read(site):
    agent = site.work(site.agent(), 100)
    records = site.reader.read(site.topic, 0, range(110, 190))
    agent.reader = None
    agent.process((site.topic, 0), records, 200, whole=range(100, 200))
    agent.assign([0, 1], site.committed)
    assert agent.positions()[site.topic, 0] == 200


def test_damage_costs_a_repeat_or_else_halts_one_partition_until_it_is_reset(site, caplog):
    site.work(site.work(site.agent(), 7100), 8050)
    site.damage(0, last=1)
    site.damage(1, last=2)

    agent = site.agent()
    assert (agent.held, agent.positions()[site.topic, 0]) == ([0], 7100)
    assert metric(agent, "recoveries_total", by="older-checkpoint") == 1
    assert metric(agent, "stalled_partitions", cause="state") == 1
    assert f"driftsieve reset --monitor {site.topic} --partition 1" in caplog.text
    site.work(agent, 9000)
    assert not agent.retry_halted()

    site.reset(0)
    site.reset(1)
    assert agent.retry_halted()
    assert metric(agent, "stalled_partitions", cause="state") == 0
    assert metric(agent, "recoveries_total", by="reset") == 1
    site.work(agent, 10_000)
    site.work(site.agent(), len(STREAM))
    site.assert_undisturbed(0)
    site.assert_each_routed_once_across_a_reset(1)


def test_a_state_topic_that_was_lost_is_no_fresh_start(site):
    site.committed = {(site.topic, 0): Mark(500, 400, 501), (site.topic, 1): Mark(500, 500)}
    assert site.agent().held == []
    site.reset(0)
    assert site.agent().positions()[site.topic, 0] == 400


def test_changed_settings_stop_the_monitor_until_it_is_reset(site):
    site.work(site.agent(), 5050)
    with pytest.raises(InputError, match=r"longest_burst was 400 and is now 300.*driftsieve reset"):
        site.agent(longest_burst=300)
    site.reset(0)
    site.reset(1)
    agent = site.work(site.agent(longest_burst=300), len(STREAM))
    site.assert_each_routed_once_across_a_reset(0)

    # The attack is at a lower position than the drift was, and still makes an incident.
    verdicts = [
        e for e in events_on(site.broker, site.topic) if e["type"] in ("drift", "poisoning")
    ]
    assert (verdicts[0]["type"], "~" in verdicts[0]["id"]) == ("poisoning", True)
    place = site.watch.topics[Role.VERDICTS], 0
    agent.process(place, [], site.reader.extent(*place).stop)
    agent.checkpoint()
    incidents = read(site.broker, site.watch.topics[Role.INCIDENTS])
    assert any(verdicts[0]["id"].encode() in incident.value() for incident in incidents)


def test_a_reset_waits_for_the_deploy_and_serves_only_one(site):
    running = site.work(site.agent(count=1), 300)
    site.reset(0)
    site.work(site.work(running, 400), 500)
    assert site.agent(count=1).positions()[site.topic, 0] == 500
    deployed = site.work(site.agent(count=1, longest_burst=300), 600)
    assert metric(deployed, "recoveries_total", by="reset") == 1
    with pytest.raises(InputError, match="longest_burst was 300 and is now 400"):
        site.agent(count=1)


def test_another_topic_of_the_same_name_is_read_whole_after_a_reset(site):
    site.work(site.agent(), 500)
    with pytest.raises(InputError, match="it watched id, and this is other"):
        site.agent("other")
    site.reset(0)
    assert site.agent("other", count=1).positions()[site.topic, 0] == 0


def test_records_lost_to_retention_are_counted_and_the_rest_are_routed(site, caplog):
    running = site.work(site.agent(), 3050)
    waiting = 3050 - site.committed[site.topic, 0].oldest
    site.delete_before(5000)
    restarted = site.agent()
    assert metric(restarted, "lost_records_total") == waiting + 1950
    site.work(running, 9000)
    assert metric(running, "lost_records_total") == 1950
    assert caplog.text.count("offsets 3050 to 4999 were deleted unread") == 2
    assert site.reader.read(site.topic, 0, range(5000, 5001))[0].value in site.routed(0).values()


def test_an_added_partition_is_read_whole_by_a_monitor_that_began_at_the_latest(site):
    site.agent(count=1, start="latest").checkpoint()
    positions = site.agent(count=2, start="latest").positions()
    assert (positions[site.topic, 0], positions[site.topic, 1]) == (len(STREAM), 0)


def test_a_checkpoint_of_format_1_carries_on(site):
    stored = Path(__file__).parents[1] / "stored" / "format-1"
    produce(site.broker, site.state, [(stored / "checkpoint").read_bytes()], key=b"monitor")
    site.committed = {(site.topic, 0): Mark.of(7250, "")}
    fields = {"source": "sender", "prediction": "guess", "model_version": "build"}
    for stop in (7250, 7300):
        agent = site.agent("m", count=1, **fields)
        assert agent.positions()[site.topic, 0] == 7250
        site.work(agent, stop)
    assert site.agent("m", count=1, **fields).positions()[site.topic, 0] == 7300
