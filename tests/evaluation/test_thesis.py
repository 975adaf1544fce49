import csv
import gzip
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from river.preprocessing import MinMaxScaler
from scipy.stats import mannwhitneyu

from driftsieve.cli.evaluate import command
from driftsieve.evaluation.results_file import open_results
from driftsieve.evaluation.thesis import methods, plan, published
from driftsieve.evaluation.thesis.experiments import run_job
from driftsieve.evaluation.thesis.networks import matthews
from driftsieve.evaluation.thesis.rerun_sections import rerun_sections
from driftsieve.evaluation.thesis.signals import measure
from driftsieve.evaluation.thesis.streams import STREAMS, Rows, Signals, scaled_so_far
from driftsieve.evaluation.thesis.study import study_of
from driftsieve.evaluation.thesis.training import OPTIMISERS, Cohort, random_start

STORED = Path(__file__).parents[1] / "stored" / "results-1" / "thesis-results.jsonl.gz"


def test_each_lane_trains_as_torch_does():
    rng, widths = np.random.default_rng(0), (5, 7, 4, 3)
    points, labels = rng.random((100, 5), np.float32), rng.integers(3, size=100)
    cohort = Cohort(widths, [random_start(widths, rng) for _ in range(3)], OPTIMISERS, [0.01] * 3)
    starts = [cohort.layers(lane) for lane in range(3)]
    order = np.stack([rng.permutation(100) for _ in range(3)], axis=1)
    for _ in range(2):
        cohort.run_epoch(points, labels, order, 16)
    for lane, name in enumerate(OPTIMISERS):
        layers = [[torch.tensor(a, requires_grad=True) for a in each] for each in starts[lane]]
        parameters = [parameter for layer in layers for parameter in layer]
        momentum = {"momentum": 0.9} if name == "SGD" else {}
        optimiser = getattr(torch.optim, name)(parameters, lr=0.01, **momentum)
        for start, stop in [*pairwise([*range(0, 100, 16), 100])] * 2:
            rows = order[start:stop, lane]
            signal = torch.tensor(points[rows])
            for layer in layers:
                logits = torch.nn.functional.linear(signal, *layer)
                signal = logits.relu()
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(logits, torch.tensor(labels[rows])).backward()
            optimiser.step()
        ours = [array for layer in cohort.layers(lane) for array in layer]
        for array, parameter in zip(ours, parameters, strict=True):
            np.testing.assert_allclose(array, parameter.detach(), atol=1e-5)


def test_matthews_is_the_correlation_of_two_classes():
    labels, flips = np.random.default_rng(0).random((2, 200)) < [[0.3], [0.2]]
    labels, predictions = labels.astype(int), (labels ^ flips).astype(int)
    assert matthews(labels, predictions) == pytest.approx(np.corrcoef(labels, predictions)[0, 1])
    assert matthews(labels, 0 * labels) == 0


def test_rows_are_scaled_as_river_scales_them():
    points, scaler = np.random.default_rng(0).random((50, 3)), MinMaxScaler()
    for row, ours in zip(points, scaled_so_far(points), strict=True):
        scaler.learn_one(features := dict(enumerate(row)))
        assert list(scaler.transform_one(features).values()) == pytest.approx(ours)


@pytest.mark.parametrize("name", ["SEA 8 to 9", "RBF, 5 classes"])
def test_noise_changes_its_share_of_labels_and_nothing_else(name):
    clean, noisy = (STREAMS[name].rows(0, noise=noise) for noise in (0, 0.25))
    assert (clean.points == noisy.points).all()
    assert np.mean(clean.labels != noisy.labels) == pytest.approx(0.25, abs=0.02)
    assert set(noisy.labels) == set(clean.labels)


@pytest.mark.parametrize("name", ["SEA 8 to 9", "Hyperplane"])
def test_kswin_on_features_gives_the_figures_of_the_thesis(name):
    """No network is involved, so this checks the rows and the protocol against the source."""
    rows = [STREAMS[name].rows(seed) for seed in published.SEEDS]
    kswin = methods.THESIS_PAIRS["KSWIN, features"]
    scores = [methods.score(kswin(Signals(each.points, None, None, 0))) for each in rows]
    delays = [delay for delay, _ in scores if delay is not None]
    false_alarms = [count for _, count in scores]
    ours = [np.ceil(f(each)) for each in (delays, false_alarms) for f in (np.mean, np.std)]
    assert (*ours, 5 - len(delays)) == published.FIGURES[name]["KSWIN, features"]


