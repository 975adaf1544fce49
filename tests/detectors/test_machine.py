"""The compiled machine against plain numpy, and what its robust parts are for."""

import copy

import numba
import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import norm

from driftsieve.detectors.rrbm import gibbs as sampling
from driftsieve.detectors.rrbm.machine import Machine
from driftsieve.vectors import filled, lane

ROWS, PADDED_ROWS, WIDTH, CLASSES, RATE = 50, 64, 11, 3, 0.03
PARAMETERS = ["weights", "visible_bias", "class_weights", "class_bias", "hidden_bias"]


def rows(batches, seed=0):
    x = np.random.default_rng(seed).normal(size=(batches * ROWS, WIDTH)).astype(np.float32)
    return x, x[:, :CLASSES].argmax(axis=1)


def trained(gradient, energy, gibbs_steps=1):
    machine = Machine(
        batch_size=ROWS,
        hidden_units=12,
        learning_rate=RATE,
        gibbs_steps=gibbs_steps,
        robust_gradient=gradient,
        robust_energy=energy,
        seed=0,
    )
    machine.grow_features(WIDTH)
    machine.grow_classes(CLASSES)
    machine.learn(*rows(300))
    return machine


def m_estimate(gradients):
    """Eq. 39-41, by the same few fixed-point steps."""
    centre, floor = gradients.mean(axis=0), 0.02**2
    variance = np.maximum(gradients.var(axis=0), floor)
    for _ in range(2):
        squared = (gradients - centre) ** 2 / variance
        variance = np.maximum(variance * (squared / (1 + squared)).mean(axis=0) / 0.3443, floor)
    scale = np.sqrt(variance * ROWS / np.log(2 / 0.005))
    for _ in range(2):
        centre = centre + scale * np.clip((gradients - centre) / scale, -1, 1).mean(axis=0)
    return centre


def reference_step(machine, x, y, gradient, energy, gibbs_steps):
    """The error of one mini-batch and the gradient of each parameter, with the machine's dice."""
    w, a, u, c, b = (getattr(machine, name).astype(float) for name in PARAMETERS)
    dice, one_hot = machine.state.copy(), np.eye(CLASSES)

    def uniforms(count):
        key = np.uint32(sampling.next_key(dice[0]))
        return np.array([sampling._uniform(key, index) for index in range(count)])

    def hidden(v, labels):
        return expit(b + v @ w + u[labels]) - 0.5

    def gibbs(v):
        inputs = (b + v @ w)[:, None] + u
        chances = softmax(c + np.logaddexp(inputs / 2, -inputs / 2).sum(axis=2), axis=1)
        labels = (uniforms(ROWS)[:, None] >= chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        draws = uniforms(len(b) * PADDED_ROWS).reshape(len(b), -1)[:, :ROWS].T - 0.5
        return a + ((draws < hidden(v, labels)) - 0.5) @ w.T, labels, chances

    v = 2.0 * x
    echo, guesses, chances = gibbs(v)
    label_error = ((softmax(8 * np.log(chances), axis=1) - one_hot[y]) ** 2).sum(axis=1)
    feature_error = ((v - echo) ** 2).sum(axis=1) / machine.state["feature_power"]
    error = np.sqrt(0.1 * feature_error + label_error).mean()
    if energy:
        mean, variance = machine.noise["mean"], machine.noise["variance"]
        variance = np.maximum(0.99 * variance + 0.01 * ((v - mean) ** 2).mean(axis=0), 4)
        mean = 0.99 * mean + 0.01 * v.mean(axis=0)
        deviation = np.sqrt(variance)
        noisy = 0.05 * norm.pdf(v, mean, 5 * deviation)
        suspect = noisy > 0.95 * norm.pdf(v, mean, deviation)
        echo, _, _ = gibbs(np.where(suspect, mean, v))
        closed = suspect & (noisy > 0.95 * norm.pdf(v, echo, deviation))
        assert 0 < closed.sum() < suspect.sum()
        v = np.where(closed, echo, v)
        echo, guesses, _ = gibbs(v)
    for _ in range(gibbs_steps - 1):
        echo, guesses, _ = gibbs(echo)

    z, h, echo_z, echo_h = one_hot[y], hidden(v, y), one_hot[guesses], hidden(echo, guesses)
    per_row = [
        v[:, :, None] * h[:, None] - echo[:, :, None] * echo_h[:, None],
        v - echo,
        z[:, :, None] * h[:, None] - echo_z[:, :, None] * echo_h[:, None],
        z - echo_z,
        h - echo_h,
    ]
    return error, [m_estimate(each) if gradient else each.mean(axis=0) for each in per_row]


@pytest.mark.parametrize("gibbs_steps", [1, 3])
@pytest.mark.parametrize("energy", [False, True])
@pytest.mark.parametrize("gradient", [False, True])
def test_one_step_equals_plain_numpy(gradient, energy, gibbs_steps):
    before = trained(gradient, energy, gibbs_steps)
    x, y = rows(1, seed=1)
    x[:3, 5], x[3:13, 6] = 5, 3.3
    error, gradients = reference_step(before, x, y, gradient, energy, gibbs_steps)
    after = copy.deepcopy(before)
    assert after.learn(x, y) == pytest.approx([error], abs=1e-4)
    for name, expected in zip(PARAMETERS, gradients, strict=True):
        moved = (getattr(after, name) - getattr(before, name)) / RATE
        np.testing.assert_allclose(moved, expected, atol=1e-4, err_msg=name)


def test_own_exponential_is_close():
    exp = numba.njit(lambda x: lane(sampling._exp(filled(x, 32)), 31))
    points = np.linspace(-16, 16, 501, dtype=np.float32)
    np.testing.assert_allclose([exp(x) for x in points], np.exp(points), rtol=5e-5)


def test_own_random_numbers_are_uniform_and_unrelated():
    draws = np.array([sampling._uniform(np.uint32(7), index) for index in range(10_000)])
    assert np.abs(np.sort(draws) - np.linspace(0, 1, len(draws))).max() < 0.02
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.03


def pull_of_outliers(gradient, energy):
    """How far 20 mini-batches with one wild cell each drag that column's bias."""
    honest, attacked = trained(gradient, energy), trained(gradient, energy)
    x, y = rows(20, seed=2)
    x[:, 5] /= 4
    honest.learn(x, y)
    x[::ROWS, 5] = 5
    attacked.learn(x, y)
    return abs(attacked.visible_bias[5] - honest.visible_bias[5])


def test_each_robust_part_resists_outliers():
    plain = pull_of_outliers(gradient=False, energy=False)
    assert pull_of_outliers(gradient=True, energy=False) < 0.75 * plain
    assert pull_of_outliers(gradient=False, energy=True) < 0.25 * plain


def test_a_lasting_change_gets_through_the_gate():
    machine = trained(gradient=True, energy=True)
    x, y = rows(400, seed=3)
    x[:, 5] = 5
    errors = machine.learn(x, y)
    assert machine.visible_bias[5] > 1
    assert errors[-50:].mean() < errors[:5].mean() - 0.1
