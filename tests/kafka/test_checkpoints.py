"""The store of checkpoints, on a topic in memory that compacts and tears writes at will."""

import random
import time
from collections import Counter
from pathlib import Path

import pytest

from driftsieve.agents import checkpoints
from driftsieve.agents.assignment import owners
from driftsieve.agents.checkpoints import Checkpoint, CheckpointStore, Mark, Saved
from driftsieve.agents.eras import Era
from driftsieve.errors import InputError
from driftsieve.topics.reader import Record

STORED = Path(__file__).parents[1] / "stored" / "checkpoint-2"


class Log:
    """Stands for a sender and a reader. What is sent arrives when `deliver` says."""

    def __init__(self, records=None):
        self.records, self.queued = [] if records is None else records, []

    def send(self, topic, partition, value, key):
        self.queued.append(Record(0, int(1000 * time.time()), key, value, []))

    def deliver(self, count=None):
        first = self.records[-1].offset + 1 if self.records else 0
        self.records += [r._replace(offset=n) for n, r in enumerate(self.queued[:count], first)]
        del self.queued[:count]

    def backwards(self, topic, partition):
        return reversed(self.records)

    def compact(self):
        newest = {record.key: record for record in self.records}
        self.records[:] = [r for r in self.records if newest[r.key] is r and r.value is not None]

    def load(self, committed=0):
        return CheckpointStore(self, "state", 0).load(self, committed)

    def may_reset(self):
        return CheckpointStore(self, "state", 0).claim_reset(self)


def checkpoint(progress, snapshot=b"state"):
    return Checkpoint(watched="t", progress=progress, tasks={"m": Saved(progress, 0, snapshot)})


def saved(*progresses):
    store = CheckpointStore(log := Log(), "state", 0)
    for progress in progresses:
        store.send(checkpoint(progress))
        store.prune(progress)
    log.deliver()
    return log, store


@pytest.mark.parametrize("seed", range(30))
def test_no_former_owner_can_spoil_or_hide_what_was_committed(seed, monkeypatch):
    monkeypatch.setattr(checkpoints, "LARGEST_VALUE", 300)
    rng, topic, committed, written = random.Random(seed), Log(), 0, set()

    def life():
        """Each yield is a moment at which it may be paused, for good or not."""
        nonlocal committed
        store = CheckpointStore(own := Log(topic.records), "state", 0)
        progress, generation = store.load(own, committed).progress, len(agents)
        while True:
            progress += rng.randint(1, 3)
            written.add((progress, snapshot := rng.randbytes(rng.randrange(1000))))
            store.send(checkpoint(progress, snapshot))
            while own.queued:
                yield own.deliver(1)
            store.prune(progress)
            if generation == len(agents):  # The group refuses anyone else's commit.
                committed = progress
            yield

    agents = []
    for _ in range(400):
        if not agents or rng.random() < 0.03:
            agents.append(life())
            next(agents[-1])
        next(rng.choice([agents[-1], rng.choice(agents)]))
        if rng.random() < 0.2:
            topic.compact()
        found = topic.load(committed)
        assert not found.is_damaged
        if committed:
            assert found.checkpoint.progress >= committed
            assert (found.checkpoint.progress, found.checkpoint.tasks["m"].snapshot) in written
    assert committed


def test_only_the_last_two_are_kept_across_owners():
    log, _ = saved(1, 2, 3)
    for progress in range(4, 9):
        store = CheckpointStore(log, "state", 0)
        store.load(log, progress - 1)
        store.send(checkpoint(progress))
        store.prune(progress)
        log.deliver()
    log.compact()
    assert [Checkpoint.decode(record.value).progress for record in log.records] == [7, 8]


def test_a_change_to_any_byte_is_noticed_and_the_one_before_is_used():
    log, _ = saved(1, 2)
    whole = log.records[-1]
    for index in range(len(whole.value)):
        value = bytearray(whole.value)
        value[index] ^= 1
        log.records[-1] = whole._replace(value=bytes(value))
        found = log.load()
        assert (found.checkpoint.progress, found.is_damaged, found.progress) == (1, True, 2)


def test_leave_to_reset_outlasts_healthy_checkpoints_and_lapses(monkeypatch):
    log, store = saved(1)
    assert not log.may_reset()
    store.allow_reset()
    for progress in range(2, 9):
        store.send(checkpoint(progress))
        store.prune(progress)
    log.deliver()
    assert log.may_reset()
    log.compact()
    assert log.may_reset()
    with monkeypatch.context() as later:
        later.setattr(checkpoints, "RESET_SECONDS", -1)
        assert not log.may_reset()


@pytest.mark.parametrize("is_repeated", [False, True])
def test_one_reset_is_used_once_even_if_the_new_checkpoint_is_lost(is_repeated):
    log, store = saved(1)
    store.allow_reset()
    log.deliver()
    assert store.claim_reset(log)
    if is_repeated:
        store.allow_reset()
    store.send(checkpoint(2))
    log.deliver()
    assert log.may_reset() == is_repeated
    log.records.pop()
    log.compact()
    assert log.may_reset() == is_repeated
    store.allow_reset()
    log.deliver()
    assert log.may_reset()


def test_a_later_format_asks_for_an_upgrade():
    log, store = saved(1)
    store.send(Checkpoint(format=3, watched="t", progress=2, tasks={}))
    log.deliver()
    with pytest.raises(InputError, match="format 3; upgrade"):
        log.load()


def test_the_stored_example_opens():
    def record(key, name):
        return Record(0, int(1000 * time.time()), key, (STORED / name).read_bytes(), [])

    key = (STORED / "key").read_bytes()
    log = Log([record(key, "value"), record(b"reset", "reset")])
    found = log.load(7260)
    stored = found.checkpoint
    assert (stored.watched, stored.first_partitions, stored.era) == ("m", 4, Era(1800000000, 12))
    assert stored.tasks == {"monitor": Saved(7250, 6800, b"a snapshot", "m")}
    assert (log.may_reset(), found.is_damaged) == (True, False)
    log.records.append(record(b"reset-used/0", "reset"))
    assert not log.may_reset()
    assert Mark.of(7250, (STORED / "commit").read_text()) == Mark(7250, 6800, 7260)


@pytest.mark.parametrize(("partitions", "agents"), [(1, 3), (7, 3), (256, 8)])
def test_shares_are_even_and_a_newcomer_moves_few_partitions(partitions, agents):
    members = [f"agent-{number}" for number in range(agents + 1)]
    before, after = owners(partitions, members[:-1]), owners(partitions, members)
    shares = [Counter(after)[member] for member in members]
    assert (sum(shares), max(shares) - min(shares) <= 1) == (partitions, True)
    assert sum(a != b for a, b in zip(before, after, strict=True)) <= 3 + partitions / 4
