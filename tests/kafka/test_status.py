"""`status` and `report`, against a Monitor that saw the same records with no broker."""

import json
import re
import signal
import subprocess
import time
from contextlib import closing
from html import unescape
from itertools import count
from types import SimpleNamespace

import msgspec
import pytest
from confluent_kafka.admin import AdminClient
from msgspec.structs import replace
from support.agents import Agent, attacked_batch, attacked_records
from support.commands import COMMAND, wait_for
from support.streams import Told
from support.topics import events_on, produce, read

from driftsieve import Monitor
from driftsieve.agents.settings import AgentSettings
from driftsieve.errors import InputError
from driftsieve.monitor.events import Origin
from driftsieve.monitor.output import Reading
from driftsieve.operating import following, incidents, status
from driftsieve.operating.deployment import Deployment
from driftsieve.operating.ids import Named
from driftsieve.operating.lives import Lives
from driftsieve.operating.overview import Gatherer
from driftsieve.reports.deployment import Overview, render_overview
from driftsieve.reports.moments import moment, now, parse_moment
from driftsieve.reports.report import Report
from driftsieve.topics.connection import BrokerError
from driftsieve.topics.creation import Cluster
from driftsieve.topics.embedded import embedded_broker
from driftsieve.topics.messages import EpsilonMessage, TimelineMessage
from driftsieve.topics.names import MonitorTopics, Role

HOSTILE = "<script>x</script>\x1b[2J\x9b\u202e[bold]"


def gathered(agent, **choice):
    with closing(Deployment(AgentSettings(kafka=agent.broker))) as deployment:
        return Gatherer(deployment, agent.topics, **choice).gather()


def pace(agent):
    found = agent.status()
    return [(each["state"], each["lag"]) for each in found["partitions"][:2]]


def next_moment():
    """Later than all that was written so far, and no later than all that follows."""
    since = now() + 1
    wait_for(lambda: now() > since, "the clock")
    return since


def test_lag_states_and_open_incidents(broker, topic, monkeypatch):
    agent, records, monitor = Agent(broker, topic, 2), attacked_records(), Monitor()
    agent.feed(records[:4800], timestamp=now() - 7_200_000)
    monitor.update(attacked_batch().to_records()[:4800])
    found = agent.status()
    is_real = agent.cluster.has_admin_calls
    assert (found["state"], found["agents"]) == (("stopped", 0) if is_real else ("caught up", None))
    assert (found["topic"], found["lag"]) == (topic, 0)
    assert found["waiting"] == 2 * (4800 - monitor.routed) > 0
    assert [(each["id"], each["partitions"]) for each in found["open_incidents"]] == [
        (*agent.incident_ids(), [0, 1])
    ]

    agent.produce(records[4800:4807], [0])
    agent.produce(records[4800:4803], [1], timestamp=now() - 3_600_000)
    assert pace(agent) == [("keeping up", 7), ("behind", 3)]
    with monkeypatch.context() as later:
        later.setattr(status, "now", lambda: now() + 120_000)
        assert pace(agent) == [("stalled", 7), ("stalled", 3)]
    text = agent.command("status", topic, "--partitions")
    assert re.search(rf"{topic} +behind +1 +4,800 +4,803 +3 ", text)

    # The attack ends on one partition, and a reset makes the other forget it.
    agent.feed(records[4807:], [0])
    assert len(agent.status()["open_incidents"]) == 1
    agent.reset()
    agent.feed(records[:3000], [1])
    assert agent.status()["open_incidents"] == []
    if is_real:
        groups = AdminClient(broker.config()).list_consumer_groups().result().valid
        assert "driftsieve.readers" not in {group.group_id for group in groups}


def test_which_monitors_are_shown_and_that_text_stays_text(tmp_path, monkeypatch):
    with embedded_broker() as broker:
        agent = Agent(broker, "pay.eu")
        Agent(broker, "other")
        agent.feed(attacked_records()[:4800])
        place = agent.topics[Role.INCIDENTS]
        incident = json.loads(read(broker, place)[0].value())
        hostile = incident | {"revision": 9, "summary": HOSTILE, "sources": [HOSTILE]}
        # An earlier revision that comes again does not count.
        produce(broker, place, [hostile, b"no JSON", incident | {"ongoing": False}])
        (config := tmp_path / "site.toml").write_text('[monitor]\ntopic = "new"\nlabel = "y"')
        before = set(broker.check().topics)

        text = agent.command("status")
        assert re.findall(r"^(\S+) +caught up", text, re.M) == ["other", "pay.eu"]
        assert text.count("<script>x</script> [2J  [bold]") == 2
        assert all(line.isprintable() for line in text.split("\n"))
        printed = agent.command("status", "--json")
        assert printed.isascii() and printed.strip().isprintable()
        assert json.loads(printed)["monitors"][1]["open_incidents"][0]["summary"] == HOSTILE
        assert re.search("new +not started", agent.command("status", "--config", config))
        with pytest.raises(InputError, match=r"no monitor 'pay' at \S+; there is other, pay.eu$"):
            agent.command("status", "pay")
        with pytest.raises(AssertionError, match=r"Name one of other, pay\.eu"):
            agent.command("report")
        with pytest.raises(InputError, match="--config and --output are the same file"):
            agent.command("report", "pay.eu", "--config", config, "-o", config)
        agent.command("report", "pay.eu", "-o", page := tmp_path / "page.html")
        assert "<script" not in page.read_text()
        assert unescape(page.read_text()).count("<script>x</script>") == 2
        assert set(broker.check().topics) == before

        monkeypatch.setattr(incidents, "MOST_REVISIONS", 1)
        assert "revisions of incidents were read" in agent.status()["notes"][0]


