import math
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import jobs

from driftsieve.errors import DriftsieveError, InputError
from driftsieve.evaluation.results_file import open_results
from driftsieve.evaluation.runner import run_jobs

STORED = Path(__file__).parents[1] / "stored" / "results-1" / "results.jsonl"


def opened(path, inputs=None, rows=10):
    return open_results(path, dict[str, float], {"rows": rows}, inputs)


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(STORED, tmp_path))


def test_outcomes_come_in_the_order_of_the_jobs_and_only_missing_ones_are_run(path):
    with opened(path) as results:
        outcomes = run_jobs(jobs.square, [0, 1, 2, 3], 2, results=results)
    # The stored outcome of 2 is no square, so it shows that the job was not run again.
    assert [outcome["square"] for outcome in outcomes] == [0, 1, -4, 9]
    with opened(path) as results:
        again = run_jobs(jobs.fail, [3, 0], 1, results=results)
    assert [outcome["square"] for outcome in again] == [9, 0]
    assert math.isnan(again[0]["undefined"])


@pytest.mark.parametrize(
    ("how", "message"), [("die", "worker process died"), ("refuse", "bad row")]
)
def test_a_failure_ends_the_run_and_its_workers(how, message):
    with pytest.raises(DriftsieveError, match=message):
        run_jobs(jobs.fail, ["wait", how, "wait"], 2)
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)]
)
def test_no_worker_outlives_an_interrupted_run(tmp_path, send, number):
    note = tmp_path / "pid"
    command = [sys.executable, jobs.__file__, note]
    run = subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE)
    while not note.exists():
        assert run.poll() is None
        time.sleep(0.05)
    send(run.pid, number)
    # The pipe ends only when every process that inherited it has gone.
    _, errors = run.communicate(timeout=60)
    assert run.returncode == (130 if number == signal.SIGINT else -number)
    assert b"Traceback" not in errors


def test_a_file_cut_at_any_byte_keeps_its_whole_lines(path):
    whole = path.read_bytes()
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        with opened(path) as results:
            assert (2 in results) == (length == len(whole))
            results.add(("a", 1), {"square": 1})
        with opened(path) as results:
            assert results["a", 1] == {"square": 1}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"rows":10', '"rows":20', "made with rows 20, not 10"),
        ('"format":1', '"format":2', "has format 2"),
        ("driftsieve results", "diary", "not a file of results"),
        ("{", "\0", "not a file of results"),
        ("-4.0", '"four"', "line 2"),
        ('"job"', "job", "line 2"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_and_kept(path, old, new, message):
    path.write_text(altered := path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message), opened(path):
        pass
    assert path.read_text() == altered


def test_an_input_is_known_by_its_content(tmp_path):
    path, data = tmp_path / "new" / "results.jsonl", tmp_path / "data.csv"
    data.write_text("1")
    with opened(path, {"data": data}) as results:
        results.add(1, {})
    data = data.rename(tmp_path / "moved.csv")
    with opened(path, {"data": data}) as results:
        assert 1 in results
    data.write_text("2")
    with pytest.raises(InputError, match="data differs"), opened(path, {"data": data}):
        pass


def test_two_runs_cannot_share_a_file(path):
    with opened(path), pytest.raises(InputError, match="in use"), opened(path):
        pass


def test_blank_lines_that_an_editor_left_are_passed_over(path):
    path.write_bytes(path.read_bytes() + b"\r\n \n")
    with opened(path) as results:
        assert results[2]["square"] == -4
