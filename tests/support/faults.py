"""Runs agents and a worker on a cluster of three through seeded faults, and checks the outcome."""

import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from driftsieve.agents.faust_driver import SESSION_SECONDS
from driftsieve.topics.connection import Connection
from driftsieve.topics.creation import Cluster
from driftsieve.topics.names import MonitorTopics, Role
from driftsieve.topics.reader import Reader
from support.brokers import brokers_from_maven
from support.commands import Service, wait_for
from support.ledger import Ledger, Writer
from support.topics import lag, read, wait_until_committed

SETTINGS = """
checkpoint_seconds = 1
kafka.bootstrap = "{bootstrap}"
metrics.port = 0
monitors = [
    {{ topic = "narrow", label = "label", epsilon_sample = 2 }},
    {{ topic = "wide", label = "label", epsilon_sample = 0 }},
]
"""
_QUICK_FAILOVER = "broker.session.timeout.ms=4000\nbroker.heartbeat.interval.ms=500\n"
_EAGER_COMPACTION = {
    "segment.ms": "1000",
    "min.cleanable.dirty.ratio": "0.01",
    "delete.retention.ms": "1000",
}
_WIDE_FEATURES = 300
"""Its checkpoints take 2 MB, which is over the limit of a message."""
_LONGEST_WAIT = 300


@dataclass
class Plan:
    faults: list[str]
    """Names of methods of `Ordeal`, in order."""
    records: int
    partitions: int
    steps_a_fault: int
    seconds_a_step: float
    seed: int


def run_ordeal(plan, folder, say=print):
    """Returns counts of what happened, or raises an AssertionError. Logs stay in `folder`."""
    with ExitStack() as stack:
        brokers = stack.enter_context(brokers_from_maven(3, _QUICK_FAILOVER))
        ordeal = Ordeal(plan, folder, brokers, say)
        stack.callback(ordeal.end_processes)
        ordeal.prepare()
        ordeal.endure()
        return ordeal.check()


