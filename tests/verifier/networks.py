"""Networks for the verifier's tests, and their true distances from an independent solver."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import Bounds, LinearConstraint, milp
from torch import nn

from driftsieve.verifier import GRID

ORACLE = Path(__file__).parent / "oracle"
TOLERANCE = 2e-6


def load_oracle(name):
    with np.load(ORACLE / f"{name}.npz") as file:
        arrays = dict(file)
    depth = sum(key.startswith("W") for key in arrays)
    return [(arrays[f"W{index}"], arrays[f"b{index}"]) for index in range(depth)], arrays


def random_layers(rng, widths):
    """Each unit switches near the middle of the box, so that boundaries run through it."""
    layers, middle = [], np.full(widths[0], 0.5)
    for inputs, outputs in pairwise(widths):
        weight = rng.normal(size=(outputs, inputs))
        sums = rng.normal(scale=0.3, size=outputs)
        layers.append((weight, sums - weight @ middle))
        middle = sums.clip(min=0)
    return layers


def linear(weight, bias):
    layer = nn.Linear(*weight.shape[::-1], dtype=torch.tensor(weight).dtype)
    layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return layer


def sequential(layers):
    return nn.Sequential(*[part for layer in layers for part in (linear(*layer), nn.ReLU())][:-1])


def grid_value(distance):
    return np.append(0.0, GRID)[np.searchsorted(GRID, distance)]


def assert_same(result, other):
    for field in ("epsilon", "lower", "upper", "exact"):
        np.testing.assert_array_equal(getattr(result, field), getattr(other, field), err_msg=field)


def assert_consistent(result, at_least, at_most):
    """`result` agrees with distances known to lie between the two arrays."""
    assert (result.epsilon <= result.lower).all()
    assert (result.lower <= at_most + TOLERANCE).all()
    assert (result.upper >= at_least - TOLERANCE).all()
    assert (result.epsilon >= grid_value(at_least - TOLERANCE))[result.exact].all()
    assert np.isin(result.epsilon, [0, *GRID]).all()


def logits_of(layers, x):
    for weight, bias in layers[:-1]:
        x = (x @ np.float64(weight).T + bias).clip(min=0)
    return x @ np.float64(layers[-1][0]).T + layers[-1][1]


def assert_witnessed(result, layers, x, *, clip=True):
    """Each finite `upper` has an input within it at which another class ties or wins."""
    found = np.isfinite(result.upper)
    assert np.isnan(result.witness[~found]).all()
    x, witness = np.float64(x[found]), result.witness[found]
    assert (np.abs(witness - x).max(1) <= result.upper[found] + 1e-12).all()
    if clip:
        assert ((witness >= np.minimum(x, 0)) & (witness <= np.maximum(x, 1))).all()
    logits, own = logits_of(layers, witness), logits_of(layers, x).argmax(1)
    lead = logits[np.arange(len(x)), own, None] - logits
    lead[np.arange(len(x)), own] = np.inf
    assert (lead.min(1) <= 1e-12).all()


def true_distance(layers, x, *, clip):
    """The distance from `x` to the decision boundary by a big-M MILP, or infinity past 0.4."""
    low, high = x - 0.4, x + 0.4
    if clip:
        low, high = np.maximum(low, np.minimum(x, 0)), np.minimum(high, np.maximum(x, 1))
    # Columns: the distance, the inputs, then each layer's outputs and its on-off switches.
    columns = np.eye(1 + len(x) + 2 * sum(len(bias) for _, bias in layers[:-1]))
    distance, inputs, used = columns[0], columns[1 : 1 + len(x)], 1 + len(x)
    rows = [LinearConstraint(inputs - distance, ub=x), LinearConstraint(inputs + distance, lb=x)]
    lows, highs, whole = [0, *low], [0.4, *high], [0] * used
    values, size = x, np.abs(x) + 0.4
    for weight, bias in layers[:-1]:
        width = len(bias)
        outputs, on = columns[used : used + width], columns[used + width : used + 2 * width]
        values, size = (weight @ values + bias).clip(min=0), np.abs(weight) @ size + np.abs(bias)
        excess, big = outputs - weight @ inputs, size[:, None] * on
        rows += [
            LinearConstraint(excess, lb=bias),
            LinearConstraint(excess + big, ub=bias + size),
            LinearConstraint(outputs - big, ub=0),
        ]
        lows += [0] * 2 * width
        highs += [*size, *[1] * width]
        whole += [0] * width + [1] * width
        inputs, used = outputs, used + 2 * width
    weight, bias = layers[-1]
    own, *rivals = np.argsort(-(weight @ values + bias))
    nearest = np.inf
    for rival in rivals:
        tie = LinearConstraint((weight[own] - weight[rival]) @ inputs, ub=bias[rival] - bias[own])
        answer = milp(
            distance,
            constraints=[*rows, tie],
            bounds=Bounds(lows, highs),
            integrality=whole,
            options={"mip_rel_gap": 0},
        )
        assert answer.status in (0, 2), answer.message
        nearest = min(nearest, answer.fun if answer.success else np.inf)
    return nearest
