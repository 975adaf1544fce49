"""Turns `misclassified` messages into `epsilon` messages, as one member of a consumer group."""

import logging
import time
from collections import defaultdict
from contextlib import closing, suppress
from itertools import groupby
from operator import attrgetter

import numpy as np
from confluent_kafka import Consumer, KafkaException, Message
from prometheus_client import CollectorRegistry, Counter

from driftsieve.errors import InputError
from driftsieve.metrics_server import serve_metrics
from driftsieve.topics.connection import BrokerError, Connection
from driftsieve.topics.messages import EpsilonMessage, MisclassifiedMessage, ModelMessage, decode
from driftsieve.topics.names import VERIFIER_GROUP, MonitorTopics, Role, pattern_for
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender
from driftsieve.verifier_workers.measuring import Measurer

WORKER_PORT = 9472

_MESSAGES_AT_ONCE = 100
_CONSUMER_SETTINGS = {
    "enable.auto.commit": False,
    "auto.offset.reset": "earliest",
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
    # This is how soon the topic of a new monitor is found.
    "topic.metadata.refresh.interval.ms": 5000,
}

log = logging.getLogger(__name__)


class Worker:
    """Serves the named monitors, or with none named, every monitor on the cluster."""

    def __init__(self, connection: Connection, monitors: list[str], measurer: Measurer) -> None:
        self._pattern = pattern_for(Role.MISCLASSIFIED, monitors)
        self._connection, self._measurer = connection, measurer
        self._patience = patience = Patience(endless=True)
        self._sender, self._reader = Sender(connection, patience), Reader(connection, patience)
        self._registry = CollectorRegistry()
        self._rows = Counter(
            "driftsieve_verifier_rows",
            "Misclassified rows handled: measured, unproved, or skipped for want of a model.",
            ("monitor", "outcome"),
            registry=self._registry,
        )
        self._busy = Counter(
            "driftsieve_verifier_busy_seconds", "Time spent verifying.", registry=self._registry
        )

    def run(self, metrics_host: str, metrics_port: int | None, group: str = VERIFIER_GROUP) -> None:
        """Work until SIGINT or SIGTERM."""
        self._patience.stop_on_signals()
        serve_metrics(self._registry, metrics_host, metrics_port, WORKER_PORT)
        consumer = Consumer(self._connection.config(_CONSUMER_SETTINGS | {"group.id": group}))
        with closing(consumer), closing(self._reader):
            consumer.subscribe([self._pattern])
            log.info("verifying on %s", self._measurer.device)
            while not self._patience.is_stopping:
                if self._answer(consumer.consume(_MESSAGES_AT_ONCE, timeout=0.2)):
                    self._sender.flush()
                    # A commit fails in a rebalance. The next owner then repeats the same values.
                    with suppress(KafkaException):
                        consumer.commit(asynchronous=True)

    def _answer(self, messages: list[Message]) -> bool:
        """Send the values for these messages, and say whether any was a record."""
        requests = defaultdict(list)
        for message in messages:
            if error := message.error():
                if error.fatal():
                    raise BrokerError(f"the Kafka consumer failed: {error.str()}")
                log.debug("%s", error.str())
                continue
            place = (str(message.topic()), message.partition() or 0)
            try:
                request = decode(message.value(), MisclassifiedMessage)
            except InputError as fault:
                log.warning(
                    "skipped %s partition %d offset %s: %s", *place, message.offset(), fault
                )
            else:
                requests[place].append(request)
        for (topic, partition), asked in requests.items():
            self._answer_partition(MonitorTopics.owning(topic), partition, asked)
        return bool(requests)

    def _answer_partition(
        self, topics: MonitorTopics, partition: int, requests: list[MisclassifiedMessage]
    ) -> None:
        wanted = {request.model_offset for request in requests}
        models = self._reader.pick(topics[Role.MODELS], partition, wanted)
        for offset, group in groupby(requests, key=attrgetter("model_offset")):
            asked = list(group)
            stored_model = models[offset].value if offset in models else None
            values = iter(self._measure(topics.monitor, stored_model, asked))
            for request in asked:
                answer = EpsilonMessage(
                    version=request.version,
                    positions=request.positions,
                    offsets=request.offsets,
                    epsilon=[next(values) for _ in request.positions],
                )
                self._sender.send(topics[Role.EPSILON], partition, answer.encode())

    def _measure(
        self, monitor: str, stored_model: bytes | None, requests: list[MisclassifiedMessage]
    ) -> list[float]:
        rows = sum(len(request.positions) for request in requests)
        try:
            if stored_model is None:
                raise InputError("it is no longer in the models topic")
            model = decode(stored_model, ModelMessage).model()
            if any(request.version != model.version for request in requests):
                raise InputError(f"the models topic has version {model.version} in its place")
            points = np.concatenate([request.points.array() for request in requests])
            started = time.perf_counter()
            values = self._measurer.measure(model, points)
        except ValueError as error:
            log.warning("%s: skipped model version %d: %s", monitor, requests[0].version, error)
            self._rows.labels(monitor, "skipped").inc(rows)
            return [np.nan] * rows
        self._busy.inc(time.perf_counter() - started)
        unproved = int(np.isnan(values).sum())
        self._rows.labels(monitor, "measured").inc(rows - unproved)
        self._rows.labels(monitor, "unproved").inc(unproved)
        return list(values.tolist())