class Ordeal:
    def __init__(self, plan, folder, brokers, say):
        self.plan, self.folder, self.brokers, self.say = plan, folder, brokers, say
        self.connection = Connection(",".join(broker.address for broker in brokers.values()))
        self.admin, self.rng = AdminClient(self.connection.config()), random.Random(plan.seed)
        self.agents, self.services, self.tally, self.written = [], [], Counter(), 0
        self.leaving = []
        # What takes time goes on beside the records and the next faults.
        self.background, self.jobs, self.broker_job = ThreadPoolExecutor(16), [], None
        self.steps = (len(plan.faults) + 1) * plan.steps_a_fault + 2
        self.rows_a_step = rows = -(-plan.records // (plan.partitions * self.steps))
        shapes = [("narrow", n, rows, 10) for n in range(plan.partitions)]
        shapes.append(("wide", 0, max(3000 // self.steps, rows // 100) + 1, _WIDE_FEATURES))
        self.ledgers = [
            Ledger(name, partition, rows * self.steps, rows, features, 1000 * plan.seed + index)
            for index, (name, partition, rows, features) in enumerate(shapes)
        ]

    def prepare(self):
        """The input begins with a stretch in which compaction has left gaps."""
        wait_for(lambda: len(self.connection.check().brokers) == 3, "three brokers")
        cluster = Cluster(self.connection)
        for name, count in (("narrow", self.plan.partitions), ("wide", 1)):
            cluster.ensure({name: {"cleanup.policy": "compact", **_EAGER_COMPACTION}}, count)
            cluster.ensure_monitor(MonitorTopics(name), count)
            self._configure(MonitorTopics(name)[Role.STATE], _EAGER_COMPACTION)
        (self.folder / "settings.toml").write_text(
            SETTINGS.format(bootstrap=self.connection.bootstrap)
        )
        self.worker, self.writer = self._start("verifier"), Writer(self.connection, "ordeal")
        for step in range(2):
            time.sleep(1.1 * step)  # The first record after a second closes the segment.
            records = {place: [] for place in self._places()}
            for ledger, pairs in zip(self.ledgers, records.values(), strict=True):
                for row, value in enumerate(ledger.next_values()):
                    key = b"%d/%d" % (step, row)
                    pairs += [(key, b"superseded")] * (step == 0 and row % 7 == 0) + [(key, value)]
                    self.tally["input gaps from compaction"] += step == 0 and row % 7 == 0
            self.writer.write(records)
        for name, partition in self._places():
            while any(m.value() == b"superseded" for m in read(self.connection, name, partition)):
                # The cleaner leaves a partition's last segment alone, so this starts another.
                self.writer.write({(name, partition): [(b"aborted", b"aborted")]}, abort=True)
                time.sleep(0.5)
        for name in ("narrow", "wide"):
            self._configure(name, {"cleanup.policy": "delete", "segment.ms": "86400000"})
        self.agents = [self._start("agent"), self._start("agent")]
        for agent in self.agents:
            agent.wait_until_it_says("watching narrow")

    def endure(self):
        started, plan = time.monotonic(), self.plan
        for number, fault in enumerate([*plan.faults, None], 1):
            moment = self.rng.randrange(plan.steps_a_fault)
            for step in range(plan.steps_a_fault):
                self._write_step()
                time.sleep(self.rng.uniform(0, 2 * plan.seconds_a_step))
                if fault and step == moment:
                    getattr(self, fault)()
                    self.tally[f"faults: {fault.replace('_', ' ')}"] += 1
                    self.say(f"{time.monotonic() - started:5.0f} s  fault {number}: {fault}")
            # Faults overlap, but must not come so fast that no work is done between them.
            backlog = 3 * plan.steps_a_fault * self.rows_a_step * plan.partitions
            wait_for(lambda most=backlog: self._lag() < most, "progress", _LONGEST_WAIT)
        for job in self.jobs:
            job.result()

    def check(self):
        for name, partition in self._places():
            self._check_alive()
            wait_until_committed(self.connection, f"driftsieve.{name}", name, [partition])
        partitions = range(self.plan.partitions)
        asked = MonitorTopics("narrow")[Role.MISCLASSIFIED]
        wait_until_committed(self.connection, "driftsieve.verifiers", asked, partitions)
        for agent in self.agents:
            wait_for(lambda a=agent: a.metric("driftsieve_monitor_up") == 2, "both monitors")
        self.worker.wait_until_it_says("verifying")
        for stopping in [self.background.submit(s.stop) for s in (*self.agents, self.worker)]:
            stopping.result()
        for ledger in self.ledgers:
            self.tally += ledger.check(self.connection)
        self.say("Every record and event equals the undisturbed run's.")
        for service in self.services:
            for alarming in ("Traceback", "damaged", "deleted", "has stopped:"):
                assert alarming not in service.log, (alarming, _last(service))
            overtaken = service.log.count("another agent has moved it on")
            self.tally["partitions that a woken agent found moved on"] += overtaken
        with closing(Reader(self.connection)) as reader:
            extent = reader.extent(state := MonitorTopics("wide")[Role.STATE], 0)
            left = reader.read(state, 0, extent)
        self.tally["parts of the last large checkpoint"] = max(
            int(record.key.rpartition(b"/")[2]) for record in left
        )
        self.tally["records of its state that compaction removed"] = extent.stop - len(left)
        return self.tally

    def end_processes(self):
        self.background.shutdown(cancel_futures=True)
        for service in self.services:
            service.kill()

    def kill_agent(self):
        self._take_agent().kill()
        self.agents.append(self._start("agent"))

    def kill_worker(self):
        self.leaving.append(self.worker)
        self.worker.kill()
        self.worker = self._start("verifier")

    def scale_out(self):
        self.agents.append(self._start("agent"))

    def scale_in(self):
        self._later(self._retire, self._take_agent())
        if not self.agents:
            self.scale_out()

    def pause_agent(self):
        """It wakes once another has moved its partitions on, with unsaved work in hand."""
        paused = self._take_agent()
        if not self.agents:
            self.scale_out()
        paused.process.send_signal(signal.SIGSTOP)
        self._later(self._wake, paused, self.rng.uniform(0, 3))

    def kill_leader(self):
        self._restart([self._leader()], signal.SIGKILL)

    def restart_broker(self):
        self._restart([self._leader()], signal.SIGTERM)

    def kill_all_brokers(self):
        """Agents and workers need a broker to start, so none does until these are back."""
        self._leader()
        for service in (*self.agents, self.worker):
            service.wait_until_it_says("metrics at")
        self._restart(list(self.brokers.values()), signal.SIGKILL)
        self._leader()

    def _wake(self, paused, seconds):
        try:
            time.sleep(SESSION_SECONDS + 1)
            before = self._committed()
            wait_for(lambda: self._committed() > before or not self._lag(), "work", _LONGEST_WAIT)
            time.sleep(seconds)
        finally:
            joined = paused.log.count("watching narrow")
            paused.process.send_signal(signal.SIGCONT)

        def has_rejoined():
            assert paused.process.poll() is None, paused.log
            return paused.log.count("watching narrow") > joined

        wait_for(has_rejoined, "the woken agent", _LONGEST_WAIT)
        self.leaving.remove(paused)
        self.agents.append(paused)

    def _committed(self):
        return self.written - self._lag()

    def _retire(self, agent):
        agent.process.terminate()
        status = agent.process.wait(40)
        # Without a broker it cannot drain, and says so.
        assert status == 0 or "the broker" in agent.log.splitlines()[-1], agent.log
        self.tally["stops that drained" if status == 0 else "stops in an outage"] += 1

    def _leader(self):
        """The leader of some partition of the input, once every broker is back in step."""
        if self.broker_job:
            self.broker_job.result()

        def in_step():
            with suppress(KafkaException):
                topics = self.admin.list_topics(timeout=5).topics
                partitions = [each for t in topics.values() for each in t.partitions.values()]
                return all(len(each.isrs) == 3 for each in partitions) and topics

        partitions = wait_for(in_step, "the replicas", _LONGEST_WAIT)["narrow"].partitions
        return self.brokers[partitions[self.rng.randrange(self.plan.partitions)].leader]

    def _restart(self, brokers, number):
        def bring_back(seconds):
            for broker in brokers:
                broker.process.wait()
            time.sleep(seconds)
            for broker in brokers:
                broker.start()
            for broker in brokers:
                broker.wait_until_it_answers()

        for broker in brokers:
            broker.process.send_signal(number)
        self.broker_job = self._later(bring_back, self.rng.uniform(1, 6))

    def _take_agent(self):
        """One that has been at work."""

        def at_work():
            self._check_alive()
            return [agent for agent in self.agents if "watching" in agent.log]

        agents = wait_for(at_work, "an agent at work", _LONGEST_WAIT)
        self.agents.remove(agent := agents[int(self.rng.random() * len(agents))])
        self.leaving.append(agent)
        return agent

    def _write_step(self):
        if self.rng.random() < 0.3:
            aborted = [(None, b'{"x0": 1, "label": "aborted"}')] * 3
            self.writer.write(dict.fromkeys(self._places(), aborted), abort=True)
            self.tally["aborted records"] += len(aborted) * len(self.ledgers)
        values = ([(None, value) for value in each.next_values()] for each in self.ledgers)
        self.writer.write(dict(zip(self._places(), values, strict=True)))
        self.written += self.rows_a_step * self.plan.partitions

    def _lag(self):
        self._check_alive()
        time.sleep(0.3)
        with suppress(KafkaException):
            return lag(self.connection, "driftsieve.narrow", "narrow", range(self.plan.partitions))
        return float("inf")

    def _check_alive(self):
        for service in (*self.agents, self.worker):
            assert service.process.poll() is None or service in self.leaving, _last(service)
            assert "has stopped:" not in service.log, _last(service)

    def _places(self):
        return [(ledger.name, ledger.partition) for ledger in self.ledgers]

    def _later(self, *call):
        self.jobs.append(self.background.submit(*call))
        return self.jobs[-1]

    def _start(self, command):
        log = self.folder / f"{len(self.services):03}-{command}.log"
        self.services.append(Service(log, command, "--config", self.folder / "settings.toml"))
        return self.services[-1]

    def _configure(self, topic, settings):
        change = AlterConfigOpType.SET
        entries = [ConfigEntry(*each, incremental_operation=change) for each in settings.items()]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()


def _last(service):
    return f"{service.log_path}: ...{service.log[-1000:]}"
