"""`release`, judged by what a plain consumer finds on `clean`."""

import json
import os
import random
import re
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from support.agents import Agent, attacked_batch, attacked_records
from support.commands import COMMAND
from support.formats import arrow_rows, encoded
from support.streams import Told
from support.topics import produce, read

from driftsieve import Monitor
from driftsieve.agents.settings import AgentSettings
from driftsieve.errors import InputError
from driftsieve.operating import ledger
from driftsieve.operating.deployment import Deployment
from driftsieve.operating.held_rows import HeldRows, Tally
from driftsieve.operating.ids import Named
from driftsieve.operating.ledger import History, Release
from driftsieve.operating.release import Releaser
from driftsieve.topics.connection import BrokerError
from driftsieve.topics.names import Role
from driftsieve.topics.sender import Sender

STORED = Path(__file__).parents[1] / "stored" / "releases-1"
MARK = "driftsieve-released"

DYING = """
import os, signal, sys
from driftsieve.agents.settings import AgentSettings
from driftsieve.operating.deployment import Deployment
from driftsieve.operating.held_rows import HeldRows
from driftsieve.operating.ids import Named
from driftsieve.operating import ledger, release
from driftsieve.operating.release import Releaser
from driftsieve.topics.connection import Connection
from driftsieve.topics.sender import Sender

send, count = Sender.send, iter(range(10**6))
def send_or_die(self, *arguments):
    if next(count) == 100:
        self._producer.flush(60)
        os.kill(os.getpid(), signal.SIGKILL)
    send(self, *arguments)
Sender.send = send_or_die
deployment = Deployment(AgentSettings(kafka=Connection(sys.argv[1])))
ledger._WRITING_SHARE = release._EXPIRY_SHARE = 1000  # However slow the machine.
Releaser(HeldRows(deployment, Named.of(sys.argv[2])), print, 0.3).release("doomed")
"""


def held_positions():
    told = Told().add(Monitor().update(attacked_batch()))
    return [position for position, holder in enumerate(told.holders) if holder]


def position_of(message):
    return int(dict(message.headers())["driftsieve-id"].rpartition(b":")[2])


def released(agent, partition=0):
    messages = read(agent.broker, agent.topics[Role.CLEAN], partition)
    return [message for message in messages if MARK in dict(message.headers())]


def release(agent, identifier, by, lease=20.0):
    with closing(Deployment(AgentSettings(kafka=agent.broker))) as deployment:
        return Releaser(HeldRows(deployment, Named.of(identifier)), print, lease).release(by)


@pytest.fixture
def slow_machine(monkeypatch):
    """A short lease saves its wait, and must not cut short a run that is merely slow."""
    monkeypatch.setattr(ledger, "_WRITING_SHARE", 1000)
    monkeypatch.setattr("driftsieve.operating.release._EXPIRY_SHARE", 1000)


def test_each_row_arrives_once_through_repeats_a_kill_and_a_race(real, topic, slow_machine):
    agent, records, expected = Agent(real, topic, 2), attacked_records(), held_positions()
    fields = {"key": b"k\xff", "headers": [("trace", b"1"), ("trace", None)]}
    agent.feed(records[:4500], **fields)
    agent.feed(records[4500:], save=False, **fields)
    agent.restart()
    agent.feed()
    (incident,) = agent.incident_ids()
    quarantine = read(real, agent.topics[Role.QUARANTINE], 1)
    assert len(quarantine) > len(expected) > 300

    dying = subprocess.run([sys.executable, "-c", DYING, real.bootstrap, incident])
    assert dying.returncode == -signal.SIGKILL
    left = 2 * len(expected) - 100
    assert f"Would release {left:,} rows" in agent.command("release", incident, "--dry-run")
    assert re.search(r"doomed released .*, unfinished", agent.command("status", topic))
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda by: release(agent, incident, by), "abc"))
    assert sorted(run.total for run in runs) == [0, 0, left]
    assert "Nothing is left to release." in agent.command("release", incident, "--yes")

    for partition in (0, 1):
        assert [position_of(each) for each in released(agent, partition)] == expected
    originals = {position_of(message): message for message in quarantine}
    for message in released(agent, 1):
        original = originals[position_of(message)]
        assert (message.key(), message.value()) == (b"k\xff", records[position_of(message)])
        assert message.headers()[:-1] == original.headers()
        assert message.headers()[:2] == fields["headers"]
    marks = Counter(dict(m.headers())[MARK].decode() for n in (0, 1) for m in released(agent, n))
    noted = agent.status()["releases"]
    assert {run["id"]: sum(run["rows"].values()) for run in noted} == marks
    assert [run["state"] for run in noted] == ["stopped", "done"]


