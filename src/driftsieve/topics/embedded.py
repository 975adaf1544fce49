"""A broker inside this process, for the demo and for machines that have no other."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

from driftsieve.topics.connection import ANSWER_SECONDS, Connection


@contextmanager
def embedded_broker() -> Iterator[Connection]:
    """Serve librdkafka's mock cluster on loopback.

    It has no admin calls, gives each topic four partitions on first use, and keeps only about the
    last 5 MB of a partition.
    """
    # A signal that reached the broker's thread would end it, and closing could then hang for ever.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    (broker,) = host.list_topics(timeout=ANSWER_SECONDS).brokers.values()
    try:
        yield Connection(f"{broker.host}:{broker.port}")
    finally:
        host.close()
