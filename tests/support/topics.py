"""Reads and writes topics with confluent-kafka alone, as a user's program would."""

import json
from contextlib import closing, suppress

import msgspec
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from support.commands import wait_for


def _consumer(broker, group="test"):
    settings = {"bootstrap.servers": broker.bootstrap, "group.id": group, "fetch.wait.max.ms": 20}
    settings |= {"enable.partition.eof": True, "enable.auto.commit": False, "log_level": 0}
    return Consumer(settings | {"auto.offset.reset": "earliest"})


def produce(broker, topic, values, partition=0, settings=None, **fields):
    settings = {"bootstrap.servers": broker.bootstrap, "enable.idempotence": True} | (
        settings or {}
    )
    # Until it has a connection, it asks for its producer id only twice a second.
    producer = Producer({"compression.type": "zstd", "enable.sparse.connections": False} | settings)
    for value in values:
        encoded = json.dumps(value) if isinstance(value, dict) else value
        producer.produce(topic, encoded, partition=partition, **fields)
    assert producer.flush(30) == 0


def read(broker, topic, partition=0):
    consumer = _consumer(broker)
    # A new client that is asked for the beginning takes half a second to look it up.
    consumer.assign([TopicPartition(topic, partition, 0)])
    messages = []
    while (message := consumer.poll(30)).error() is None:
        messages.append(message)
    consumer.close()
    return messages


def lag(broker, group, topic, partitions=(0,)):
    """How many offsets lie beyond what the group has committed."""
    with closing(_consumer(broker, group)) as consumer:
        asked = [TopicPartition(topic, number) for number in partitions]

        def committed():
            # A new broker says that it is not the coordinator until it has loaded its groups.
            with suppress(KafkaException):
                return consumer.committed(asked, 20)

        places = wait_for(committed, f"the offsets of {group}")
        ends = [consumer.get_watermark_offsets(place, 20)[1] for place in places]
        return sum(abs(end - max(at.offset, 0)) for at, end in zip(places, ends, strict=True))


def wait_until_committed(broker, group, topic, partitions=(0,)):
    wait_for(lambda: not lag(broker, group, topic, partitions), f"{group} to finish {topic}")


def distinct(messages, identity):
    """The first of each id. Duplicates are allowed, but only identical ones."""
    first = {}
    for message in messages:
        original = first.setdefault(identity(message), message)
        assert (original.value(), original.headers()) == (message.value(), message.headers())
    return list(first.values())


def events_on(broker, monitor, partition=0):
    messages = read(broker, f"driftsieve.{monitor}.events", partition)
    events = [json.loads(each.value()) for each in distinct(messages, lambda each: each.key())]
    return sorted(events, key=lambda event: event["position"])


def epsilon_on(broker, monitor, partition=0):
    """The positions and values that the detectors take: each that lies past all before it."""
    values, latest = {}, -1
    for message in read(broker, f"driftsieve.{monitor}.epsilon", partition):
        answer = msgspec.msgpack.decode(message.value())
        for position, value in zip(answer["positions"], answer["epsilon"], strict=True):
            if position > latest:
                values[latest := position] = value
    return values


def routed_on(broker, monitor, route, partition=0):
    """The records of `clean` or `quarantine`, by position."""

    def position(message):
        return int(dict(message.headers())["driftsieve-id"].rpartition(b":")[2])

    messages = read(broker, f"driftsieve.{monitor}.{route}", partition)
    return {position(message): message for message in distinct(messages, position)}


def comparable(events):
    """What a file and a partition must agree on: names, offsets and a file's end aside."""
    kept = [event for event in events if not event.get("at_end")]
    names = ("id", "monitor", "partition", "offset")
    stripped = [{key: value for key, value in event.items() if key not in names} for event in kept]
    return sorted(stripped, key=lambda e: (e["position"], e["type"], e.get("detector", "")))
