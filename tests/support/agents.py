"""The agent's own tasks and checkpoints, driven in this process: no Faust, and no start-up."""

import json
from functools import cache

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.partitions import Partitions
from driftsieve.agents.provision import provision
from driftsieve.agents.settings import Watch
from driftsieve.streams.attacks import Attack
from driftsieve.topics.creation import Cluster
from driftsieve.topics.names import Role
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender
from support.commands import call, wait_for
from support.streams import attacked
from support.topics import read

FLIPS = Attack("flip", 3000, 2000, 0.25)


@cache
def attacked_batch(rows=8000):
    """The attack is named by record 4,500, and is over and routed by the end."""
    return attacked("hyperplane", rows, attacks=[FLIPS])[0]


def attacked_records():
    return [json.dumps(row).encode() for row in attacked_batch().to_records()]


class Agent:
    def __init__(self, broker, topic, partitions=1, **settings):
        self.broker, self.cluster, self.numbers = broker, Cluster(broker), range(partitions)
        self.watch = Watch(**{"topic": topic, "label": "label", "epsilon_sample": 0} | settings)
        self.topics, self._sender = self.watch.topics, Sender(broker)
        self._producer = Producer(broker.config({"compression.type": "lz4"}))
        self._reader, self._marks = Reader(broker), {}
        self._group = Consumer(broker.config({"group.id": self.topics.group}))
        self.cluster.ensure({topic: {}}, partitions)
        provision(self.cluster, self.watch, partitions)
        self.restart()

    def restart(self, **settings):
        """From the last checkpoint, as after a crash."""
        self._sender.flush()
        watch = self.watch = Watch(**_fields(self.watch) | settings)
        metrics = AgentMetrics(self.topics.monitor, watch)
        self._partitions = Partitions(
            watch, watch.topic, len(self.numbers), self._sender, self._reader, metrics
        )
        self._partitions.assign(self.numbers, self._marks)
        self.save()

    def reset(self):
        for number in self.numbers:
            self._partitions.store(number).allow_reset()
        self.restart(warm_up=self.watch.warm_up - 100)

    def produce(self, values, partitions=None, **fields):
        for number in partitions or self.numbers:
            for value in values:
                self._producer.produce(self.watch.topic, value, partition=number, **fields)
        assert self._producer.flush(60) == 0

    def feed(self, values=(), partitions=None, save=True, **fields):
        self.produce(values, partitions, **fields)
        for topic in (self.watch.topic, self.topics[Role.VERDICTS]):
            for number in self.numbers:
                stop = self._reader.extent(topic, number).stop
                self._partitions.process((topic, number), [], stop)
            self._sender.flush()
        if save:
            self.save()

    def save(self):
        self._marks = self._partitions.checkpoint()
        marks = [TopicPartition(*at, mark.offset, mark.note) for at, mark in self._marks.items()]
        wait_for(lambda: _succeeds(self._group.commit, marks), "the group's coordinator")

    def incident_ids(self):
        messages = read(self.broker, self.topics[Role.INCIDENTS])
        return list(dict.fromkeys(message.key().decode() for message in messages))

    def trim(self, role, partition, offset):
        """As retention does."""
        admin = AdminClient(self.broker.config())
        for answer in admin.delete_records(
            [TopicPartition(self.topics[role], partition, offset)]
        ).values():
            answer.result()

    def command(self, *arguments):
        return call(*arguments, "--bootstrap", self.broker.bootstrap)

    def status(self, *options):
        printed = self.command("status", self.topics.monitor, "--json", *options)
        return json.loads(printed)["monitors"][0]


def _fields(watch):
    return {name: getattr(watch, name) for name in watch.__struct_fields__}


def _succeeds(commit, marks):
    try:
        return commit(offsets=marks, asynchronous=False)
    except KafkaException:
        return None
