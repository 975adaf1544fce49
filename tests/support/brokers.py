"""A real Apache Kafka 4 broker on loopback: in Docker, or else from Maven Central's jars."""

import base64
import re
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

from driftsieve.topics.connection import BrokerError, Connection

POM = Path(__file__).with_name("kafka-pom.xml")
VERSION = re.findall(r"<version>(.+)</version>", POM.read_text())[-1]
JARS = Path(__file__).parents[2] / ".kafka" / VERSION
# Confluent Platform 8.1 is Apache Kafka 4.1; testcontainers starts only Confluent's images.
IMAGE = "confluentinc/cp-kafka:8.1.0"

PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller_port}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
advertised.listeners=PLAINTEXT://127.0.0.1:{port}
log.dirs={folder}/log
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
"""


class NoRealBrokerError(Exception):
    pass


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def real_broker():
    """A context manager that gives a `Connection`, or raises `NoRealBrokerError`."""
    return _in_docker() if _succeeds("docker", "info") else _from_maven()


def _succeeds(*command):
    return shutil.which(command[0]) and subprocess.run(command, capture_output=True).returncode == 0


@contextmanager
def _in_docker():
    from testcontainers.kafka import KafkaContainer

    container = KafkaContainer(IMAGE).with_kraft()
    container.with_env("KAFKA_AUTO_CREATE_TOPICS_ENABLE", "false")
    container.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
    container.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
    container.with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "1000")
    with container:
        yield Connection(container.get_bootstrap_server())


def _resolve_jars():
    if not (shutil.which("java") and (JARS.exists() or shutil.which("mvn"))):
        raise NoRealBrokerError("there is neither a Docker engine nor Java with Maven")
    if not JARS.exists():
        partial = JARS.with_name(f"{VERSION}.partial")
        copy = ("dependency:copy-dependencies", f"-DoutputDirectory={partial}")
        if not _succeeds("mvn", "--batch-mode", "--file", POM, *copy):
            raise NoRealBrokerError(f"Maven could not resolve Kafka {VERSION}")
        partial.rename(JARS)


@contextmanager
def _from_maven():
    _resolve_jars()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kafka-")))
        port, settings = free_port(), folder / "server.properties"
        settings.write_text(
            PROPERTIES.format(port=port, controller_port=free_port(), folder=folder)
        )
        java = ("java", "-Xmx1g", "-cp", JARS / "*")
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        formatting = ("format", f"--cluster-id={cluster_id}", "--config", settings)
        if not _succeeds(*java, "kafka.tools.StorageTool", *formatting):
            raise NoRealBrokerError("Kafka's storage tool failed; it needs Java 17 or later")
        log = stack.enter_context((folder / "broker.log").open("w+"))
        broker = subprocess.Popen([*java, "kafka.Kafka", settings], stdout=log, stderr=log)
        stack.callback(broker.wait)
        stack.callback(broker.kill)
        connection, deadline = Connection(f"127.0.0.1:{port}"), time.monotonic() + 90
        while True:
            try:
                connection.check()
                break
            except BrokerError:
                if broker.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"Kafka did not start: {log.read()}") from None
        yield connection
