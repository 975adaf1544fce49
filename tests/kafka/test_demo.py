import os
import signal
import subprocess

import pytest
from confluent_kafka.admin import AdminClient
from support.commands import COMMAND, succeed, wait_for
from support.manual import follow, shell_blocks
from support.streams import attacked, read_events, watch

from driftsieve import Monitor
from driftsieve.demo import script

STORY = [("drift", None), ("poisoning", "instance"), ("poisoning", "concept")]


def assert_tells_the_story(output, folder):
    events = read_events(folder / "demo-events.jsonl")
    verdicts = [(e["type"], e.get("attack")) for e in events if e["type"] in ("drift", "poisoning")]
    assert verdicts == STORY
    assert [e["position"] for e in events] == sorted(e["position"] for e in events)
    assert {"DDM", "EDDM", "ADWIN", "RRBMDD", "Threshold"} <= {e.get("detector") for e in events}
    for words in ("drift  ", "poisoning (instance)", "poisoning (concept)"):
        assert words in output
    assert "Found 1 drift and 2 poisoning attacks." in (folder / "demo-report.html").read_text()


def test_on_its_own_broker(tmp_path):
    assert_tells_the_story(follow(shell_blocks("docs/quick-start.md")[0], tmp_path), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"demo-events.jsonl", "demo-report.html"}


def test_on_a_real_broker_it_leaves_no_topic(real, tmp_path):
    output = succeed("demo", "--bootstrap", real.bootstrap, "--seed", 7, cwd=tmp_path)
    assert_tells_the_story(output, tmp_path)
    admin = AdminClient({"bootstrap.servers": real.bootstrap})
    wait_for(lambda: "demo" not in " ".join(admin.list_topics(timeout=20).topics), "deletion", 20)


@pytest.mark.parametrize("seed", [*range(20), 376])
def test_other_seeds_tell_the_same_story(seed):
    attacks = [script.FLIPS, script.BURST]
    stream = attacked(
        script.GENERATOR, script.ROWS, drifts=[script.DRIFT], attacks=attacks, seed=seed
    )
    assert watch(Monitor(), stream[0]).verdicts == STORY


@pytest.mark.parametrize("interrupt", [os.killpg, os.kill], ids=["terminal", "demo alone"])
def test_ctrl_c_leaves_no_process_and_no_file(interrupt, tmp_path):
    demo = subprocess.Popen(
        [*COMMAND, "demo"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    assert any("Replaying" in line for line in demo.stdout)
    interrupt(demo.pid, signal.SIGINT)
    assert "Traceback" not in demo.communicate(timeout=60)[0]
    assert demo.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)
    assert list(tmp_path.iterdir()) == []
