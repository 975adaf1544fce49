"""A real Apache Kafka 4 broker on loopback: in Docker, or else from Maven Central's jars."""

import base64
import json
import re
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock

from driftsieve.topics.connection import BrokerError, Connection
from support.commands import wait_for

POM = Path(__file__).with_name("kafka-pom.xml")
VERSION = re.findall(r"<version>(.+)</version>", POM.read_text())[-1]
JARS = Path(__file__).parents[2] / ".kafka" / VERSION
# Confluent Platform 8.1 is Apache Kafka 4.1; testcontainers starts only Confluent's images.
IMAGE = "confluentinc/cp-kafka:8.1.0"

PROPERTIES = """
process.roles=broker,controller
node.id={node}
controller.quorum.voters={voters}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
advertised.listeners=PLAINTEXT://127.0.0.1:{port}
log.dirs={folder}/log
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
offsets.topic.num.partitions=1
offsets.topic.replication.factor={replicas}
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor={replicas}
transaction.state.log.min.isr={in_sync}
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=8388608
log.index.size.max.bytes=1048576
"""
# The optimising compiler, the usual collector and the checks of each class cost a short-lived
# broker more than they save.
JAVA = (
    *("java", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"),
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote", "-cp", JARS / "*"),
)


class NoRealBrokerError(Exception):
    pass


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def real_broker():
    """A context manager that gives a `Connection`, or raises `NoRealBrokerError`."""
    return _in_docker() if _succeeds("docker", "info") else _from_maven()


@contextmanager
def shared_broker():
    """Starts a `real_broker` in the background, and gives the file for `borrowed_broker`."""

    def start():
        try:
            outcome = {"bootstrap": stack.enter_context(real_broker()).bootstrap}
        except Exception as error:
            outcome = {"absent" if isinstance(error, NoRealBrokerError) else "failed": str(error)}
        (partial := notice.with_suffix(".partial")).write_text(json.dumps(outcome))
        partial.rename(notice)

    with ExitStack() as stack, ThreadPoolExecutor(1) as background:
        notice = Path(stack.enter_context(tempfile.TemporaryDirectory()), "broker.json")
        background.submit(start)
        yield notice


@contextmanager
def borrowed_broker(notice):
    """A `real_broker` that another process owns."""
    wait_for(Path(notice).exists, "the shared broker", 230)
    match json.loads(Path(notice).read_text()):
        case {"bootstrap": bootstrap}:
            yield Connection(bootstrap)
        case {"absent": reason}:
            raise NoRealBrokerError(reason)
        case {"failed": reason}:
            raise RuntimeError(reason)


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
    JARS.parent.mkdir(exist_ok=True)
    with FileLock(JARS.parent / "lock"):
        if not JARS.exists():
            partial = JARS.with_name(f"{VERSION}.partial")
            copy = ("dependency:copy-dependencies", f"-DoutputDirectory={partial}")
            if not _succeeds("mvn", "--batch-mode", "--file", POM, *copy):
                raise NoRealBrokerError(f"Maven could not resolve Kafka {VERSION}")
            partial.rename(JARS)


class Broker:
    """One Kafka process, which can be stopped and started again on the same data."""

    def __init__(self, folder, address, properties):
        folder.mkdir()
        self.address, self._folder, self._settings = address, folder, folder / "server.properties"
        self._settings.write_text(properties)
        self.process = None

    def format(self, cluster_id):
        formatting = ("format", f"--cluster-id={cluster_id}", "--config", self._settings)
        if not _succeeds(*JAVA, "kafka.tools.StorageTool", *formatting):
            raise NoRealBrokerError("Kafka's storage tool failed; it needs Java 17 or later")

    def start(self):
        with (self._folder / "broker.log").open("a") as log:
            command = [*JAVA, "kafka.Kafka", self._settings]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def wait_until_it_answers(self):
        deadline = time.monotonic() + 120
        while True:
            try:
                return Connection(self.address).check()
            except BrokerError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    log = (self._folder / "broker.log").read_text()
                    raise RuntimeError(f"Kafka did not start: {log}") from None

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@contextmanager
def brokers_from_maven(count, more_properties=""):
    """A cluster's brokers, by node id. Each is also a controller."""
    _resolve_jars()
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kafka-")))
        controllers = {node: free_port() for node in range(1, count + 1)}
        voters = ",".join(f"{node}@127.0.0.1:{port}" for node, port in controllers.items())
        shared = {"voters": voters, "replicas": count, "in_sync": count // 2 + 1}
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        brokers = {}
        for node, controller_port in controllers.items():
            port, folder = free_port(), root / str(node)
            own = {"node": node, "port": port, "controller_port": controller_port, "folder": folder}
            properties = (PROPERTIES + more_properties).format(**shared, **own)
            brokers[node] = Broker(folder, f"127.0.0.1:{port}", properties)
            stack.callback(brokers[node].kill)
            brokers[node].format(cluster_id)
            brokers[node].start()
        for broker in brokers.values():
            broker.wait_until_it_answers()
        yield brokers


@contextmanager
def _from_maven():
    with brokers_from_maven(1) as brokers:
        yield Connection(brokers[1].address)
