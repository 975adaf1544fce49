import json
import re
import subprocess
import sys
from datetime import datetime

import pytest
from support.commands import refusal

PROGRAM = """
import logging, sys, threading, warnings
from confluent_kafka import Producer
from driftsieve.logs import about, start_logs
from driftsieve.topics.connection import Connection

start_logs(*sys.argv[1:])
with about(monitor="m"), about(partition=3):
    logging.getLogger("driftsieve.agents").info('two\\nlines, "quoted"')
for name in ("faust.app", "aiokafka.conn"):
    logging.getLogger(name).debug("a record's bytes")
    logging.getLogger(name).warning("retrying")
    logging.getLogger(name).critical("broken")
Producer(Connection("unused").config({"bootstrap.servers": ""})).poll(0)
warnings.warn("take care")
(thread := threading.Thread(target=lambda: 1 / 0)).start()
thread.join()
raise KeyError("last")
"""


@pytest.mark.parametrize("level", ["info", "debug"])
def test_all_that_a_process_says_is_json(level):
    command = [sys.executable, "-c", PROGRAM, "json", level]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    first, *others, warning, background, last = map(json.loads, said.splitlines())
    assert datetime.fromisoformat(first.pop("time")).tzinfo
    assert first == {
        "level": "INFO",
        "logger": "driftsieve.agents",
        "message": 'two\nlines, "quoted"',
        "monitor": "m",
        "partition": 3,
    }
    clients = [line["message"] for line in others if line["logger"] != "driftsieve.librdkafka"]
    assert clients == 2 * (["retrying", "broken"] if level == "debug" else ["broken"])
    assert any("bootstrap.servers" in line["message"] for line in others) == (level == "debug")
    assert "take care" in warning["message"]
    assert "monitor" not in warning
    assert "ZeroDivisionError" in background["traceback"]
    assert (last["level"], last["traceback"][-16:]) == ("CRITICAL", "KeyError: 'last'")


def test_a_line_of_text_names_its_monitor():
    said = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True).stderr
    assert re.match(r"[-\d]+ [:,\d]+ INFO \[m\] two\n.*\n\S+ \S+ CRITICAL broken\n", said)


def test_even_a_mistake_in_the_settings_is_json(monkeypatch, tmp_path):
    line = json.loads(refusal("verifier", "--max-lag", "soon", "--log-format", "json"))
    assert (line["level"], "--max-lag" in line["message"]) == ("CRITICAL", True)
    monkeypatch.setenv("DRIFTSIEVE_LOGS__FORMAT", "json")
    line = json.loads(refusal("agent", "--config", "absent.toml", cwd=tmp_path))
    assert "absent.toml" in line["message"]
