"""The parts of a proof, against scipy's linear programs and against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
import torch
from scipy.optimize import linprog
from verifier.networks import random_layers

from driftsieve.verifier.bounds import lower_bound
from driftsieve.verifier.intervals import relax
from driftsieve.verifier.network import Network
from driftsieve.verifier.simplex import minimise


@pytest.mark.parametrize(("size", "constraints"), [(1, 2), (3, 6), (12, 8), (6, 30)])
def test_the_simplex_method_agrees_with_scipy(size, constraints):
    rng = np.random.default_rng(size)
    # Small whole numbers make ties and zero costs common.
    cost = rng.integers(-2, 3, (30, size)).astype(float)
    matrix = rng.integers(-2, 3, (30, constraints, size)).astype(float)
    offset = rng.uniform(-0.4, 1.5, (30, constraints)).round(1) - matrix.sum(2) / 2
    programs = map(torch.tensor, (cost, np.full(30, -5.0), matrix, offset))
    point, prices = (part.numpy() for part in minimise(*programs))
    assert (prices >= 0).all()
    reduced = cost - np.einsum("nm,nmd->nd", prices, matrix)
    dual = reduced.clip(max=0).sum(1) - (prices * offset).sum(1)
    for index in range(30):
        answer = linprog(cost[index], -matrix[index], offset[index], bounds=(0, 1))
        if answer.success:
            assert [cost[index] @ point[index], dual[index]] == pytest.approx(
                [answer.fun] * 2, abs=1e-6
            )
            assert (matrix[index] @ point[index] + offset[index] >= -1e-9).all()
        else:
            assert dual[index] > 5 + np.abs(cost[index]).sum()


@pytest.mark.parametrize("widths", [(20, 2), (20, 12, 2), (8, 8, 8, 8, 2)], ids=str)
def test_a_bound_on_a_single_point_is_below_its_exact_margin_and_near_it(widths):
    rng = np.random.default_rng(len(widths))
    layers, x = random_layers(rng, widths), rng.random((40, widths[0]))
    network = Network(layers, torch.device("cpu"))
    unknown = np.full((len(x), sum(network.widths)), np.inf)
    low, high = torch.tensor(np.hstack([x, -unknown])), torch.tensor(np.hstack([x, unknown]))
    own = torch.zeros(len(x), dtype=torch.long)
    relaxation = relax(network, low, high, thorough=True)
    bounds = lower_bound(network, relaxation, network.margin_layer(own, 1 - own)).value

    exactly = np.frompyfunc(Fraction, 1, 1)
    values = exactly(x)
    for depth, (weight, bias) in enumerate(layers):
        values = (np.maximum(values, 0) if depth else values) @ exactly(weight).T + exactly(bias)
    gaps = values[:, 0] - values[:, 1] - exactly(bounds.numpy())
    assert (gaps > 0).all() and (gaps < 1e-8).all()
