"""Which modules and arguments are read, and which are refused."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from verifier.networks import assert_same, linear, random_layers, sequential

from driftsieve.errors import InputError
from driftsieve.verifier import epsilon_star, epsilon_star_of_layers
from driftsieve.verifier.extraction import layers_of

LAYERS = random_layers(np.random.default_rng(0), [3, 3, 3, 3])
X = np.random.default_rng(1).random((20, 3))


class Custom(nn.Module):
    """Declares its layers in the opposite order to the usual `forward`."""

    def __init__(self, compute):
        super().__init__()
        self.c, self.b, self.a = (linear(*layer) for layer in LAYERS[::-1])
        self.unused, self.compute, self.calls = nn.Tanh(), compute, []

    def forward(self, x, softmax=False):
        self.calls.append(x)
        return self.compute(self, x).softmax(1) if softmax else self.compute(self, x)


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def plain(m, x):
    return m.c(functional.relu(m.b(m.a(x).relu())))


def hooked():
    model = sequential(LAYERS)
    model[0].register_forward_hook(lambda module, inputs, output: -output)
    return model


A, B, C = (linear(*layer) for layer in LAYERS)
RELU = nn.ReLU(inplace=True)
ACCEPTED = {
    "bare layer": A,
    "nested, one ReLU twice": nn.Sequential(nn.Sequential(A, RELU), nn.Sequential(B, RELU, C)),
    "no ReLU between": nn.Sequential(A, B, nn.ReLU(), C),
    "ReLU first, doubled and last": nn.Sequential(nn.ReLU(), A, RELU, RELU, B, RELU),
    "no bias": nn.Sequential(nn.Linear(3, 2, bias=False).double()),
    "custom": Custom(plain),
    "custom inside": nn.Sequential(Custom(plain), RELU, A),
    "shared weights": Custom(lambda m, x: m.a(torch.relu(m.a(x)))),
    "functional": Custom(lambda m, x: functional.linear(m.a(x).relu_(), m.b.weight, m.b.bias)),
}
REFUSED = {
    r"model\[1\] is a Tanh": nn.Sequential(A, nn.Tanh(), B),
    "LeakyReLU": nn.Sequential(A, nn.Sequential(nn.LeakyReLU())),
    "Conv1d": nn.Conv1d(1, 1, 1),
    "model.unused is a Tanh": Custom(lambda m, x: m.unused(m.a(x))),
    "sigmoid": Custom(lambda m, x: m.a(x).sigmoid()),
    "add": Custom(lambda m, x: m.b(m.a(x).relu()) + m.c(x)),
    "mul": Doubled(3, 2),
    "output does not take": Custom(lambda m, x: (m.a(x), x)),
    "b does not take": Custom(lambda m, x: [m.a(x), m.b(x)][1]),
    "computed weights": Custom(lambda m, x: functional.linear(x, x)),
    "cannot follow": Custom(lambda m, x: m.a(x) if x.sum() > 0 else m.b(x)),
    "hook": hooked(),
    "no Linear": nn.Sequential(nn.ReLU()),
    "takes 4 inputs": nn.Sequential(A, nn.Linear(4, 2)),
    r"weight of model\[0\] must be finite": sequential([(np.full((2, 3), np.nan), np.zeros(2))]),
    "torch module": LAYERS,
}


@pytest.mark.parametrize("model", ACCEPTED.values(), ids=ACCEPTED)
def test_the_layers_compute_what_the_module_does(model):
    *hidden, (last_weight, last_bias) = layers_of(model)
    values = x = 4 * X - 2
    for weight, bias in hidden:
        values = (values @ weight.T + bias).clip(min=0)
    with torch.no_grad():
        np.testing.assert_allclose(values @ last_weight.T + last_bias, model(torch.tensor(x)))


@pytest.mark.parametrize(("message", "model"), REFUSED.items(), ids=list(REFUSED))
def test_anything_else_is_refused_by_name(message, model):
    with pytest.raises(InputError, match=message):
        epsilon_star(model, X)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_the_module_and_the_points_are_left_alone(dtype):
    model, x = Custom(plain).to(dtype), torch.tensor(X, dtype=dtype, requires_grad=True)
    model.kept = model.a(x)
    before = {name: value.clone() for name, value in model.state_dict().items()}
    epsilon_star(model, x)
    for name, value in model.state_dict().items():
        assert value.dtype == dtype and torch.equal(value, before[name])
    assert model.training and model.calls == [] and model.a.weight.requires_grad
    assert torch.equal(x, torch.tensor(X, dtype=dtype))


def test_both_entry_points_agree_on_any_kind_of_array():
    expected = epsilon_star_of_layers(LAYERS, X)
    frozen = np.frombuffer(X.tobytes()).reshape(X.shape)
    for x in (X.tolist(), torch.tensor(X), np.asfortranarray(X), frozen):
        assert_same(epsilon_star(Custom(plain), x), expected)


def test_no_points():
    result = epsilon_star(sequential(LAYERS), np.empty((0, 3)))
    assert result.epsilon.shape == result.upper.shape == result.usable.shape == (0,)


@pytest.mark.parametrize(
    ("message", "change"),
    [
        (r"nan at \[1, 2\]", {"x": [[0, 0, 0], [0, 0, np.nan]]}),
        ("inf at", {"x": [[np.inf, 0, 0]]}),
        ("overflow", {"x": [[1e308, 1e308, 1e308]]}),
        (r"\(n, 3\), got \(3,\)", {"x": X[0]}),
        (r"\(n, 3\), got \(20, 2\)", {"x": X[:, :2]}),
        ("real numbers", {"x": [["a", "b", "c"]]}),
        ("real numbers", {"x": X + 1j}),
        ("no layers", {"layers": []}),
        ("pair", {"layers": [np.eye(3)]}),
        ("outputs by inputs", {"layers": [(np.ones(3), np.ones(3))]}),
        ("bias of layer 0 must have shape", {"layers": [(np.eye(3), np.ones(2))]}),
        ("bias of layer 0 must be finite", {"layers": [(np.eye(3), [0, np.nan, 0])]}),
        ("layer 1 takes 2 inputs", {"layers": [LAYERS[0], (np.eye(2), np.ones(2))]}),
        ("cpu or cuda", {"device": "abacus"}),
        ("cpu or cuda", {"device": "meta"}),
        ("no device cuda:99", {"device": "cuda:99"}),
    ],
)
def test_bad_arguments(message, change):
    with pytest.raises(InputError, match=message):
        epsilon_star_of_layers(**{"layers": LAYERS, "x": X, **change})


def test_it_imports_without_the_rest_of_the_dependencies():
    blocked = ["numba", "pyarrow", "faust", "confluent_kafka", "msgspec", "click"]
    code = f"import sys; sys.modules.update(dict.fromkeys({blocked})); import driftsieve.verifier"
    subprocess.run([sys.executable, "-c", code], check=True)
