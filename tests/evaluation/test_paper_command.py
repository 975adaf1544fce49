"""`driftsieve evaluate paper`, as a researcher runs it."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from driftsieve.cli.evaluate.paper import command
from driftsieve.errors import InputError
from driftsieve.evaluation.paper.plan import Plan
from driftsieve.evaluation.paper.sources import choose_sources
from driftsieve.evaluation.paper.streams import Source, load

STORED = Path(__file__).parents[1] / "stored" / "paper-1"


def run(*arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture
def own_file(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "<b>orders.csv"
    lines = [
        f"{row},{'yes' if x > 0.5 else 'no'},{x if row % 50 else ''},{'ab'[row % 2]}{row % 3}"
        for row, x in enumerate(rng.random(2400))
    ]
    path.write_text("\n".join(["id,fraud,amount,shop", "0,,0.5,a0", *lines]))
    return path


def test_all_four_experiments_on_a_file_with_rivers_detector(own_file, tmp_path):
    out = tmp_path / "out"
    arguments = ["--stream", own_file, "--label", "fraud", "--ignore", "id", "--out", out]
    arguments += ["--budget", 30, "--repeats", 5, "--tuning-trials", 3, "--jobs", 1]
    arguments += ["--detector", "river.drift.ADWIN(delta=0.01)", "--detector", "hddm-a"]
    assert "Of 22 claims" in run(*arguments)
    runs = table(out / "runs.csv")
    assert len(runs) == 11 * (13 + 3) + 11 * (9 + 3)
    assert {"river ADWIN", "hddm-a", "driftsieve", "RBM-DD RG"} < {row["method"] for row in runs}
    page = (out / "paper.html").read_text()
    assert "&lt;b&gt;orders" in page
    assert "<b>orders" not in page

    never = [row for row in runs if (row["method"], row["label_budget"]) == ("Never reset", "100")]
    flipped = next(row for row in never if (row["attack"], row["level"]) == ("instance", "25"))
    assert float(flipped["accuracy"]) > 0.9 > 0.78 > float(flipped["seen_accuracy"])


def test_stored_results_are_reported_again_with_other_weights(tmp_path):
    shutil.copy(STORED / "results.jsonl", tmp_path)
    arguments = ["instance", "--stream", "sea_g", "--rows", 4000, "--out", tmp_path]
    run(*arguments, "--weights", 0, 0, 0, 0, 1)
    assert (tmp_path / "results.jsonl").read_bytes() == (STORED / "results.jsonl").read_bytes()
    runs = [row for row in table(tmp_path / "runs.csv") if row["method"] == "RDDM"]
    accuracy = {row["level"]: float(row["accuracy"]) for row in runs}
    (row,) = (row for row in table(tmp_path / "instance-methods.csv") if row["Method"] == "RDDM")
    assert float(row["RLR"]) == pytest.approx(1 - accuracy["25"] / accuracy["0"])
    assert table(tmp_path / "instance-robustness.csv")[0]["RDDM"].endswith("(0.74)")
    # Its drifts are 1,000 rows apart, so one alarm would catch several.
    assert row["Drifts caught"] == row["False alarms a million rows"] == ""
    with pytest.raises(InputError, match="was made with seed 1000, not 5"):
        run(*arguments, "--seed", 5)


def test_a_file_has_numbers_categories_and_gaps(own_file):
    stream = load(Source("orders", own_file, "fraud", ("id",)), None, 0)
    assert (stream.points.shape, stream.classes, stream.categories) == ((2400, 2), 2, {1: 6})
    assert np.isnan(stream.points[:, 0]).sum() == 48
    assert not stream.remarks


def test_columns_that_look_misread_get_a_remark(tmp_path):
    lines = [f"{row} kg,{row or 'about 0'},{row % 2}" for row in range(2000)]
    (path := tmp_path / "units.csv").write_text("\n".join(["weight,label,class", *lines]))
    many, stray = load(Source("units", path), None, 0).remarks
    assert many.startswith("'weight' has more than 64 different texts")
    assert stray == "'label' holds numbers, and its texts (1) count as missing."


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--stream", "nowhere.csv"], "neither a file nor one of HYP_I"),
        (["--stream", "weather"], "needs --data"),
        (["--stream", "susy", "--data", "."], "pass --download"),
        (["--data", "."], "holds no known data set"),
        (["--stream", "<b>orders.csv", "--label", "Fraud"], "did you mean 'fraud'"),
        (["--stream", "<b>orders.csv", "--label", "id"], "from 2 to 1,000 classes"),
        (["--repeats", 3], "multiple of 5"),
        (["--budget", 100], "from 1 to 99"),
        (["--budget", 10, "--budget", 10], "must be different"),
        (["--rows", 0], "at least 2,000"),
        (["--weights", 0, 0, 0, 0, 0], "not all 0"),
        (["--detector", "DDDM"], "no detector 'DDDM'"),
        (["--detector", "river.drift.Nothing"], "cannot make river.drift.Nothing"),
        (["--detector", "river.naive_bayes.GaussianNB"], "is no detector"),
        (["--classifier", "river.drift.ADWIN"], "is no classifier"),
        (["--classifier", "river.linear_model.LogisticRegression"], "two classes apart"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(own_file, monkeypatch, arguments, complaint):
    monkeypatch.chdir(own_file.parent)
    with pytest.raises(InputError, match=complaint):
        run(*arguments)
    assert not Path("paper-results").exists()


def test_the_full_plan_has_the_papers_runs_and_poisoning_first():
    jobs = Plan(sources=choose_sources(["LED_S", "HYP_I"])).jobs()
    assert {(job.budget, job.is_ablation) for job in jobs[:22]} == {(100, False)}
    sparse = [job for job in jobs[22:] if job.stream == "LED_S" and not job.is_ablation]
    assert [job.attack for job in sparse].count("concept") == 60
