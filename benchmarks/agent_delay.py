"""Times the way from the record that completes a mini-batch to its outputs, as a user sees it.

The clock starts when that record is due to be handed to the producer, and stops when a consumer
has the output. Events are few, so the reading that each mini-batch gives after them is timed too.
"""

import json
import time
from typing import NamedTuple

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.topics.messages import TimelineMessage, decode

HISTORY = 29_500
"""Rows that go first, untimed. The stream's first drift comes soon after them."""


class Delays(NamedTuple):
    rate: float
    events: list[float]
    readings: list[float]


def time_delays(broker, topic: str, monitor: str, values: list[bytes], rate, seconds) -> Delays:
    producer = Producer(
        broker.config({"compression.type": "lz4", "queue.buffering.max.messages": 0})
    )
    consumer = Consumer(broker.config({"group.id": topic, "fetch.wait.max.ms": 50}))
    events, timeline = (f"driftsieve.{monitor}.{role}" for role in ("events", "timeline"))
    for value in values[:HISTORY]:
        producer.produce(topic, value, partition=0)
    producer.flush()
    while not {events, timeline} <= consumer.list_topics().topics.keys():
        time.sleep(0.2)
    consumer.assign([TopicPartition(name, 0, OFFSET_BEGINNING) for name in (events, timeline)])

    stop = min(HISTORY + int(rate * seconds), len(values)) // BLOCK_ROWS * BLOCK_ROWS
    delays, sent, judged, started = Delays(rate, [], []), HISTORY, 0, None
    while judged < stop:
        if started:
            due = min(HISTORY + int(rate * (time.monotonic() - started)) + 1, stop)
            for value in values[sent:due]:
                producer.produce(topic, value, partition=0)
            sent = due
            producer.poll(0)
        for message in consumer.consume(1000, timeout=0.005):
            if message.error():
                continue
            if message.topic() == events:
                found, positions = delays.events, [json.loads(message.value())["position"]]
            else:
                readings = decode(message.value(), TimelineMessage).readings
                found, positions = delays.readings, [reading.position for reading in readings]
                judged = positions[-1] + 1
            for position in (each for each in positions if each >= HISTORY):
                last = position - position % BLOCK_ROWS + BLOCK_ROWS - 1
                found.append(time.monotonic() - started - (last - HISTORY) / rate)
        if not started and judged >= HISTORY:
            started = time.monotonic()
    consumer.close()
    return delays


def print_delays(loads: dict[str, Delays]) -> None:
    def cell(seconds: list[float]) -> str:
        median, tail = np.quantile(seconds or [np.nan], [0.5, 0.99], method="higher")
        return f"{median:.2f}, {tail:.2f} ({len(seconds):,})"

    print("\n| Seconds: median, 99th percentile (count) | Rows a second | Events | Readings |")
    print("|---|---|---|---|")
    for name, (rate, events, readings) in loads.items():
        print(f"| {name} | {float(f'{rate:.3g}'):,.0f} | {cell(events)} | {cell(readings)} |")
