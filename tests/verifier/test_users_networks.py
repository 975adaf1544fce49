"""`epsilon_star` with ONNX files, ranges and engines."""

import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from networks.graphs import model, node, save
from torch import nn
from verifier.networks import (
    assert_consistent,
    assert_same,
    linear,
    load_oracle,
    random_layers,
    sequential,
)

from driftsieve.errors import DriftsieveError, InputError
from driftsieve.networks.ranges import Ranges
from driftsieve.verifier import epsilon_star

needs_lirpa = pytest.mark.skipif(not find_spec("auto_LiRPA"), reason="auto_LiRPA is not installed")
ENGINES = ["driftsieve", pytest.param("auto_lirpa", marks=needs_lirpa)]
# Class 1 where the first feature is above the second.
DIAGONAL = linear(np.array([[1.0, -1.0]]), np.zeros(1))


@pytest.mark.parametrize("engine", ENGINES)
def test_the_oracle_in_other_units_from_an_onnx_file(engine, tmp_path, capsys):
    layers, oracle = load_oracle("hyperplane")
    low, span = np.linspace(-500, 2000, 10), np.geomspace(0.01, 1e4, 10)
    nodes = [node("Sub", low), node("Div", span)]
    for weight, bias in layers:
        nodes += [node("Gemm", weight.astype("f8"), bias.astype("f8"), transB=1), node("Relu")]
    path = save(tmp_path, model(*nodes[:-1], node("Softmax"), shape=("rows", 10)))
    x = low + span * oracle["x"]
    ranges = np.column_stack([low, low + span])
    result = epsilon_star(path, x, ranges=ranges, engine=engine, witnesses=True)
    assert_consistent(result, oracle["eps_lower"], oracle["eps_upper"])
    assert result.exact.mean() > 0.75 and capsys.readouterr().out == ""
    found = np.isfinite(result.upper)
    witness = result.witness[found]
    assert ((ranges[:, 0] <= witness) & (witness <= ranges[:, 1])).all()
    assert (np.abs((witness - x[found]) / span).max(1) <= result.upper[found] + 1e-9).all()
    classes = sequential(layers).double()(torch.tensor((witness - low) / span)).argmax(1)
    assert (classes.numpy() != oracle["predicted"][found]).all()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_constant_feature_stays_put_and_an_outsider_moves_only_inwards(engine):
    def measure(x, ranges, **options):
        return epsilon_star(DIAGONAL, x, ranges=ranges, engine=engine, witnesses=True, **options)

    result = measure([[60, 40], [99, 40]], [(0, 100), (40, 40)])
    assert result.epsilon.round(3).tolist() == [0.199, 0.399]
    assert 39.8 < result.witness[0, 0] <= 40 == result.witness[0, 1]
    assert np.isnan(result.witness[1]).all()
    assert measure(np.float32([[0.3, 0.1]]), [(0, 1), (0.1, 0.1)]).epsilon.round(3) == 0.199
    outside = [[140, 120]], [(0, 100), (0, 100)]
    assert measure(*outside).epsilon.round(3) == 0.199
    assert measure(*outside, clip=False).epsilon.round(3) == 0.099
    with pytest.raises(InputError, match=r"row 1 of x, 'b' is 41\.0, but its range is only 40"):
        measure([[60, 40], [60, 41]], {"a": (0, 100), "b": (40, 40)})


def test_a_data_frames_columns_go_by_the_names_of_the_ranges(tmp_path):
    (path := tmp_path / "ranges.csv").write_text("feature,low,high\na,0,100\nb,38,42\n")
    frame = pd.DataFrame({"b": [40], "note": ["text"], "a": [60]})
    expected = epsilon_star(DIAGONAL, [[60, 40]], ranges=[(0, 100), (38, 42)])
    assert_same(epsilon_star(DIAGONAL, frame, ranges=path), expected)
    unnamed = pd.DataFrame({"x1": [60], "x0": [40]})
    assert_same(epsilon_star(DIAGONAL, unnamed, ranges=[(0, 100), (38, 42)]), expected)
    with pytest.raises(InputError, match="no column 'b'"):
        epsilon_star(DIAGONAL, frame[["a", "note"]], ranges=path)
    with pytest.raises(InputError, match="more than one column 'a'"):
        epsilon_star(DIAGONAL, frame[["a", "a", "b"]], ranges=path)


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table, pa.record_batch, pl.DataFrame])
def test_a_table_with_names_is_read_by_position_only_if_the_ranges_have_none(table):
    pairs = [(0, 100), (38, 42)]
    named, expected = (
        dict(zip("ab", pairs, strict=True)),
        epsilon_star(DIAGONAL, [[60, 40]], ranges=pairs),
    )
    assert_same(
        epsilon_star(DIAGONAL, table({"B": [40], "note": ["text"], "A": [60]}), ranges=named),
        expected,
    )
    strangers = table({"p": [60], "q": [40]})
    assert_same(epsilon_star(DIAGONAL, strangers, ranges=pairs), expected)
    assert_same(epsilon_star(DIAGONAL, strangers, ranges=Ranges.of(pairs)), expected)
    assert_same(epsilon_star(DIAGONAL, pd.DataFrame([[60, 40]]), ranges=named), expected)
    with pytest.raises(InputError, match="no column 'a'"):
        epsilon_star(DIAGONAL, strangers, ranges=named)


