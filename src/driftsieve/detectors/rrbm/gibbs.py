"""One Gibbs step of the machine: from features to a class, the hidden layer, and their echo."""

from typing import Any

import numpy as np

from driftsieve.compiled import kernel, lean_kernel, step_kernel
from driftsieve.detectors.base import Indices, Values
from driftsieve.detectors.rrbm.tables import LANES, NARROW, Floats, blank, f32, transpose
from driftsieve.vectors import Vector, at_least, at_most, filled, lane, load, store, widened

u32, u64 = np.uint32, np.uint64


@step_kernel
def _exp(x: Vector) -> Vector:
    """Within 1e-5 of exp on [-16, 16], and flat outside: a series for x / 64, squared six times."""
    x = at_least(at_most(x, f32(16)), f32(-16)) * f32(1 / 64)
    tail = f32(1 / 6) + x * (f32(1 / 24) + x * f32(1 / 120))
    power = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * tail))
    for _ in range(6):
        power *= power
    return power


@step_kernel
def _sigmoid(x: Vector) -> Vector:
    return f32(1) / (f32(1) + _exp(x * f32(-1)))


@step_kernel
def _uniform(key: np.uint32, index: int | np.uint64) -> np.float32:
    """A hash into [0, 1). Unlike a sequential generator, it vectorises."""
    bits = u32(key + u32(index) * u32(0x9E3779B9))
    bits = u32(u32(bits ^ (bits >> u32(16))) * u32(0x85EBCA6B))
    bits = u32(u32(bits ^ (bits >> u32(13))) * u32(0xC2B2AE35))
    return f32(np.int32(bits >> u32(8))) * f32(2.0**-24)


@step_kernel
def next_key(state: Any) -> np.uint32:
    state.random = state.random * u64(6364136223846793005) + u64(1442695040888963407)
    return u32(state.random >> u64(32))


@lean_kernel
def hidden_inputs(weights: Floats, bias: Floats, visible: Floats, inputs: Floats) -> None:
    """What the features alone feed into each hidden unit."""
    for row in range(len(visible)):
        for j in range(0, inputs.shape[1], LANES):
            total = load(bias, 0, j, LANES)
            for i in range(len(weights)):
                if visible[row, i] != 0:
                    total += visible[row, i] * load(weights, i, j, LANES)
            store(inputs, row, j, total)


@lean_kernel
def hidden_means(class_weights: Floats, inputs: Floats, labels: Indices, means: Floats) -> None:
    """Eq. 10."""
    for j in range(0, inputs.shape[1], LANES):
        for row in range(len(inputs)):
            total = load(inputs, row, j, LANES) + load(class_weights, labels[row], j, LANES)
            store(means, row, j, _sigmoid(total) - f32(0.5))


@kernel
def class_chances(
    weights: Floats, bias: Floats, inputs: Floats, scratch: Floats, odds: Floats, chances: Values
) -> None:
    """The softmax of minus the free energy, as (class, row): the hidden layer is summed out.

    Each hidden unit multiplies a class's chance by cosh((input + weight) / 2), up to a factor
    that all classes share, so no logarithm is needed.
    """
    for j in range(0, inputs.shape[1], LANES):
        for row in range(len(inputs)):
            store(scratch, row, j, _sigmoid(load(inputs, row, j, LANES)))
    transpose(scratch, len(odds), odds)
    factors = blank(2, len(odds))
    for k in range(len(chances)):
        for j in range(0, inputs.shape[1], LANES):
            on = _exp(f32(0.5) * load(weights, k, j, LANES))
            off = f32(1) / on
            store(factors, 0, j, off)
            store(factors, 1, j, on - off)
        prior = np.float64(lane(_exp(filled(bias[k], LANES)), 0))
        for row in range(0, odds.shape[1], LANES):
            chance = filled(prior, LANES)
            for j in range(len(odds)):
                chance *= widened(factors[0, j] + factors[1, j] * load(odds, j, row, LANES))
            store(chances, k, row, chance)
    for row in range(0, odds.shape[1], LANES):
        total = filled(0.0, LANES)
        for k in range(len(chances)):
            total += load(chances, k, row, LANES)
        for k in range(len(chances)):
            store(chances, k, row, load(chances, k, row, LANES) / total)


@lean_kernel
def draw_classes(key: np.uint32, chances: Values, labels: Indices) -> None:
    for row in range(len(labels)):
        left, label = np.float64(_uniform(key, row)), 0
        for k in range(len(chances) - 1):
            left -= chances[k, row]
            label += left >= 0
        labels[row] = label


@lean_kernel
def draw_visible(
    key: np.uint32,
    to_visible: Floats,
    bias: Floats,
    width: int,
    means: Floats,
    drawn: Floats,
    visible: Floats,
) -> None:
    """Draw the hidden layer, and set the visible one to its mean given that draw."""
    rows, last = len(means), len(means) - 1
    dice_a_unit = (rows + 15) // 16 * 16
    for row in range(rows):
        for first in range(means.shape[1] // LANES):
            for offset in range(LANES):
                j = u64(first * LANES + offset)  # Unsigned, so that no check stops it vectorising.
                is_on = _uniform(key, j * u64(dice_a_unit) + u64(row)) - f32(0.5) < means[row, j]
                drawn[row, j] = f32(0.5) if is_on else f32(-0.5)
    # Two rows at a time, since each sum must wait for its own last addition.
    for row in range(0, rows, 2):
        other = min(row + 1, last)
        for i in range(0, width, NARROW):
            total = total_of_other = load(bias, 0, i, NARROW)
            for unit in range(len(to_visible)):
                weights = load(to_visible, unit, i, NARROW)
                total += drawn[row, unit] * weights
                total_of_other += drawn[other, unit] * weights
            store(visible, row, i, total)
            store(visible, other, i, total_of_other)
