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


def test_predictions_are_those_of_torch(problem):
    network, points, labels = problem
    expected = logits_of(*map(torch.tensor, (network.first, network.second, points))).argmax(1)
    assert network.predict(points).tolist() == expected.tolist()
    assert (network.assess(points, labels).wrong == (expected.numpy() != labels)).all()


@pytest.mark.parametrize("classes", [2, 7])
def test_flipped_labels_have_uniform_doubts_and_honest_errors_small_ones(classes):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(9000, classes)).astype(np.float32)
    labels, network = points.argmax(axis=1), Network.random(classes)
    network.learn(points[:4000], labels[:4000], rate=0.02)
    honest = network.assess(points[4000:], labels[4000:])
    assert honest.errors > 20
    assert np.quantile(honest.doubts[honest.wrong], 0.9) < 0.15
    others = (honest.classes + rng.integers(1, classes, 5000)) % classes
    flipped = network.assess(points[4000:], others)
    assert np.quantile(flipped.doubts, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.03)
    counts = [flipped.errors, flipped.contradictions, flipped.outrages]
    assert counts == [np.sum(flipped.doubts > least) for least in (0, 0.5, 0.75)]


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
    before = network.assess(points, labels)
    wider = np.column_stack([points, np.ones(40, np.float32)])
    network.learn(wider, labels, rate=0)
    assert network.inputs == 8
    assert (network.assess(wider, labels).doubts == before.doubts).all()
    assert (network.assess(points, labels).doubts == before.doubts).all()


def test_the_witness_follows_labels_that_come_in_runs():
    rng = np.random.default_rng(0)
    labels = np.repeat(rng.integers(3, size=100), 40)
    noise, witness = rng.normal(size=(4000, 2)).astype(np.float32), Witness.untrained(2)
    assert witness.hear(noise, labels, np.ones(2, bool)).live.wrong[2000:].mean() < 0.04