def test_an_open_incident_in_steps_with_retention_at_work(real, topic):
    agent, records, expected = Agent(real, topic, 2), attacked_records(), held_positions()
    agent.feed(records[:4800])
    (incident,) = agent.incident_ids()
    with pytest.raises(InputError, match="in partition 0, 1; give --ongoing"):
        agent.command("release", incident, "--yes")
    verdicts = agent.status()["open_incidents"][0]["events"]
    verdict = next(name for name in verdicts if Named.of(name).partition == 1)
    said = agent.command("release", verdict, "--yes", "--ongoing", "--by=ann", "--reason=a\x1b[2J")
    so_far = len(released(agent, 1))
    assert f"Released {so_far:,} rows" in said and 0 < so_far < len(expected)
    assert not released(agent, 0)
    assert agent.status()["open_incidents"][0]["released_rows"] == so_far
    assert f"ann released {so_far:,} rows of {verdict}" in agent.command("status", topic)

    agent.feed(records[4800:])
    # A run that was frozen: on waking it got a later row out, when its queue had expired.
    last = json.loads(read(real, agent.topics[Role.RELEASES])[-1].value())
    frozen = {"id": "frozen", "state": "running", "lease_seconds": 0.1, "rows": {}, "through": {}}
    produce(real, agent.topics[Role.RELEASES], [last | frozen | {"offset": last["offset"] + 1}])
    stray = read(real, agent.topics[Role.QUARANTINE], 1)[so_far + 9]
    late = {"headers": [*stray.headers(), (MARK, b"frozen")], "timestamp": last["time"] + 100}
    produce(real, agent.topics[Role.CLEAN], [stray.value()], 1, **late)
    agent.command("release", verdict, "--yes")
    found = [position_of(each) for each in released(agent, 1)]
    assert (found.pop(so_far), found) == (position_of(stray), expected)
    agent.trim(Role.QUARANTINE, 0, 50)
    agent.trim(Role.RELEASES, 0, -1)  # Then only `clean` remembers.
    said = agent.command("release", incident, "--yes")
    assert "retention may have deleted its oldest rows in partition 0." in said
    assert [position_of(each) for each in released(agent, 0)] == expected[50:]
    assert len(released(agent, 1)) == len(expected) + 1

    agent.trim(Role.INCIDENTS, 0, -1)
    with pytest.raises(InputError, match="if retention has deleted it, give the id in"):
        agent.command("release", incident, "--yes")
    agent.trim(Role.VERDICTS, 0, -1)
    assert "Nothing is left" in agent.command("release", verdict, "--dry-run")


def test_arrow_rows_are_counted_and_a_person_is_asked(embedded, topic):
    agent, rows = Agent(embedded, topic, format="arrow"), attacked_batch().to_records()
    agent.feed(encoded("arrow", rows, rows_a_message=500))
    (incident,), expected = agent.incident_ids(), held_positions()

    def answer(typed):
        keyboard, terminal = os.openpty()
        os.write(keyboard, typed)
        command = [*COMMAND, "release", incident, "--bootstrap", embedded.bootstrap]
        result = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
        os.close(keyboard), os.close(terminal)
        assert f"Release {len(expected):,} rows of 1 partition to" in result.stdout
        return result.returncode, result.stderr

    assert answer(b"\n") == (1, "driftsieve: nothing was released\n")
    assert not released(agent)
    assert answer(b"y\n") == (0, "")
    found = [row for message in released(agent) for row in arrow_rows(message.value())]
    assert found == [rows[position] for position in expected]