def test_following_gives_each_new_event_once(embedded, topic):
    agent, records = Agent(embedded, topic), attacked_records()
    agent.feed(records[:3000])
    old = {event["id"] for event in events_on(embedded, topic)}
    options = ("--bootstrap", embedded.bootstrap, "--follow", "--json", "--alarms")
    follower = subprocess.Popen(
        [*COMMAND, "status", topic, *options],
        stdout=subprocess.PIPE,
        # A shell's background job, as the tests may be, hands down that Ctrl-C is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        assert json.loads(follower.stdout.readline())["monitors"][0]["name"] == topic
        agent.feed(records[3000:4800], save=False)
        agent.restart()
        agent.feed(records[4800:])
        expected = {e["id"]: e for e in events_on(embedded, topic) if e["id"] not in old}
        followed = [json.loads(follower.stdout.readline()) for _ in expected]
        assert {event["id"]: event for event in followed} == expected
        assert {"alarm", "poisoning", "ended"} <= {event["type"] for event in followed}
        follower.send_signal(signal.SIGINT)
        assert (follower.wait(60), follower.stdout.read()) == (130, b"")
    finally:
        follower.kill()


def test_following_a_monitor_that_is_new_grows_and_is_made_again(real, topic, monkeypatch):
    monkeypatch.setattr(following, "_LOOK_SECONDS", 0.05)
    topics, cluster, warnings = MonitorTopics(topic), Cluster(real), []
    name, deadline = topics[Role.EVENTS], time.monotonic() + 120

    def write(partition, position):
        event = Origin(topic, partition).event("drift", position, onset=0, evidence={}, summary="")
        cluster.provide(cluster.plan(topics, partition + 1, [Role.EVENTS], []))
        produce(real, name, [msgspec.json.encode(event)], partition)
        return event.id

    def monitors():
        assert time.monotonic() < deadline, "the event never came"
        return [topics]

    with closing(Deployment(AgentSettings(kafka=real))) as deployment:
        follower = following.Follower(deployment, monitors, warnings.append)
        with closing(follower.events()) as events:
            for place in ((0, 900), (1, 900)):
                assert write(*place) == next(events)[0].id
            cluster.delete([name], [topics.group])
            wait_for(lambda: name not in real.check().topics, "the topic to go")
            faults = iter([BrokerError("no answer")] * 2)
            look_again = deployment.look_again

            def look_through_an_outage():
                for fault in faults:
                    raise fault
                look_again()

            monkeypatch.setattr(deployment, "look_again", look_through_an_outage)
            assert write(0, 100) == next(events)[0].id
    assert warnings[:2] == ["No events for now: no answer. Waiting for it.", "The broker is back."]


def test_the_report_through_repeats_periods_a_reset_and_retention(broker, topic, tmp_path):
    agent, records = Agent(broker, topic, 2, warm_up=2100), attacked_records()
    told = Told().add(Monitor(warm_up=2100).update(attacked_batch()))
    agent.feed(records[:4800])
    middle = next_moment()
    agent.feed(records[4800:], save=False)
    agent.restart()
    agent.feed()
    values = EpsilonMessage(version=1, positions=[4900, 4901], offsets=[0, 0], epsilon=[0.5, 0.25])
    produce(broker, agent.topics[Role.EPSILON], [values.encode()] * 2, 1)

    whole = gathered(agent, partition=1)
    held = int(told.quarantined.sum())
    assert [(e.records, e.report.quarantined) for e in whole.lives] == [(8000, held)] * 2
    assert whole.headline == "Found 1 poisoning incident."
    report = whole.detail.report
    assert (report.warm_up, report.timeline.start) == (2100, 0)
    assert report.timeline.epsilon.tolist() == [[4900, 0.5], [4901, 0.25]]
    alarms = {(name, at) for name, fired in report.timeline.alarms.items() for at in fired}
    assert alarms == {(event.detector, event.position) for event in told.of_type("alarm")}
    assert sum(map(len, report.timeline.alarms.values())) == len(alarms)
    ((verdict,), (end,)), (case,) = (
        map(told.of_type, ("poisoning", "ended")),
        report.cases("poisoning"),
    )
    assert case.extent(8000) == (verdict.onset, end.evidence["last_position"])

    early, late = gathered(agent, until=middle), gathered(agent, since=middle)
    assert early.headline == "Found 1 poisoning incident; 1 still open."
    assert (early.records, late.records) == (2 * 4800, 2 * 3200)
    assert early.detail.report.quarantined + late.detail.report.quarantined == held
    assert late.detail.report.cases("poisoning")[0].last_position == case.last_position
    assert gathered(agent, since=next_moment()).headline == "No records were judged in this period."

    # A reset is numbered by its second, and a real one takes longer than that.
    time.sleep(1.001 - time.time() % 1)
    agent.reset()
    agent.feed(records[:5500], [1])
    (first, second) = [life for life in gathered(agent).lives if life.partition == 1]
    assert (first.era, first.records, first.report.quarantined) == (0, 8000, held)
    restarted = 5500 + 8000 - len(told.holders)
    assert (second.era > 0, second.records, second.verdicts["poisoning"]) == (True, restarted, 1)

    if agent.cluster.has_admin_calls:
        agent.trim(Role.TIMELINE, 0, 2)
        agent.trim(Role.QUARANTINE, 0, 10)
        agent.trim(Role.EVENTS, 0, -1)
        trimmed = gathered(agent, partition=0)
        assert "oldest messages of events, quarantine, timeline" in trimmed.notes[0]
        assert trimmed.detail.report.quarantined == held - 10
        assert 0 < trimmed.detail.report.timeline.start == 8000 - trimmed.detail.records
    said = agent.command("report", topic, "--since=1h", "-o", page := tmp_path / "page.html")
    assert "Found 2 poisoning incidents" in said and "since its reset at" in page.read_text()
    with pytest.raises(InputError, match=r"has partitions 0 to \d, and no 7"):
        agent.command("report", topic, "--partition=7", "-o", page)


def timeline_message(offset, start, stop, error_rate):
    readings = [Reading(end, error_rate, 0.5, 0.0) for end in range(start + 99, stop, 100)]
    value = TimelineMessage(readings=readings).encode()
    written = 1, 1000 * (offset + 1)
    return SimpleNamespace(value=lambda: value, offset=lambda: offset, timestamp=lambda: written)


@pytest.mark.parametrize("first", [2000, 900_000], ids=["whole", "trimmed"])
def test_a_reset_that_no_id_shows_is_told_from_a_repeat(first):
    lives = Lives(0, lambda: Report("", 2000), 100)
    stretches = [(first, first + 5000, 0.1), (first, first + 6000, 0.1), (2000, 3000, 0.3)]
    offsets = count(first > 2000)
    lives.add_timeline([timeline_message(next(offsets), *each) for each in stretches])
    old, new = lives.by_era.values()
    assert (old.records, new.records) == (8000 if first == 2000 else 6000, 3000)
    assert set(old.report.timeline.signals()[1]) == {0.1}


def test_the_page_stays_small_and_counts_everything():
    overview, (verdict,) = (
        Overview("wide", None, now()),
        Told().add(Monitor().update(attacked_batch())).of_type("poisoning"),
    )
    for number in range(300):
        lives = Lives(number, lambda: Report("", 2000), 100)
        lives.add_timeline([timeline_message(0, 2000, 20_000, 0.1)])
        for at in range(5000 if number == 299 else 1):
            kind = "poisoning" if at == 0 else "drift"
            lives.add_event(replace(verdict, type=kind, position=4 * at, onset=4 * at))
        overview.lives += lives.by_era.values()
    busiest = overview.detail = overview.lives[-1]
    assert len(busiest.report.cases("poisoning")) == 1 < len(busiest.report.timeline.cases) <= 100
    page = render_overview(overview).decode()
    assert "the 256 most eventful of 300" in page and "6,000,000 records judged" in page
    assert ">4,999<" in page and len(page) < 1_000_000


def test_times_and_ids():
    assert now() - parse_moment("1.5h") == pytest.approx(5_400_000, abs=60_000)
    assert moment(parse_moment("2027-03-01")) == "2027-03-01 00:00:00 UTC"
    for text in ("yesterday", "-5m", "5", "", "2027-13-01"):
        with pytest.raises(InputError, match="expected an age"):
            parse_moment(text)
    plain, named = Named.of("incident:3:9:drift"), Named.of("incident:incident:3:9:drift")
    assert (plain.is_incident, named.is_incident) == (False, True)
    assert plain.topics.monitor == named.topics.monitor == "incident"
