"""A join that starts afresh loses no row, and repeats none from before the oldest that waited."""

from functools import partial

import pytest
from support.late_labels import Topics, late_watch

from driftsieve.agents import jobs
from driftsieve.agents.crew import Crew
from driftsieve.agents.join_task import JoinTask
from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.site import Site
from driftsieve.errors import InputError

STEPS, STATE = "driftsieve.records.join-steps", "driftsieve.records.state"


class Deployment:
    """The real tasks and checkpoints of two partitions, on topics in memory."""

    def __init__(self, monkeypatch, start):
        self.topics, self.start = Topics(records=2, labels=2), start
        self.crews, self.committed, self.count = [], {0: {}, 1: {}}, 0
        monkeypatch.setattr(
            jobs, "JoinTask", partial(JoinTask, open_inputs=self.topics.open_inputs)
        )

    def restart(self, order=(0, 1), **labels):
        """Each partition runs and saves before the next one starts."""
        watch, topics = late_watch({"start": self.start}, **labels), self.topics
        self.site = Site(watch, "records", 2, topics, topics, AgentMetrics("records"))
        self.crews = []
        for partition in order:
            crew = Crew(self.site, partition)
            crew.resume(self.committed[partition], topics)
            self.crews.append(crew)
            self.run()

    def allow_reset(self):
        self.topics.now = 2**42  # So that the leave has not run out.
        for partition in range(2):
            self.site.store(partition).allow_reset()

    def run(self, saves=True):
        for _ in range(3):
            for crew in self.crews:
                if join := crew.members.get(STEPS):
                    join.task.plan(self.topics.now)
                for topic, member in crew.members.items():
                    log = self.topics.logs[topic, crew.partition]
                    records, member.next_offset = log[member.next_offset :], len(log)
                    member.task.process(records)
        for crew in self.crews if saves else ():
            crew.send_checkpoint()
            self.committed[crew.partition] = dict(crew.marks)

    def carry_on(self, rounds, saves=True):
        """Each round labels the four records that waited, and leaves four more waiting."""
        for _ in range(rounds):
            for n in range(max(self.count - 4, 0), self.count):
                self.topics.add("labels", {"id": n, "label": n // 2 % 2}, partition=n % 2)
            for n in range(self.count, self.count + 4):
                self.topics.add("records", {"id": n, "x": 1.5}, partition=n % 2)
            self.count += 4
            self.run(saves)

    def check(self):
        assert not self.topics.dead_letters()
        for crew in self.crews:
            monitor = crew.members["driftsieve.records.joined"].task
            rows = self.topics.joined(crew.partition)
            assert [row["id"] for row in rows] == list(range(crew.partition, self.count - 4, 2))
            assert monitor._monitor.position == len(rows)


@pytest.fixture(params=["earliest", "latest"])
def deployment(request, monkeypatch):
    return Deployment(monkeypatch, request.param)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_co_partitioned_is_turned_on_and_off_and_on(deployment, order):
    deployment.restart()
    deployment.carry_on(6)
    with pytest.raises(InputError, match="co_partitioned was False"):
        deployment.restart(co_partitioned=True)
    for co_partitioned in (True, False, True):
        deployment.allow_reset()
        deployment.restart(order, co_partitioned=co_partitioned)
        deployment.carry_on(2)
        deployment.carry_on(1, saves=False)
        deployment.restart(order, co_partitioned=co_partitioned)
        deployment.check()


@pytest.mark.parametrize("cause", ["settings", "steps", "checkpoints"])
def test_a_join_that_is_reset_starts_at_the_oldest_row_that_waited(deployment, cause):
    deployment.restart()
    deployment.carry_on(4)
    if cause != "settings":
        deployment.topics.logs[STEPS if cause == "steps" else STATE, 0].clear()
    deployment.allow_reset()
    deployment.restart(fields=("sure",) if cause == "settings" else ())
    deployment.carry_on(2)
    deployment.check()
