"""Agents and a worker on Apache Kafka, as a real Prometheus and the dashboard see them."""

import json
import math
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from support.commands import get, wait_for
from support.prometheus import DEPLOY, documented_metrics, program, prometheus, promtool
from support.streams import attacked
from support.topics import produce, wait_until_committed

from driftsieve.streams.attacks import Attack
from driftsieve.topics.creation import Cluster

ROWS, FIRST_ROWS = 40_000, 9000
ALERT_STATE = ("open_attacks", "open_paged_incidents", "last_page_timestamp_seconds")


def is_ready(service):
    return get(service.address, "/readyz") == (200, "ok\n")


def listeners(service):
    """The addresses of its listening sockets, as Linux writes them."""
    process, sockets = Path(f"/proc/{service.process.pid}"), set()
    for descriptor in (process / "fd").iterdir():
        with suppress(OSError):
            sockets.add(descriptor.readlink().name)
    tables = (path.read_text() for path in (process / "net").glob("tcp*"))
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


def dashboard_queries(monitor):
    """As Grafana would send them, with this monitor chosen."""
    dashboard = json.loads((DEPLOY / "grafana" / "driftsieve.json").read_text())
    queries = [each["expr"] for panel in dashboard["panels"] for each in panel.get("targets", ())]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            queries.append(f'{series}{{{label}="$monitor"}}')
    return [each.replace("$monitor", monitor).replace("$__rate_interval", "1m") for each in queries]


def test_a_running_system_fires_its_alerts_and_fills_the_dashboard(real, topic, start, tmp_path):
    program("prometheus")
    shared = "--bootstrap", real.bootstrap, "--topic", topic, "--metrics-port", 0
    shared += "--wait-at-start", "--log-format", "json"
    watching = "agent", *shared, "--label", "label", "--checkpoint-seconds", 0.5
    agents = [start(*watching) for _ in "ab"]
    worker = start("verifier", *shared, "--group", topic)
    flips = Attack("flip", 7000, ROWS - 7000, 0.2)
    records = attacked("hyperplane", ROWS, drifts=[4000], attacks=[flips])[0].to_records()

    # With no topic yet, the agents wait. The worker has all that it needs.
    wait_for(lambda: is_ready(worker), "the worker")
    assert [get(agents[0].address, path)[0] for path in ("/livez", "/readyz")] == [200, 503]
    Cluster(real).ensure({topic: {}}, partitions=1)
    wait_for(lambda: all(map(is_ready, agents)), "both agents, though one has no partition")
    produce(real, topic, [b"private", *records[:FIRST_ROWS]])
    wait_until_committed(real, f"driftsieve.{topic}", topic)

    def owners():
        return [each for each in agents if each.metric("driftsieve_open_paged_incidents")]

    (owner,) = wait_for(owners, "the incident")
    (idle,) = set(agents) - {owner}
    assert 'partition="' not in get(idle.address, "/metrics")[1]

    # Both verdicts came before the first scrape.
    targets = {"agent": [each.address for each in agents], "verifier": [worker.address]}
    with prometheus(tmp_path, **targets) as server:
        for name, severity in (("Poisoning", "critical"), ("Drift", "warning")):
            server.wait_for_alert(f"Driftsieve{name}", monitor=topic, severity=severity)

        empty, starts = set(dashboard_queries(topic)), count(FIRST_ROWS, 100)

        def all_have_data():
            first = next(starts)
            produce(real, topic, records[first : first + 100])
            for query in list(empty):
                if any(math.isfinite(value) for _, value in server.query(query)):
                    empty.remove(query)
            assert not empty or first < ROWS, empty
            return not empty

        wait_for(all_have_data, "data in every panel")
        assert {each["alertname"] for each in server.firing()} == {
            "DriftsievePoisoning",
            "DriftsieveDrift",
        }
        rules = [rule for group in server.ask("rules")["groups"] for rule in group["rules"]]
        assert {rule["health"] for rule in rules} == {"ok"}

    served = set()
    for service in (owner, worker):
        page = get(service.address, "/metrics")[1]
        assert promtool("check", "metrics", text=page) == ""
        for family in text_string_to_metric_families(page):
            served.add(family.name + "_total" * (family.type == "counter"))
        port = int(service.address.partition(":")[2])
        assert not Path("/proc/net").exists() or listeners(service) == [f"0100007F:{port:04X}"]
    ours = {name for name in served if re.fullmatch(r"driftsieve_\w+(?<!_created)", name)}
    assert ours == {name for name in documented_metrics() if "_join_" not in name}

    # The open attack moves with its partition.
    offsets = next(starts) + 1
    wait_for(lambda: owner.metric("driftsieve_consumed_offset") == offsets, "the last records")
    before = [owner.metric(f"driftsieve_{name}") for name in ALERT_STATE]
    owner.stop()
    wait_for(lambda: idle.metric("driftsieve_lag_offsets") == 0, "the move")
    assert [idle.metric(f"driftsieve_{name}") for name in ALERT_STATE] == before
    assert all(before)

    lines = [json.loads(line) for each in (*agents, worker) for line in each.log.splitlines()]
    verdict = next(line for line in lines if "event" in line and line["type"] == "poisoning")
    assert (verdict["monitor"], verdict["partition"]) == (topic, 0)
    assert "private" not in json.dumps(lines)
