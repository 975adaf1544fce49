"""Topics in memory, and the join's tasks on them, so that crashes need no broker."""

import json
import random
from collections import defaultdict

from driftsieve.agents.join_settings import LateLabels
from driftsieve.agents.join_task import JoinTask
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.outbox import Outbox
from driftsieve.agents.settings import Watch
from driftsieve.topics.names import NUMBER_HEADER, Role
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import Record


def late_watch(watch=None, **labels):
    fields = {"topic": "records", "label": "label", "id": "id"} | (watch or {})
    return Watch(labels=LateLabels(topic="labels", **labels), **fields)


class Topics:
    """Stands in for a `Sender` and a `Reader`. Fetches are cut at random."""

    identities = ("records", "labels")

    def __init__(self, records=1, labels=1, seed=0):
        self.counts, self.rng = {"records": records, "labels": labels}, random.Random(seed)
        self.logs, self.deleted_before = defaultdict(list), defaultdict(int)
        self.now, self.patience, self.longest_fetch = 0, Patience(), 700

    def send(self, topic, partition, value, key=None, headers=None):
        log = self.logs[topic, partition]
        value = json.dumps(value).encode() if isinstance(value, dict) else value
        headers = [(name, v.encode() if isinstance(v, str) else v) for name, v in headers or ()]
        log.append(Record(len(log), self.now, key, value, headers))

    def add(self, topic, *values, partition=0):
        for value in values:
            self.now += 1
            self.send(topic, partition, value)

    def pick(self, topic, partition, offsets):
        return {offset: self.logs[topic, partition][offset] for offset in offsets}

    def read(self, topic, partition, offsets):
        return self.logs[topic, partition][offsets.start : offsets.stop]

    def extent(self, topic, partition):
        return range(self.deleted_before[topic, partition], len(self.logs[topic, partition]))

    def backwards(self, topic, partition):
        return reversed(self.logs[topic, partition])

    def open_inputs(self, sender, topics, note_lost):
        self.note_lost = note_lost
        return self

    def label_partitions(self):
        return self.counts["labels"]

    def starts(self, places):
        return {place: self.deleted_before[place] for place in places}

    def ends(self, places):
        return {place: len(self.logs[place]) for place in places}

    def prepare(self, offsets):
        pass

    def fetch(self, place, offsets):
        start = max(offsets.start, self.deleted_before[place])
        if start > offsets.start:
            self.note_lost(*place, range(offsets.start, start))
        stop = min(offsets.stop, start + self.rng.randint(1, self.longest_fetch))
        return self.logs[place][start:stop], stop

    def close(self):
        pass

    def of(self, role, partition=0):
        return self.logs[f"driftsieve.records.{role}", partition]

    def joined(self, partition=0):
        """The value of each number. Rows may be written again, but only as they were."""
        first = {}
        for record in self.of(Role.JOINED, partition):
            if number := dict(record.headers).get(NUMBER_HEADER):
                assert first.setdefault(number, record.value) == record.value
        for writer in {number.partition(b":")[0] for number in first}:
            numbers = [number for number in first if number.startswith(writer)]
            assert numbers == sorted(numbers)
        return [json.loads(value) for value in first.values()]

    def dead_letters(self):
        """The reason and the bytes of each origin, likewise."""
        first = {}
        for partition in range(self.counts["records"]):
            for record in self.of(Role.DEAD_LETTER, partition):
                headers = {name: value.decode() for name, value in record.headers}
                letter = headers["driftsieve-reason"], record.value
                origin = headers["driftsieve-origin"] + headers.get("driftsieve-part", "")
                assert first.setdefault(origin, letter) == letter
        return first


class Runner:
    """One task in one agent's life, from a checkpoint or from the start."""

    def __init__(self, topics, new_task, log, partition=0, saved=None):
        self.topics, self.log, self.offset = topics, log, 0
        self.metrics = AgentMetrics("records")
        self.task = new_task(Outbox(topics, late_watch().topics, partition, self.metrics))
        if saved:
            self.offset, snapshot = saved
            assert self.task.restore(snapshot, topics)

    def read(self, most=None):
        records = self.log[self.offset :][:most]
        self.offset += len(records)
        if records:
            self.task.process(records)
        return bool(records)

    def save(self):
        return self.offset, self.task.snapshot()


class Joiner(Runner):
    def __init__(self, topics, watch, saved=None, partition=0):
        def new_task(outbox):
            return JoinTask(outbox, watch, topics.counts["records"], topics.open_inputs)

        super().__init__(topics, new_task, topics.of(Role.JOIN_STEPS, partition), partition, saved)

    def settle(self, after_seconds=0):
        """Step until nothing is left to do."""
        self.topics.now += round(1000 * after_seconds)
        self.task.plan(self.topics.now)
        while self.read():
            self.task.plan(self.topics.now)
        return self

    def counts(self):
        (family,) = (f for f in self.metrics.registry.collect() if f.name == "driftsieve_join_rows")
        return {
            f"{sample.labels['kind']} {sample.labels['outcome']}": sample.value
            for sample in family.samples
            if sample.name.endswith("_total") and sample.value
        }
