"""`driftsieve epsilon`, mostly called in this process to spare the import of torch."""

import csv
import io

import numpy as np
import pytest
from networks.graphs import EXPORTS, model, node, save
from support.commands import run

from driftsieve.cli import epsilon
from driftsieve.errors import InputError
from driftsieve.verifier import epsilon_star

RANGES = "feature,low,high\na,0,100\nb,0,100\n"


@pytest.fixture
def measure(tmp_path, monkeypatch):
    """Runs the command on a network that says `=yes` where `a` is above `b`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(epsilon._BATCH_ROWS, "cpu", 2)
    labels = node("ZipMap", classlabels_strings=["=yes", "no"], domain="ai.onnx.ml")
    save(tmp_path, model(node("MatMul", np.eye(2)), labels, shape=("rows", 2)))
    (tmp_path / "ranges.csv").write_text(RANGES)

    def measure(points, options=""):
        (tmp_path / "points.csv").write_text(points)
        arguments = f"network.onnx points.csv --device cpu -o out.csv {options}".split()
        epsilon.command.main(arguments, standalone_mode=False)
        return list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())))

    return measure


def test_standard_output_holds_the_table_and_nothing_else(tmp_path):
    network = EXPORTS / "sklearn-mlp-two.onnx"
    with np.load(EXPORTS / "classes.npz") as stored:
        x, classes = stored["x"], stored[network.stem]
    np.savetxt(tmp_path / "p.csv", x[:, ::-1], "%.2f", ",", header="z,amount,age", comments="")
    (tmp_path / "r.csv").write_text("feature,low,high\nage,0,90\namount,-100,600\nz,-5,5\n")
    done = run("epsilon", network, "p.csv", "--ranges", "r.csv", cwd=tmp_path)
    expected = epsilon_star(network, x, ranges=tmp_path / "r.csv", witnesses=True)
    table = np.genfromtxt(io.StringIO(done.stdout), None, delimiter=",", names=True)
    np.testing.assert_array_equal(table["predicted"], classes)
    for figure in ("epsilon", "lower", "upper", "exact"):
        np.testing.assert_allclose(table[figure], getattr(expected, figure))
    np.testing.assert_allclose(table["witness_age"], expected.witness[:, 0])
    assert done.stderr.startswith("300 points, ") and done.stderr.count("\n") == 1


def test_rows_keep_their_order_their_names_and_their_units(measure, capsys):
    points = "id,B,label,a\n007,40,x,60\n-1,100,y,0\n@home,130,z,100\n"
    rows = measure(points, "--ranges ranges.csv --keep id")
    assert [list(row.values())[:7] for row in rows] == [
        ["1", "007", "'=yes", "0.099", "0.099", "0.101", "true"],
        ["2", "-1", "no", "0.399", "0.399", "inf", "true"],
        ["3", "'@home", "no", "0.299", "0.299", "0.301", "true"],
    ]
    assert 49.8 < float(rows[0]["witness_a"]) <= float(rows[0]["witness_b"]) < 50.2
    assert rows[1]["witness_a"] == rows[1]["witness_b"] == ""
    summary = "3 points, 3 exact, mean epsilon* 0.2657, 1 outside the ranges.\n"
    assert capsys.readouterr().err == summary


@pytest.mark.parametrize(
    ("points", "options"),
    [
        ("p,label,q\n0.6,1,0.4\n", "--ignore label --budget 0"),
        ("p,q\n60.6,60.4\n", "--no-clip"),
        ("60,40\n", "--no-header --ranges ranges.csv"),
    ],
)
def test_without_names_the_columns_go_in_order(measure, points, options):
    (row,) = measure(points, options)
    assert (row["predicted"], row["epsilon"]) == ("'=yes", "0.099")


@pytest.mark.parametrize(
    ("message", "points", "options"),
    [
        ("takes 2 inputs, but 3 columns .*--ignore", "a,b,label\n0,0,1\n", ""),
        ("no column 'b'; did you mean 'b2'", "a,b2\n0,0\n", "--ranges ranges.csv"),
        ("row 3: 'b' is '', but the network needs a number", "a,b\n0,0\n0,0\n1,\n", ""),
        ("row 1: 'b' is 40, far outside .* --ranges", "a,b\n0,40\n", ""),
        ("already has a column", "a,b,exact\n0,0,1\n", "--keep exact"),
        ("POINTS and --output are the same file", "a,b\n0,0\n", "-o points.csv"),
        ("NETWORK and --output are the same file", "a,b\n0,0\n", "-o network.onnx"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_old_output(measure, message, points, options, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(InputError, match=message):
        measure(points, options)
    assert (tmp_path / "out.csv").read_text() == "old"
