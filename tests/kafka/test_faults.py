"""The short form of benchmarks/faults.py."""

import shutil

import pytest
from support.faults import Plan, run_ordeal

FAULTS = ["pause_agent", "kill_worker", "kill_leader", "kill_agent", "scale_in"]


@pytest.mark.skipif(
    not (shutil.which("java") and shutil.which("mvn")),
    reason="a cluster of three needs Java with Maven",
)
def test_overlapping_faults_in_a_cluster_of_three_change_nothing(tmp_path):
    plan = Plan(FAULTS, 60_000, partitions=2, steps_a_fault=3, seconds_a_step=0.3, seed=1)
    tally = run_ordeal(plan, tmp_path)
    for name in ("verdicts", "quarantine", "aborted records", "answers of workers"):
        assert tally[name] > 0, name
    assert tally["parts of the last large checkpoint"] > 1
    assert tally["records of its state that compaction removed"] > 0