def test_a_run_that_is_interrupted_or_held_up_writes_no_row_twice(
    embedded, topic, monkeypatch, slow_machine
):
    agent, expected = Agent(embedded, topic), held_positions()
    agent.feed(attacked_records())
    (incident,) = agent.incident_ids()
    send, sent, successors = Sender.send, Counter(), []

    def send_and_stumble(sender, *arguments):
        send(sender, *arguments)
        sent[sender] += 1
        if sent[sender] == 50 and len(sent) == 1:
            raise KeyboardInterrupt
        if sent[sender] == 50 and len(sent) == 2:
            sender._producer.flush(60)
            monkeypatch.setattr(ledger, "_WRITING_SHARE", 0.5)
            successors.append(release(agent, incident, "successor"))

    monkeypatch.setattr(Sender, "send", send_and_stumble)
    with pytest.raises(KeyboardInterrupt):
        release(agent, incident, "impatient")
    (run,) = agent.status()["releases"]
    assert (run["state"], sum(run["rows"].values())) == ("stopped", 50)
    with pytest.raises(BrokerError, match="not delivered in time; run the release again"):
        release(agent, incident, "sleeper", lease=0.3)
    assert successors[0].total == len(expected) - 100
    assert [position_of(each) for each in released(agent)] == expected


def test_what_cannot_be_released_is_refused_in_a_line(real, topic):
    watcher, records = Agent(real, topic, watch_only=True), attacked_records()
    watcher.feed(records)
    (incident,) = watcher.incident_ids()
    with pytest.raises(InputError, match="only watches, and has quarantined no rows"):
        watcher.command("release", incident, "--yes")
    assert "only watches" in watcher.command("report", topic, "-o", os.devnull)
    watcher.cluster.ensure({watcher.topics[r]: {} for r in (Role.CLEAN, Role.QUARANTINE)}, 1)
    verdict = incident.removeprefix("incident:")
    mistakes = {
        incident: "has no rows to release",
        "payments": "expected the id of an incident or a verdict",
        f"no-{verdict}": "no monitor 'no-",
        f"{topic}:0:7:drift": "holds no rows: only a poisoning verdict does",
        f"{topic}:0:7:poisoning:concept": "has given no verdict",
        f"{topic}:9:7:poisoning:concept": "has no partition 9",
    }
    for identifier, words in mistakes.items():
        with pytest.raises(InputError, match=words):
            watcher.command("release", identifier, "--yes")
    with pytest.raises(AssertionError, match="no terminal to ask at"):
        watcher.command("release", incident)

    headers = {"driftsieve-id": f"{topic}:0:3000", "driftsieve-event": verdict}
    held = watcher.topics[Role.QUARANTINE]
    produce(real, held, [b"poison"], headers=headers | {"x-driftsieve-drill": "1:0:0"})
    produce(real, held, [b"stray"])
    with pytest.raises(InputError, match="a drill injected all that it holds"):
        watcher.command("release", incident, "--yes")
    assert watcher.topics[Role.RELEASES] not in real.check().topics


def messages_of(values):
    return [
        SimpleNamespace(value=lambda v=value: v, offset=lambda n=n: n, topic=lambda: "releases")
        for n, value in enumerate(values)
    ]


def test_stored_notes_open_and_those_that_lost_a_race_do_not_count():
    lines = (STORED / "releases.jsonl").read_bytes().splitlines()
    history = History()
    history.read(messages_of([*lines, b"no JSON", b"\xff", None]))
    runs = [("ops@host-1", "stopped", 100), ("ops@host-2", "done", 974)]
    assert [(run.by, run.state, run.total) for run in history.releases] == runs
    assert history.through == {f"payments:{n}:3999:poisoning:instance": 5096 for n in (0, 1)}
    assert history.unfinished is None
    assert history.quarantine_offsets == dict.fromkeys(history.through, 536)
    # The third and the last expected the offset of the first, and would leave a run unfinished.
    (history := History()).read(messages_of(lines[:3]))
    assert (history.unfinished.by, history.unfinished.offset) == ("ops@host-1", 1)
    for line in lines:
        whole = msgspec.json.encode(msgspec.json.decode(line, type=Release))
        assert json.loads(whole).items() >= json.loads(line).items()
    with pytest.raises(InputError, match="has format 2; upgrade driftsieve"):
        history.read(messages_of([b'{"format": 2}']))


@pytest.mark.parametrize("seed", range(20))
def test_a_tally_takes_first_copies_however_agents_repeat_them(seed):
    rng = random.Random(seed)
    rows = [(rng.choice("ab"), position) for position in sorted(rng.sample(range(900), 200))]
    written, reached = [], 0
    while reached < len(rows):
        start = rng.randint(0, reached)
        stop = rng.randint(start, min(reached + 40, len(rows)))
        written, reached = written + rows[start:stop], max(reached, stop)
    tally, (message,) = Tally(), messages_of([b"{}"])
    assert [row for row in written if tally.add(*row, message)] == rows
    assert tally.rows == Counter(event for event, _ in rows)
