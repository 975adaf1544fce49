"""The machine's kernel: score a mini-batch, then take one step of contrastive divergence.

Visible units are Gaussian with unit variance. Hidden units are -1/2 or +1/2, which is the paper's
machine with shifted biases, and is stable at higher learning rates. Every vector runs across
independent sums, so none is reordered. Only + - * / and square roots are used, and so every
machine computes the same bits.
"""

import math
from typing import Any

import numpy as np

from driftsieve.compiled import kernel, lean_kernel, step_kernel
from driftsieve.detectors.base import Indices, Records, Values
from driftsieve.detectors.rrbm.ascent import LARGEST_WEIGHT, contrast, contrast_bias
from driftsieve.detectors.rrbm.gibbs import (
    class_chances,
    draw_classes,
    draw_visible,
    hidden_inputs,
    hidden_means,
    next_key,
)
from driftsieve.detectors.rrbm.tables import (
    LANES,
    NARROW,
    Floats,
    blank,
    copy_cells,
    f32,
    padded,
    transpose,
)
from driftsieve.vectors import Vector, at_least, at_most, filled, lane, load, store, where, widened

LARGEST_INPUT = f32(5)
# Units as wide as the data would leave the hidden layer nothing to explain.
INPUT_GAIN = f32(2)
UNIT_POWER = float(INPUT_GAIN**2)
# The noise model is five times as wide as the clean one, and has a prior of 5%.
NOISE_VARIANCE_RATIO = 25.0
GATE_ODDS = 9.108  # 2 log(5 * 0.95 / 0.05)
MEMORY_BATCHES = 100
FEATURE_SHARE = 0.1


@step_kernel
def _sharpened(chance: Vector) -> Vector:
    """The eighth power. A moved boundary spoils the rows beside it, where plain chances are near
    even either way.
    """
    for _ in range(3):
        chance *= chance
    return chance


@kernel
def _score(
    state: Any,
    data: Floats,
    echo: Floats,
    width: int,
    labels: Indices,
    chances: Values,
    emphasis: Floats,
) -> float:
    """Eq. 26-27, with the features' squared error taken relative to their usual squared length."""
    rows = len(labels)
    scale = FEATURE_SHARE / max(state.feature_power, UNIT_POWER)
    missed, truth = np.zeros((1, chances.shape[1])), np.zeros(chances.shape)
    total = power = 0.0
    for row in range(rows):
        squares = 0.0
        for i in range(width):
            squares += (data[row, i] - echo[row, i]) * (data[row, i] - echo[row, i])
            power += data[row, i] * data[row, i]
        missed[0, row], truth[labels[row], row] = squares * scale, 1
    for row in range(0, rows, LANES):
        whole, sums = filled(0.0, LANES), load(missed, 0, row, LANES)
        for k in range(len(chances)):
            whole += _sharpened(load(chances, k, row, LANES))
        for k in range(len(chances)):
            gap = _sharpened(load(chances, k, row, LANES)) / whole - load(truth, k, row, LANES)
            sums += gap * gap
        store(missed, 0, row, sums)
    for row in range(rows):
        total += emphasis[row] * math.sqrt(missed[0, row])
    memory = min(state.batches, MEMORY_BATCHES)
    state.feature_power += (power / rows - state.feature_power) / memory
    return total / rows


@step_kernel
def _is_suspect(unit: Any, value: float) -> bool:
    limit = GATE_ODDS * max(unit.variance, UNIT_POWER)
    return bool((value - unit.mean) ** 2 * (1 - 1 / NOISE_VARIANCE_RATIO) > limit)


@kernel
def _hide_suspects(noise: Records, raw: Floats, data: Floats) -> bool:
    """Put a unit's mean in place of its far-out cells, which would otherwise explain themselves.

    The mean and variance follow all cells, so what keeps coming is let in after a while.
    """
    found, means = False, np.zeros((1, raw.shape[1]))
    for i in range(len(noise)):
        means[0, i] = noise[i].mean
    for first in range(0, len(noise), NARROW):
        total = scatter = filled(0.0, NARROW)
        low = high = load(raw, 0, first, NARROW)
        for row in range(len(raw)):
            values = load(raw, row, first, NARROW)
            low, high = at_most(low, values), at_least(high, values)
            offsets = widened(values) - load(means, 0, first, NARROW)
            total += widened(values)
            scatter += offsets * offsets
        for i in range(min(len(noise) - first, NARROW)):
            unit = noise[first + i]
            unit.mean += (lane(total, i) / len(raw) - unit.mean) / MEMORY_BATCHES
            unit.variance += (lane(scatter, i) / len(raw) - unit.variance) / MEMORY_BATCHES
            if _is_suspect(unit, lane(low, i)) or _is_suspect(unit, lane(high, i)):
                found = True
                for row in range(len(raw)):
                    if _is_suspect(unit, raw[row, first + i]):
                        data[row, first + i] = unit.mean
    return found