@pytest.mark.filterwarnings("error")
def test_points_that_were_plainly_not_scaled_get_a_warning():
    with pytest.warns(UserWarning, match=r"60 at \[1, 0\].*pass ranges"):
        epsilon_star(DIAGONAL, [[0, 1], [60, 40]])
    epsilon_star(DIAGONAL, [[60, 40]], clip=False)
    epsilon_star(DIAGONAL, [[1.2, -0.1]])


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("takes 2 inputs, but there are ranges for 1", {"ranges": [(0, 1)]}),
        (r"one \(low, high\) pair a feature", {"ranges": (0, 1)}),
        ("'x1' must be two finite", {"ranges": [(0, 1), (0, np.nan)]}),
        ("driftsieve or auto_lirpa", {"engine": "marabou"}),
        *(("whole number", {"budget": budget}) for budget in (-1, 1.5, True, None, 10**12)),
    ],
)
def test_bad_arguments(message, options):
    with pytest.raises(InputError, match=message):
        epsilon_star(DIAGONAL, [[0.5, 0.4]], **options)


def test_a_missing_engine_points_to_its_install_page(monkeypatch):
    monkeypatch.setitem(sys.modules, "auto_LiRPA", None)
    with pytest.raises(DriftsieveError, match=r"github\.com/Verified-Intelligence/auto_LiRPA"):
        epsilon_star(DIAGONAL, [[0.5, 0.4]], engine="auto_lirpa")


@needs_lirpa
@pytest.mark.parametrize("name", ["sea", "rbf", "nonlinear_far"])
def test_auto_lirpa_brackets_the_oracle(name):
    layers, oracle = load_oracle(name)
    result = epsilon_star(sequential(layers), oracle["x"], engine="auto_lirpa", budget=0)
    assert_consistent(result, oracle["eps_lower"], oracle["eps_upper"])
    assert result.usable.all() and torch.get_default_dtype() == torch.float32


class Skipping(nn.Module):
    def __init__(self, activation, outputs):
        super().__init__()
        layers = random_layers(np.random.default_rng(3), [2, 4, 4])
        layers += random_layers(np.random.default_rng(4), [6, outputs])
        self.a, self.b, self.c = (linear(*layer) for layer in layers)
        self.activation = activation

    def forward(self, x):
        hidden = self.activation(self.a(4 * x - 1.5))
        return self.c(torch.cat([hidden - self.activation(self.b(hidden)), x], dim=1))


@needs_lirpa
@pytest.mark.parametrize(
    ("activation", "outputs"), [(nn.Tanh(), 3), (nn.Sigmoid(), 3), (nn.LeakyReLU(0.2), 1)]
)
def test_auto_lirpa_brackets_a_dense_search_of_the_plane(activation, outputs):
    network = Skipping(activation, outputs).requires_grad_(False)

    def classes(points):
        logits = network(torch.as_tensor(points))
        return (logits.argmax(1) if outputs > 1 else logits[:, 0] > 0).numpy()

    plane = torch.cartesian_prod(*[torch.linspace(0, 1, 401, dtype=torch.float64)] * 2).numpy()
    network.c.bias -= network(torch.tensor(plane)).mean(0)
    x, painted = np.random.default_rng(0).random((20, 2)), classes(plane)
    nearest = np.array(
        [
            np.abs(plane[painted != own] - p).max(1).min()
            for p, own in zip(x, classes(x), strict=True)
        ]
    )
    with torch.inference_mode():
        result = epsilon_star(network, x, engine="auto_lirpa", witnesses=True)
    assert (result.lower < nearest).all() and result.epsilon.mean() > nearest.clip(
        0, 0.4
    ).mean() / 2
    found = np.isfinite(result.upper)
    assert found.sum() > 10 and (classes(result.witness[found]) != classes(x[found])).all()
    assert (np.abs(result.witness - x).max(1)[found] <= result.upper[found] + 1e-12).all()
