"""The machine of the paper's section 4, equation by equation: units of 0 or 1, and Eq. 38."""

import math
from typing import Any

import numpy as np

from driftsieve.compiled import kernel
from driftsieve.detectors.base import Indices, Records, Values
from driftsieve.detectors.rrbm.ascent import NORMAL_CHI
from driftsieve.detectors.rrbm.gibbs import u64
from driftsieve.detectors.rrbm.tables import Floats, f32
from driftsieve.detectors.rrbm.training import GATE_ODDS, MEMORY_BATCHES, NOISE_VARIANCE_RATIO

# The paper names no scaling. This takes the z-scores of a uniform feature to [0, 1].
UNIT_DEVIATION = 12**-0.5
_FIXED_POINT_STEPS = 20


@kernel
def _add_inputs(units: Floats, weights: Floats, inputs: Floats) -> None:
    """Add `units @ weights` to `inputs`."""
    for row in range(len(units)):
        for i in range(len(weights)):
            value = units[row, i]
            if value != 0:
                for j in range(inputs.shape[1]):
                    inputs[row, j] += value * weights[i, j]


@kernel
def _inputs(units: Floats, weights: Floats, bias: Floats) -> Floats:
    inputs = np.empty((len(units), len(bias)), f32)
    for row in range(len(units)):
        for j in range(len(bias)):
            inputs[row, j] = bias[j]
    _add_inputs(units, weights, inputs)
    return inputs


@kernel
def _sigmoid(inputs: Floats) -> Floats:
    flat = inputs.reshape(inputs.size)
    for cell in range(len(flat)):
        flat[cell] = f32(1) / (f32(1) + np.exp(-flat[cell]))
    return inputs


@kernel
def _softmax(inputs: Floats) -> Floats:
    """Eq. 12, with the sign that Eq. 8 implies."""
    for row in inputs:
        largest, total = row.max(), f32(0)
        for k in range(len(row)):
            row[k] = np.exp(row[k] - largest)
            total += row[k]
        for k in range(len(row)):
            row[k] /= total
    return inputs


@kernel
def _drawn(state: Any, chances: Floats) -> Floats:
    units, dice = np.empty_like(chances), state.random
    for row in range(len(chances)):
        for j in range(chances.shape[1]):
            dice = dice * u64(6364136223846793005) + u64(1442695040888963407)
            units[row, j] = f32(np.int32(dice >> u64(40))) < chances[row, j] * f32(2**24)
    state.random = dice
    return units


@kernel
def truncation_factor(loss: float, reach: float) -> float:
    """Eq. 39-41, with Huber's function, for 0-1 losses whose mean is `loss`."""
    if not 0 < loss < 1:
        return loss
    variance, wrong, right = loss * (1 - loss), (1 - loss) ** 2, loss**2
    for _ in range(_FIXED_POINT_STEPS):
        chi = loss * wrong / (wrong + variance) + (1 - loss) * right / (right + variance)
        variance *= chi / float(NORMAL_CHI)
    scale, centre = reach * math.sqrt(variance), loss
    for _ in range(_FIXED_POINT_STEPS):
        centre += loss * min(1 - centre, scale) - (1 - loss) * min(centre, scale)
    return centre


@kernel
def _gates(noise: Records, seen: Floats, echo: Floats, gates: Floats) -> None:
    """Close the gate of a cell that the noise model explains better than its reconstruction."""
    for i in range(len(noise)):
        unit, total, scatter = noise[i], 0.0, 0.0
        limit = GATE_ODDS * max(unit.variance, UNIT_DEVIATION**2)
        for row in range(len(seen)):
            offset = seen[row, i] - 0.5 - unit.mean
            total, scatter = total + offset, scatter + offset**2
            as_clean = (seen[row, i] - echo[row, i]) ** 2
            gates[row, i] = as_clean - offset**2 / NOISE_VARIANCE_RATIO <= limit
        unit.mean += total / len(seen) / MEMORY_BATCHES
        unit.variance += (scatter / len(seen) - unit.variance) / MEMORY_BATCHES


@kernel
def _move(weights: Floats, bias: Floats, units: Floats, hidden: Floats, steps: Floats) -> None:
    """Add one term of Eq. 17-21 or 38, each row by its own step."""
    for row in range(len(units)):
        for i in range(len(bias)):
            pull = steps[row] * units[row, i]
            if pull != 0:
                bias[i] += pull
                for j in range(hidden.shape[1]):
                    weights[i, j] += pull * hidden[row, j]


@kernel
def score_and_train_literally(
    states: Records,
    weights: Floats,
    visible_bias: Floats,
    hidden_bias: Floats,
    class_weights: Floats,
    class_bias: Floats,
    noise: Records,
    features: Floats,
    labels: Indices,
    row_weights: Floats,
    errors: Values,
    rate: float,
    gibbs_steps: int,
    reach: float,
    gated: bool,
) -> None:
    """Takes the place of `score_and_train`."""
    state, rows, width = states[0], len(labels) // len(errors), len(weights)
    for batch in range(len(errors)):
        first = batch * rows
        state.batches += 1
        state.classes = max(state.classes, labels[first : first + rows].max() + 1)
        label_weights, label_bias = class_weights[: state.classes], class_bias[: state.classes]
        seen, told = np.empty((rows, width), f32), np.zeros((rows, state.classes), f32)
        for row in range(rows):
            told[row, labels[first + row]] = 1
            for i in range(width):
                score = features[first + row, i]
                seen[row, i] = (
                    min(max(0.5 + UNIT_DEVIATION * score, 0), 1) if math.isfinite(score) else 0.5
                )

        echo, guessed, gates = seen, told, np.ones((rows, width), f32)
        to_visible, to_labels = weights.T.copy(), label_weights.T.copy()
        seen_hidden = hidden = np.empty((0, 0), f32)
        error = loss = 0.0
        for step in range(gibbs_steps + 1):
            hidden = _inputs(echo, weights, hidden_bias)
            _add_inputs(guessed, label_weights, hidden)
            _sigmoid(hidden)  # Eq. 10
            if step == gibbs_steps:
                break
            units = _drawn(state, hidden)  # Eq. 25
            echo = _sigmoid(_inputs(units, to_visible, visible_bias))  # Eq. 11
            guessed = _softmax(_inputs(units, to_labels, label_bias))
            if step == 0:
                seen_hidden = hidden
                for row in range(rows):
                    missed = 0.0
                    for i in range(width):
                        missed += (seen[row, i] - echo[row, i]) ** 2
                    for k in range(state.classes):
                        missed += (told[row, k] - guessed[row, k]) ** 2
                    error += row_weights[first + row] * math.sqrt(missed)  # Eq. 26
                    loss += guessed[row].argmax() != labels[first + row]
                if gated:
                    _gates(noise, seen, echo, gates)
        errors[batch] = error / rows

        factor = truncation_factor(loss / rows, reach) if reach else 1.0
        towards, away = np.empty(rows, f32), np.empty(rows, f32)
        for row in range(rows):
            away[row] = -rate * row_weights[first + row] / rows
            towards[row] = -factor * away[row]
            for i in range(width):
                seen[row, i] *= gates[row, i]
                echo[row, i] *= gates[row, i]
            for j in range(len(hidden_bias)):
                hidden_bias[j] += towards[row] * seen_hidden[row, j] + away[row] * hidden[row, j]
        _move(weights, visible_bias, seen, seen_hidden, towards)
        _move(weights, visible_bias, echo, hidden, away)
        _move(label_weights, label_bias, told, seen_hidden, towards)
        _move(label_weights, label_bias, guessed, hidden, away)
