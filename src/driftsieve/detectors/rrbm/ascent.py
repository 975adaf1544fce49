"""The step of contrastive divergence, in which no single row can pull a weight far."""

import numpy as np

from driftsieve.compiled import lean_kernel, step_kernel
from driftsieve.detectors.rrbm.tables import LANES, Floats, f32
from driftsieve.vectors import Vector, at_least, at_most, filled, load, square_root, store

LARGEST_WEIGHT = f32(5)
# Weights of unused columns decay for ever, and subnormal numbers are slow.
SMALLEST_WEIGHT = f32(1e-7)
# The mean of u^2 / (1 + u^2) for a standard normal u, which makes Eq. 41 a standard deviation.
NORMAL_CHI = f32(0.3443)
LEAST_DISPERSION = f32(0.02)
SCALE_STEPS, LOCATION_STEPS = 2, 2


@step_kernel
def _centre(gradients: Floats, reach: float) -> Vector:
    """Each column's mean if `reach` is 0, and else Huber's M-estimate, in which a row counts for
    at most `reach` dispersions (Eq. 39-41).
    """
    rows, share, zeros = len(gradients), f32(1 / len(gradients)), filled(f32(0), LANES)
    centre = power = zeros
    for row in range(rows):
        gradient = load(gradients, row, 0, LANES)
        centre += gradient * share
        power += gradient * gradient * share
    if reach == 0:
        return centre
    floor = LEAST_DISPERSION * LEAST_DISPERSION
    variance = at_least(power - centre * centre, floor)
    for _ in range(SCALE_STEPS):
        total = zeros
        for row in range(rows):
            offset = load(gradients, row, 0, LANES) - centre
            squared = offset * offset
            total += squared / (squared + variance)
        variance = at_least(variance * total * (share / NORMAL_CHI), floor)
    most = f32(reach) * square_root(variance)
    least = most * f32(-1)
    for _ in range(LOCATION_STEPS):
        total = zeros
        for row in range(rows):
            total += at_least(at_most(load(gradients, row, 0, LANES) - centre, most), least)
        centre += total * share
    return centre


@lean_kernel
def _ascend(parameters: Floats, gradients: Floats, rate: float, reach: float) -> None:
    """Move up to `LANES` parameters by the centres of their per-row gradients, using those up."""
    store(gradients, 0, 0, f32(rate) * _centre(gradients, reach))
    for p in range(len(parameters)):
        moved = parameters[p] + gradients[0, p]
        moved = moved if moved < LARGEST_WEIGHT else LARGEST_WEIGHT
        moved = moved if moved > -LARGEST_WEIGHT else -LARGEST_WEIGHT
        parameters[p] = moved if np.abs(moved) > SMALLEST_WEIGHT else f32(0)


@lean_kernel
def contrast_bias(
    bias: Floats,
    data: Floats,
    echo: Floats,
    gradients: Floats,
    emphasis: Floats,
    rate: float,
    reach: float,
) -> None:
    for unit in range(0, len(bias), LANES):
        for row in range(len(data)):
            gap = load(data, row, unit, LANES) - load(echo, row, unit, LANES)
            store(gradients, row, 0, emphasis[row] * gap)
        _ascend(bias[unit : unit + LANES], gradients, rate, reach)


@lean_kernel
def contrast(
    weights: Floats,
    bias: Floats,
    data: Floats,
    data_hidden: Floats,
    echo: Floats,
    echo_hidden: Floats,
    gradients: Floats,
    emphasis: Floats,
    rate: float,
    reach: float,
) -> None:
    """Eq. 17-21 for one outer layer."""
    for unit in range(len(bias)):
        for j in range(0, weights.shape[1], LANES):
            for row in range(len(data)):
                seen = emphasis[row] * data[row, unit] * load(data_hidden, row, j, LANES)
                echoed = emphasis[row] * echo[row, unit] * load(echo_hidden, row, j, LANES)
                store(gradients, row, 0, seen - echoed)
            _ascend(weights[unit, j : j + LANES], gradients, rate, reach)
    contrast_bias(bias, data, echo, gradients, emphasis, rate, reach)
