"""Writes seeded records to a topic, and checks a monitor's topics against an undisturbed run."""

import json
import random
import time
import zlib
from array import array
from collections import Counter
from contextlib import closing

import msgspec
import numpy as np
from confluent_kafka import KafkaException, Producer

from driftsieve import Monitor
from driftsieve.monitor.alarms import signal_of
from driftsieve.monitor.events import Event
from driftsieve.streams.attacks import Attack, inject
from driftsieve.streams.batch import rebatch
from driftsieve.streams.concepts import Hyperplane
from driftsieve.streams.generators import GeneratedStream
from driftsieve.topics.reader import Reader
from support.topics import comparable, epsilon_on, events_on, read

_PERIOD = 20_000
"""Each this many rows have a drift, a flip campaign and a burst."""


class Ledger:
    """One partition: what was written to it, and what an undisturbed monitor made of it."""

    def __init__(self, name, partition, rows, rows_a_step, features, seed):
        self.name, self.partition, self._rng = name, partition, random.Random(seed)
        starts = range(0, rows - _PERIOD + 1, _PERIOD)
        concept = Hyperplane.random(np.random.default_rng(seed), features)
        drifts = [start + 5000 for start in starts]
        stream = GeneratedStream(concept, rows, drifts=drifts, noise=0.05, seed=seed)
        attacks = [Attack("flip", start + 10_000, 3000, 0.3) for start in starts]
        attacks += [Attack("concept", start + 17_000, 250) for start in starts]
        rivals = stream.adversarial_rows
        parts = inject(stream, attacks, label="label", seed=seed, adversarial_rows=rivals)
        self._batches = rebatch((part.batch for part in parts), rows_a_step)
        self._monitor = Monitor(name=name, partition=partition, epsilon_sample=0)
        self.checksums, self.unusable, self.events, self._routes = array("I"), [], [], []

    def next_values(self):
        """The next records, with one that is no JSON among them."""
        batch = next(self._batches)
        output = self._monitor.update(batch)
        self.events += output.events
        self._routes += output.routes
        values = list(map(msgspec.json.encode, batch.to_records()))
        self.checksums.extend(map(zlib.crc32, values))
        self.unusable.append(b"unusable %d" % len(self.unusable))
        values.insert(self._rng.randrange(len(values)), self.unusable[-1])
        return values

    def check(self, connection):
        """Assert that nothing is lost, added or changed, and count what there is."""
        expected = json.loads(msgspec.json.encode(self.events))
        events = events_on(connection, self.name, self.partition)
        events = [event for event in events if not _is_on_epsilon(event)]
        assert comparable(events) == comparable(expected), "the events differ"
        assert {event["id"] for event in events} == {event["id"] for event in expected}
        tally = Counter(events=len(events), records=len(self.checksums) + len(self.unusable))
        tally["verdicts"] = sum(event["type"] in ("drift", "poisoning") for event in events)
        tally["records that still wait"] = len(self.checksums) - self._monitor.routed
        for route in ("clean", "quarantine"):
            tally[route], repeats = self._check_route(connection, route)
            tally["identical duplicates"] += repeats
        letters = self._read(connection, "dead-letter")
        distinct = list(dict.fromkeys((each.value(), *each.headers()) for each in letters))
        assert [value for value, *_ in distinct] == self.unusable, "the dead letters differ"
        tally["dead-letter"] = len(distinct)
        asked = set()
        for message in self._read(connection, "misclassified"):
            asked.update(msgspec.msgpack.decode(message.value())["positions"])
        assert epsilon_on(connection, self.name, self.partition).keys() == asked, "lost epsilon*"
        tally["answers of workers"] = len(asked)
        return tally

    def _check_route(self, connection, route):
        """Every copy of a record must be the right one, and first copies must be in order."""
        prefix, wanted, holders = f"{self.name}:{self.partition}:".encode(), array("q"), {}
        for each in self._routes:
            if each.destination == route:
                wanted.extend(positions := range(each.start, each.stop))
                if each.event_id:
                    holders |= dict.fromkeys(positions, each.event_id.encode())
        firsts, positions, topic = array("q"), array("q"), f"driftsieve.{self.name}.{route}"
        with closing(Reader(connection)) as reader:
            for chunk in reader.chunks(topic, self.partition, reader.extent(topic, self.partition)):
                for record in chunk:
                    headers = dict(record.headers)
                    positions.append(position := int(headers["driftsieve-id"].removeprefix(prefix)))
                    assert zlib.crc32(record.value) == self.checksums[position], (route, position)
                    assert headers.get("driftsieve-event") == holders.get(position), position
                    if not firsts or position > firsts[-1]:
                        firsts.append(position)
        assert firsts == wanted, f"{route} of {prefix} has other records than it should"
        assert np.isin(positions, wanted).all(), f"{route} of {prefix} has a stray repeat"
        return len(firsts), len(positions) - len(firsts)

    def _read(self, connection, role):
        return read(connection, f"driftsieve.{self.name}.{role}", self.partition)


def _is_on_epsilon(event):
    return event["type"] == "alarm" and signal_of(msgspec.convert(event, Event)) == "epsilon"


class Writer:
    """A transactional producer, which writes each record exactly once whatever brokers do."""

    def __init__(self, connection, name):
        settings = {"transactional.id": name, "transaction.timeout.ms": 300_000}
        self._producer = Producer(connection.config(settings | {"compression.type": "lz4"}))
        self._producer.init_transactions(120)

    def write(self, records, abort=False):
        """`records` maps topic and partition to pairs of key and value."""
        producer = self._producer
        while True:
            producer.begin_transaction()
            try:
                for (topic, partition), pairs in records.items():
                    for key, value in pairs:
                        producer.produce(topic, value, key, partition)
                if not abort:
                    return _insist(producer.commit_transaction)
                producer.flush()
            except KafkaException as error:
                if error.args[0].fatal():
                    raise
            _insist(producer.abort_transaction)
            if abort:
                return None


def _insist(call):
    while True:
        try:
            return call()
        except KafkaException as error:
            if not error.args[0].retriable():
                raise
            time.sleep(0.2)
