import numpy as np
import pytest
from support.commands import succeed
from support.streams import real_file

from driftsieve.evaluation.conditions import CONDITIONS
from driftsieve.evaluation.real_streams import INJECTED
from driftsieve.evaluation.scenario import Scenario, TrueAttack
from driftsieve.evaluation.scoring import Call, score_calls
from driftsieve.evaluation.suite import HARD_STREAMS, Trial, run_trial, scenario_of
from driftsieve.streams.batch import Batch


def test_calls_are_scored_by_the_suites_rules():
    rows, nothing = Batch({}, 50_000), np.zeros(50_000, bool)
    attacks = [TrueAttack("instance", 1000, 6000, "3"), TrueAttack("concept", 30_000, 30_250)]
    scenario = Scenario(rows, rows, [10_000, 20_000], attacks, nothing, nothing)
    calls = [
        Call(2000, "poisoning", "instance", ("3",)),
        Call(7499, "poisoning", "instance", ("4",)),
        Call(7500, "poisoning", "instance"),
        Call(10_099, "warning"),
        Call(10_499, "drift"),
        Call(11_000, "drift"),
        Call(23_000, "drift"),
        Call(30_500, "poisoning", "instance"),
    ]
    score = score_calls(calls, scenario)
    expected = {
        "caught": 1,
        "false_drifts": 2,
        "named": 1,
        "false_poisonings": 2,
        "sources_named": 0,
    }
    assert {name: score.sums[name] for name in expected} == expected
    assert (score.warning_delays, score.verdict_delays) == ([100], [500])


@pytest.mark.parametrize("condition", CONDITIONS)
def test_the_truth_says_exactly_which_rows_were_altered(condition):
    scenario = scenario_of(Trial("", "tree", condition, seed=0), data=None)
    altered = np.zeros(len(scenario.records), bool)
    for name, honest in scenario.unattacked.columns.items():
        altered |= np.array(honest) != np.array(scenario.records.columns[name])
    assert (altered == scenario.touched).all()
    assert not (scenario.made_wrong & ~scenario.touched).any()
    assert set(scenario.records.columns) - set(scenario.unattacked.columns) <= {"source"}
    for attack in scenario.attacks:
        assert scenario.made_wrong[attack.start : attack.stop].mean() > 0.02


def test_the_rare_class_has_one_row_in_a_hundred():
    labels = scenario_of(Trial("", "1% class", "clean", 0), None).records.column("label")
    assert 0.006 < np.mean(labels) < 0.014


@pytest.mark.parametrize("stream", HARD_STREAMS)
def test_attacks_are_named_on_the_hard_streams(stream):
    sums = run_trial(Trial("hard", stream, "flips", seed=200), None)["driftsieve"].sums
    assert (sums["named"], sums["false_poisonings"]) == (5, 0)


@pytest.mark.parametrize("condition", INJECTED)
def test_attacks_on_electricity_are_named(condition):
    data = real_file("elecNorm.arff").parent
    scores = [
        run_trial(Trial("real", "electricity", condition, seed), data) for seed in range(200, 205)
    ]
    assert sum(score["driftsieve"].sums["named"] for score in scores) >= 4


def test_one_command_sets_driftsieve_beside_river_and_the_clock():
    output = succeed("evaluate", "suite", "--stream", "hyperplane", "--seeds", 1)
    rows = {line.split(" | ")[0][2:]: line.split(" | ")[1:] for line in output.splitlines() if line}
    assert rows["driftsieve"][0] == rows["Every 3,000 rows"][0] == "100.0% of 24"
    assert rows["driftsieve"][2:4] == ["100.0% of 20", "0.00"]
    for name in ("River DDM", "River ADWIN", "River HDDM-A", "Every 3,000 rows"):
        assert rows[name][2] == "0.0% of 20"
        assert float(rows[name][3]) > 10