@lean_kernel
def _gate(noise: Records, raw: Floats, echo: Floats, data: Floats) -> None:
    """Let a suspect back in if the rest of its row explains it better than the noise model."""
    for row in range(len(raw)):
        for i in range(len(noise)):
            if data[row, i] != raw[row, i]:
                as_clean = (raw[row, i] - echo[row, i]) ** 2
                as_noise = (raw[row, i] - noise[i].mean) ** 2 / NOISE_VARIANCE_RATIO
                closed = as_clean - as_noise > GATE_ODDS * max(noise[i].variance, UNIT_POWER)
                data[row, i] = echo[row, i] if closed else raw[row, i]


@lean_kernel
def _read(features: Floats, raw: Floats, data: Floats) -> None:
    """Clip a mini-batch into both tables, with 0 for what is not finite."""
    copy_cells(features, raw)
    for row in range(len(raw)):
        for i in range(0, features.shape[1], NARROW):
            values = load(raw, row, i, NARROW)
            clipped = INPUT_GAIN * at_least(at_most(values, LARGEST_INPUT), -LARGEST_INPUT)
            values = where(values - values < f32(1), clipped, f32(0))
            store(raw, row, i, values)
            store(data, row, i, values)


@kernel
def score_and_train(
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
    """Cut the rows into `len(errors)` mini-batches. Score each into `errors`, then learn it.

    `row_weights` average 1 within each mini-batch.
    """
    state = states[0]
    rows, width, hidden = len(labels) // len(errors), len(weights), len(hidden_bias)
    raw, data, echo = blank(rows, width), blank(rows, width), blank(rows, width)
    inputs, scratch, odds = blank(rows, hidden), blank(rows, hidden), blank(hidden, rows)
    data_hidden, echo_hidden = blank(rows, hidden), blank(rows, hidden)
    to_visible, gradients = blank(hidden, width), blank(rows, LANES)
    guesses = np.empty(rows, np.int64)
    for batch in range(len(errors)):
        these = slice(batch * rows, (batch + 1) * rows)
        truth, emphasis = labels[these], row_weights[these]
        for label in truth:
            while state.classes <= label:
                # The later a class comes the rarer it is, and the less it may upset the others.
                class_bias[state.classes] = -LARGEST_WEIGHT * state.batches / (state.batches + 20)
                state.classes += 1
        _read(features[these], raw, data)
        state.batches += 1
        known_weights, known_bias = class_weights[: state.classes], class_bias[: state.classes]
        chances = np.empty((state.classes, odds.shape[1]))
        of_features, of_classes = padded(weights), padded(known_weights)
        at_hidden = padded(hidden_bias.reshape(1, hidden))
        at_visible = padded(visible_bias.reshape(1, width))
        transpose(weights, hidden, to_visible)

        # With suspects about, two Gibbs steps come before the chain: to score, and to gate.
        lead = 2 if gated and _hide_suspects(noise, raw, data) else 0
        for step in range(-lead, gibbs_steps):
            visible = raw if step == -lead else data if step <= 0 else echo
            hidden_inputs(of_features, at_hidden, visible, inputs)
            if step == 0:
                hidden_means(of_classes, inputs, truth, data_hidden)
            class_chances(of_classes, known_bias, inputs, scratch, odds, chances)
            draw_classes(next_key(state), chances, guesses)
            hidden_means(of_classes, inputs, guesses, echo_hidden)
            draw_visible(next_key(state), to_visible, at_visible, width, echo_hidden, scratch, echo)
            if step == -lead:
                errors[batch] = _score(state, raw, echo, width, truth, chances, emphasis)
            elif step == -1:
                _gate(noise, raw, echo, data)
        hidden_inputs(of_features, at_hidden, echo, inputs)
        hidden_means(of_classes, inputs, guesses, echo_hidden)

        told, guessed = blank(rows, state.classes), blank(rows, state.classes)
        for row in range(rows):
            told[row, truth[row]] = guessed[row, guesses[row]] = 1
        step_by = gradients, emphasis, rate, reach
        contrast(weights, visible_bias, data, data_hidden, echo, echo_hidden, *step_by)
        contrast(known_weights, known_bias, told, data_hidden, guessed, echo_hidden, *step_by)
        contrast_bias(hidden_bias, data_hidden, echo_hidden, *step_by)
