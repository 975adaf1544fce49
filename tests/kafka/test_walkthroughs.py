"""The README, the quick start and "Your own topic", followed as they are written."""

import csv
import json

import pytest
from support.commands import wait_for
from support.manual import Terminal, code_blocks, follow, shell_blocks
from support.streams import read_events
from support.topics import epsilon_on, events_on, produce, read, wait_until_committed

from driftsieve.topics.embedded import embedded_broker

QUICK_START = "docs/quick-start.md"
# test_demo.py runs the first.
_, MAKE_PAYMENTS, SCAN_PAYMENTS = shell_blocks(QUICK_START)


@pytest.fixture
def terminal(tmp_path):
    opened = []

    def terminal(command):
        opened.append(Terminal(tmp_path / f"terminal-{len(opened)}.log", command))
        return opened[-1]

    yield terminal
    for each in opened:
        each.kill()
        print(each.log)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def verdicts(events):
    return [(e["type"], e["sources"]) for e in events if e["type"] in ("drift", "poisoning")]


def poisoned(records):
    return sum(r["labeller"] == "team-3" and 12_000 <= int(r["payment"]) < 16_000 for r in records)


def assert_sieved(folder):
    events = read_events(folder / "payments-events.jsonl")
    assert verdicts(events) == [("drift", []), ("poisoning", ["team-3"])]
    assert "team-3" in (folder / "payments-report.html").read_text()
    clean, held = rows(folder / "clean.csv"), rows(folder / "held.csv")
    assert len(clean) + len(held) == 20_000
    assert poisoned(held) > 20 * poisoned(clean)


def test_the_quick_start_and_the_readme(tmp_path, terminal):
    """One test, so that the scans run while the agent joins its group."""
    (first := tmp_path / "first").mkdir()
    for folder in (first, tmp_path):
        follow(MAKE_PAYMENTS, folder)
    # The README's verifier serves every monitor of a cluster, so it cannot have the shared one.
    with embedded_broker() as broker:
        _make, scan, services = shell_blocks("README.md", broker)
        produce(broker, "payments", rows(tmp_path / "payments.csv")[:8000])
        agent, verifier = services.splitlines()
        running = [terminal(agent)]

        said = " ".join(follow(SCAN_PAYMENTS, first).split())
        (shown,) = code_blocks(QUICK_START, "text")
        for part in shown.split("..."):
            assert " ".join(part.split()) in said
        assert_sieved(first)
        running.append(terminal(verifier))
        follow(scan, tmp_path)
        assert_sieved(tmp_path)

        running[0].wait_until_it_says("watching")
        for role in ("incidents", "clean"):
            wait_for(lambda role=role: read(broker, f"driftsieve.payments.{role}"), role)
        wait_for(lambda: verdicts(events_on(broker, "payments")) == [("drift", [])], "the drift")
        wait_for(lambda: epsilon_on(broker, "payments"), "the verifier")
        for each in running:
            each.stop()


def test_your_own_topic(real, topic, tmp_path, terminal):
    follow(shell_blocks(QUICK_START, payments=topic)[1], tmp_path)
    fill, describe, watch, look, train = shell_blocks("docs/own-topic.md", real, payments=topic)
    follow(fill + describe, tmp_path)
    agent = terminal(watch)
    agent.wait_until_it_says("watching")
    agent.wait_until_it_says("poisoning")
    trainer = terminal(train)
    wait_until_committed(real, f"driftsieve.{topic}", topic)
    assert "caught up" in follow(look, tmp_path)
    report = (tmp_path / f"{topic}-report.html").read_text()
    assert "Found 1 drift and 1 poisoning attack." in report
    assert "team-3" in report
    clean = [json.loads(message.value()) for message in read(real, f"driftsieve.{topic}.clean")]
    assert len(clean) > 16_000
    assert poisoned(clean) < 25
    trainer.wait_until_it_says(f"Learned from {len(clean) // 1000},000 records")
    agent.stop()
