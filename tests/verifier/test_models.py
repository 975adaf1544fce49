"""Which modules and arguments are read, and which are refused."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from verifier.networks import assert_same, linear, random_layers, sequential

from driftsieve.errors import InputError
from driftsieve.networks.chain import chain_of
from driftsieve.verifier import epsilon_star, epsilon_star_of_layers
from driftsieve.verifier.extraction import read_module

LAYERS = random_layers(np.random.default_rng(0), [3, 3, 3, 3])
X = np.random.default_rng(1).random((20, 3))


class Custom(nn.Module):
    """Declares its layers in the opposite order to the usual `forward`."""

    def __init__(self, compute):
        super().__init__()
        self.c, self.b, self.a = (linear(*layer) for layer in LAYERS[::-1])
        self.register_buffer("mean", torch.tensor([0.5, -1.0, 2.0], dtype=torch.float64))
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


def norm(**options):
    layer = nn.BatchNorm1d(3, eps=0.1, dtype=torch.float64, **options)
    for tensor in (*layer.parameters(), *list(layer.buffers())[:2]):
        tensor.data.uniform_(
            0.5, 2, generator=torch.Generator().manual_seed(tensor.sum().int().item())
        )
    return layer


class AlwaysDropping(nn.Sequential):
    def train(self, mode=True):
        return self


def added_to_both_names(m, x):
    hidden = other_name = m.a(x)
    hidden += 1
    return m.b(other_name)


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
    "subclass": Doubled(3, 2).double(),
    "training mode": nn.Sequential(norm(), A, norm(affine=False), RELU, nn.Dropout(), norm(), B),
    "no change": nn.Sequential(nn.Flatten(), A, nn.Identity(), RELU),
    "scaler": Custom(lambda m, x: plain(m, 1 - (x - m.mean) / (m.mean.abs() + 1e-3) * m.a.bias)),
    "matmul": Custom(lambda m, x: -(x @ m.a.weight.T + m.a.bias).relu() @ m.b.weight.t()),
    "reshaped": Custom(
        lambda m, x: m.a(x.view(x.size(0), 1, -1).double()).reshape(x.shape[0], 3).flatten(1)
    ),
    "dropout": Custom(lambda m, x: functional.dropout(m.a(x), 0.5, m.training)),
}
SINGLE = linear(LAYERS[2][0][:1], np.zeros(1))
WITH_TAILS = {
    "softmax": nn.Sequential(A, RELU, B, nn.Softmax(1)),
    "log-softmax": Custom(lambda m, x: functional.log_softmax(m.a(x), dim=-1)),
    "log of softmax": Custom(lambda m, x: torch.softmax(m.a(x), 1).log()),
    "single logit": nn.Sequential(A, SINGLE),
    "sigmoid": nn.Sequential(A, SINGLE, Custom(lambda m, x: torch.sigmoid(x).squeeze(-1))),
}
REFUSED = {
    r"model\[1\] \(Tanh\).*auto_lirpa": nn.Sequential(A, nn.Tanh(), B),
    r"model\[1\]\[0\] \(LeakyReLU\)": nn.Sequential(A, nn.Sequential(nn.LeakyReLU())),
    r"model \(Conv1d\) is not a supported": nn.Conv1d(1, 1, 1),
    r"model.unused \(Tanh\)": Custom(lambda m, x: m.unused(m.a(x))),
    "gelu in the forward of model is not": Custom(lambda m, x: functional.gelu(m.a(x))),
    "sigmoid on 3 outputs": Custom(lambda m, x: m.a(x).sigmoid()),
    "add in the forward": Custom(lambda m, x: m.b(m.a(x).relu()) + m.c(x)),
    "these arguments": Custom(lambda m, x: torch.add(m.a(x), m.mean, alpha=2)),
    "only with a constant": Custom(lambda m, x: m.a(1 / x)),
    "must return one tensor": Custom(lambda m, x: (m.a(x), x)),
    "must be stored": Custom(lambda m, x: functional.linear(x, x)),
    "constant of truediv.* must be stored": Custom(lambda m, x: m.a(x / x.size(0))),
    "picks from a tensor": Custom(lambda m, x: m.a(x)[:, :2]),
    "float32 and float64": Custom(lambda m, x: m.a(x.to(torch.int64))),
    "does not work along": nn.Sequential(A, nn.Softmax(0)),
    "only at the end": nn.Sequential(A, nn.Softmax(1), B),
    "no running statistics": nn.Sequential(A, norm(track_running_stats=False)),
    "in eval mode too": Custom(lambda m, x: functional.dropout(m.a(x))),
    "stays in training mode": AlwaysDropping(A, nn.Dropout()),
    "relu_ in .* overwrites": Custom(lambda m, x: [x.view(-1, 3).relu_(), m.a(x)][1]),
    "is random": Custom(lambda m, x: m.a(x + torch.rand(3))),
    "hides a step": Custom(added_to_both_names),
    "torch.fx": Custom(lambda m, x: m.a(-x if isinstance(x, torch.Tensor) else x)),
    "cannot follow": Custom(lambda m, x: m.a(x) if x.sum() > 0 else m.b(x)),
    "hook": hooked(),
    "no Linear": nn.Sequential(nn.ReLU()),
    "takes 4 inputs": nn.Sequential(A, nn.Linear(4, 2)),
    r"weight of model\[0\] \(Linear\) must be finite": sequential(
        [(np.full((2, 3), np.nan), np.zeros(2))]
    ),
    "torch module": LAYERS,
}


@torch.no_grad()
def predict(model, x):
    return copy.deepcopy(model).eval()(torch.tensor(x)).numpy()


@pytest.mark.parametrize("model", ACCEPTED.values(), ids=ACCEPTED)
def test_the_layers_compute_what_the_module_does(model):
    chain = chain_of(read_module(model, 3))
    np.testing.assert_allclose(chain.logits(4 * X - 2), predict(model, 4 * X - 2))


@pytest.mark.parametrize("model", WITH_TAILS.values(), ids=WITH_TAILS)
def test_a_tail_changes_no_class(model):
    scores = predict(model, 4 * X - 2)
    if scores.ndim == 1 or scores.shape[1] == 1:
        expected = scores.ravel() > (0.5 if scores.ndim == 1 else 0)
    else:
        expected = scores.argmax(1)
    assert len(set(expected)) > 1
    np.testing.assert_array_equal(chain_of(read_module(model, 3)).predict(4 * X - 2), expected)


@pytest.mark.parametrize(("message", "model"), REFUSED.items(), ids=list(REFUSED))
def test_anything_else_is_refused_by_name(message, model):
    with pytest.raises(InputError, match=message):
        epsilon_star(model, X)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_the_module_and_the_points_are_left_alone(dtype):
    model = Custom(lambda m, x: m.norm(plain(m, x)))
    model.norm = norm()
    model, x = model.to(dtype), torch.tensor(X, dtype=dtype, requires_grad=True)
    model.kept = model.a(x)
    before = {name: value.clone() for name, value in model.state_dict().items()}
    epsilon_star(model, x)
    for name, value in model.state_dict().items():
        assert value.dtype == before[name].dtype and torch.equal(value, before[name])
    assert model.norm.training and model.calls == [] and model.a.weight.requires_grad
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
        ("whole number", {"budget": -1}),
        ("no device cuda:99", {"device": "cuda:99"}),
    ],
)
def test_bad_arguments(message, change):
    with pytest.raises(InputError, match=message):
        epsilon_star_of_layers(**{"layers": LAYERS, "x": X, **change})


def test_it_imports_without_the_rest_of_the_dependencies():
    blocked = ["numba", "pyarrow", "faust", "confluent_kafka", "msgspec", "click", "onnx"]
    code = f"import sys; sys.modules.update(dict.fromkeys({blocked})); import torch\n"
    code += "from driftsieve.verifier import epsilon_star\n"
    code += "epsilon_star(torch.nn.Linear(1, 2), [[5]], ranges=[(0, 9)])"
    subprocess.run([sys.executable, "-c", code], check=True)