def test_the_rank_test_is_one_test_a_row():
    rng = np.random.default_rng(0)
    values = (rng.random(400) < np.repeat([0.1, 0.1, 0.4, 0], 100)) * rng.integers(1, 4, 400)
    tests = {i: mannwhitneyu(values[:100], values[i - 99 : i + 1]) for i in range(199, 400)}
    expected = [index for index, test in tests.items() if test.pvalue < 0.005]
    assert 0 < len(expected) < 200
    assert methods.repeated_rank_test(values).tolist() == expected


def test_an_alarm_on_the_row_of_the_drift_is_a_catch():
    assert methods.score(np.array([1950, 4999, 5000, 5100])) == (0, 2)
    assert methods.score(np.array([4999])) == (None, 1)


def test_only_errors_get_an_epsilon_and_their_ball_is_not_clipped():
    diagonal = [(np.eye(2, dtype=np.float32), np.zeros(2, np.float32))]
    points = np.array([[0.0, 0.1004], [0.2, 0.8], [0.5, 0.5002]])
    assert measure(diagonal, Rows(points, np.array([0, 1, 0]))).epsilon.tolist() == [0.049, 0, 0]
    # Inside the box the first feature could not fall, and the value would be 0.099.
    total = [(np.array([[0, 0], [1, 1]], np.float32), np.array([0.1, 0], np.float32))]
    assert measure(total, Rows(np.array([[0, 0.2]]), np.array([0]))).epsilon.tolist() == [0.049]


def test_a_monitors_sample_is_the_first_ten_errors_of_each_hundred_rows():
    signals = Signals(None, np.arange(2100) % 4 == 0, np.ones(2100), 0)
    seen = methods.on_sampled_errors(lambda values: np.arange(len(values)), signals)
    assert seen.tolist() == [*range(1900, 1940, 4), *range(2000, 2040, 4)]


def test_the_threshold_detects_as_in_the_thesis_and_noise_breaks_it():
    job = plan.Job("tables", "SEA 7 to 9.5", 101)
    rerun = run_job(job, quick=True)
    # Appendix E: the first error after the drift is on row 5,005.
    assert rerun.starts[0].scores["DDM, error"].delay >= 5
    assert rerun.starts[0].scores["Threshold, epsilon*"] in [(delay, 0) for delay in range(5, 12)]
    table = next(rerun_sections({job: rerun})).parts[-1]
    assert (table.rows[-1][0], table.rows[-1][2]) == ("Threshold, epsilon*", "2 ± 3")
    noisy = run_job(plan.Job("noise", "SEA 7 to 9.5", 200, 0.1), quick=True)
    assert noisy.steady_alarms["Threshold, epsilon*"] > 1000
    assert noisy.steady_alarms["Crowding, epsilon*"] <= 1
    assert noisy.scores["Crowding, errors' epsilon* alone"].delay < 1000


def test_stored_results_make_the_whole_study(tmp_path):
    (path := tmp_path / "results.jsonl").write_bytes(gzip.decompress(STORED.read_bytes()))
    experiments = ("tables", "search", "distributions", "noise", "classes")
    with open_results(path, plan.Outcome, {"release": "0.1.0", "preset": "quick"}) as results:
        outcomes = {job: results[job] for job in plan.jobs(experiments, [1000], quick=True)}
    assert study_of(outcomes, quick=True).write(tmp_path).read_text().count("<img") == 4
    rows = {row[0]: row for row in csv.reader((tmp_path / "noise-25.csv").open())}
    assert rows["Every 1,000 rows"][1::3] == ["1.0", "100.0"]


def test_the_command_writes_a_study_resumes_it_and_keeps_presets_apart(tmp_path):
    arguments = ["thesis", "classes", "--out", tmp_path]
    first, again = (CliRunner().invoke(command, [*arguments, "--quick"]) for _ in range(2))
    assert "| SEA, 4 classes | 25% |" in first.stdout
    assert again.stdout == first.stdout == (tmp_path / "thesis.md").read_text()
    assert "3 of 3 kept" in again.stderr
    assert 'preset "quick", not "full"' in str(CliRunner().invoke(command, arguments).exception)
