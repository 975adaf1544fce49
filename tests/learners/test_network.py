import numpy as np
import pytest
import torch

from driftsieve.learners.network import HIDDEN, Network
from driftsieve.learners.witness import Witness


def logits_of(first, second, points):
    return torch.relu(points @ first[1:] + first[0]) @ second[:, :HIDDEN].T + second[:, HIDDEN]


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    network = Network.random(inputs=7)
    network.second = rng.normal(0, 0.1, (5, HIDDEN + 1)).astype(np.float32)
    points = rng.normal(size=(40, 7)) * (rng.random((40, 7)) < 0.7)
    return network, points.astype(np.float32), rng.integers(5, size=40)


def test_predictions_and_margins_are_those_of_torch(problem):
    network, points, _ = problem
    top = logits_of(*map(torch.tensor, (network.first, network.second, points))).topk(2)
    predictions = network.predict(points)
    assert predictions.classes.tolist() == top.indices[:, 0].tolist()
    assert predictions.margins == pytest.approx(-top.values.diff()[:, 0].numpy(), abs=1e-5)


def test_learning_is_gradient_descent_by_torchs_autograd(problem):
    network, points, labels = problem
    weights = [torch.tensor(part, requires_grad=True) for part in (network.first, network.second)]
    for point, label in zip(torch.tensor(points), torch.tensor(labels), strict=True):
        loss = torch.nn.functional.cross_entropy(logits_of(*weights, point), label)
        step = 0.05 / (0.5 + point.square().sum() / 32)
        gradients = torch.autograd.grad(loss, weights)
        weights = [part - step * slope for part, slope in zip(weights, gradients, strict=True)]
    network.learn(points, labels, rate=0.05)
    assert network.first == pytest.approx(weights[0].detach().numpy(), abs=1e-4)
    assert network.second == pytest.approx(weights[1].detach().numpy(), abs=1e-4)


def test_a_new_input_changes_no_prediction_until_it_is_learned(problem):
    network, points, labels = problem
    before = network.predict(points)
    wider = np.column_stack([points, np.ones(40, np.float32)])
    network.learn(wider, labels, rate=0)
    assert network.inputs == 8
    assert (network.predict(wider).margins == before.margins).all()
    assert (network.predict(points).margins == before.margins).all()


def test_the_witness_follows_labels_that_come_in_runs():
    rng = np.random.default_rng(0)
    labels = np.repeat(rng.integers(3, size=100), 40)
    noise, witness = rng.normal(size=(4000, 2)).astype(np.float32), Witness.untrained(2)
    assert witness.hear(noise, labels, np.ones(2, bool)).wrong[2000:].mean() < 0.04
