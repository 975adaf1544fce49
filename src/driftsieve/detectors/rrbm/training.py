"""The machine's kernels: score a mini-batch, then take one step of contrastive divergence.

Visible units are Gaussian with unit variance. Hidden units are -1/2 or +1/2, which is the paper's
machine with shifted biases, and is stable at higher learning rates. Every inner loop runs across
independent sums, so it vectorises without reordering any of them. Only + - * / and square roots
are used, and so every machine computes the same bits.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import kernel
from driftsieve.detectors.base import Indices, Records, Values

Floats = NDArray[np.float32]
f32, u32, u64 = np.float32, np.uint32, np.uint64

LARGEST_INPUT = f32(5)
# Units as wide as the data would leave the hidden layer nothing to explain.
INPUT_GAIN = f32(2)
UNIT_POWER = float(INPUT_GAIN**2)
LARGEST_WEIGHT = f32(5)
# Weights of unused columns decay for ever, and subnormal numbers are slow.
SMALLEST_WEIGHT = f32(1e-7)
# The mean of u^2 / (1 + u^2) for a standard normal u, which makes Eq. 41 a standard deviation.
NORMAL_CHI = f32(0.3443)
LEAST_DISPERSION = f32(0.02)
SCALE_STEPS, LOCATION_STEPS = 2, 2
# The noise model is five times as wide as the clean one, and has a prior of 5%.
NOISE_VARIANCE_RATIO = 25.0
GATE_ODDS = 9.108  # 2 log(5 * 0.95 / 0.05)
MEMORY_BATCHES = 100
FEATURE_SHARE = 0.1
# A moved boundary spoils the rows beside it, where plain chances are near even either way.
SHARPNESS = 8
_UNITS_AT_ONCE = 8


@kernel
def _exp(x: np.float32) -> np.float32:
    """Within 1e-5 of exp on [-16, 16], and flat outside: a series for x / 64, squared six times."""
    x = (f32(16) if x > f32(16) else f32(-16) if x < f32(-16) else x) * f32(1 / 64)
    tail = f32(1 / 6) + x * (f32(1 / 24) + x * f32(1 / 120))
    power = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * tail))
    for _ in range(6):
        power *= power
    return power


@kernel
def _uniform(key: np.uint32, index: int) -> np.float32:
    """A hash into [0, 1). Unlike a sequential generator, it vectorises."""
    bits = u32(key + u32(index) * u32(0x9E3779B9))
    bits = u32(u32(bits ^ (bits >> u32(16))) * u32(0x85EBCA6B))
    bits = u32(u32(bits ^ (bits >> u32(13))) * u32(0xC2B2AE35))
    return f32(np.int32(bits >> u32(8))) * f32(2.0**-24)


@kernel
def _next_key(state: Any) -> np.uint32:
    state.random = state.random * u64(6364136223846793005) + u64(1442695040888963407)
    return u32(state.random >> u64(32))


@kernel
def _hidden_inputs(weights: Floats, hidden_bias: Floats, visible: Floats, inputs: Floats) -> None:
    """What the features alone feed into each hidden unit."""
    for row in range(len(visible)):
        for j in range(len(hidden_bias)):
            inputs[row, j] = hidden_bias[j]
        for i in range(len(weights)):
            value = visible[row, i]
            if value != 0:
                for j in range(len(hidden_bias)):
                    inputs[row, j] += value * weights[i, j]


@kernel
def _hidden_means(class_weights: Floats, inputs: Floats, labels: Indices, means: Floats) -> None:
    """Eq. 10."""
    for row in range(len(inputs)):
        label = labels[row]
        for j in range(inputs.shape[1]):
            means[row, j] = inputs[row, j] + class_weights[label, j]
    flat = means.reshape(means.size)
    for cell in range(len(flat)):
        flat[cell] = f32(1) / (f32(1) + _exp(-flat[cell])) - f32(0.5)


@kernel
def _class_chances(
    class_weights: Floats, class_bias: Floats, inputs: Floats, odds: Floats, chances: Values
) -> None:
    """The softmax of minus the free energy, as (class, row): the hidden layer is summed out.

    Each hidden unit multiplies a class's chance by cosh((input + weight) / 2), up to a factor
    that all classes share, so no logarithm is needed.
    """
    rows, hidden = inputs.shape
    for row in range(rows):
        for j in range(hidden):
            odds[j, row] = inputs[row, j]
    flat = odds.reshape(odds.size)
    for cell in range(len(flat)):
        flat[cell] = f32(1) / (f32(1) + _exp(-flat[cell]))
    for k in range(len(chances)):
        prior = _exp(class_bias[k])
        for row in range(chances.shape[1]):
            chances[k, row] = prior
        for j in range(hidden):
            on = _exp(f32(0.5) * class_weights[k, j])
            off = f32(1) / on
            for row in range(chances.shape[1]):
                chances[k, row] *= off + (on - off) * odds[j, row]
    for row in range(rows):
        total = 0.0
        for k in range(len(chances)):
            total += chances[k, row]
        for k in range(len(chances)):
            chances[k, row] /= total


@kernel
def _draw_classes(key: np.uint32, chances: Values, labels: Indices) -> None:
    for row in range(len(labels)):
        left = np.float64(_uniform(key, row))
        labels[row] = 0
        for k in range(len(chances) - 1):
            left -= chances[k, row]
            labels[row] += left >= 0


@kernel
def _draw_visible(
    key: np.uint32, weights: Floats, bias: Floats, means: Floats, drawn: Floats, visible: Floats
) -> None:
    """Draw the hidden layer, and set the visible one to its mean given that draw."""
    rows, hidden = means.shape
    for row in range(rows):
        for j in range(hidden):
            drawn[j, row] = means[row, j]
    flat = drawn.reshape(drawn.size)
    for cell in range(len(flat)):
        flat[cell] = f32(0.5) if _uniform(key, cell) - f32(0.5) < flat[cell] else f32(-0.5)
    total = np.empty(drawn.shape[1], f32)
    for i in range(len(weights)):
        for row in range(len(total)):
            total[row] = bias[i]
        for j in range(hidden):
            weight = weights[i, j]
            if weight != 0:
                for row in range(len(total)):
                    total[row] += weight * drawn[j, row]
        for row in range(rows):
            visible[row, i] = total[row]


@kernel
def _score(
    state: Any, data: Floats, echo: Floats, labels: Indices, chances: Values, emphasis: Floats
) -> float:
    """Eq. 26-27, with the features' squared error taken relative to their usual squared length."""
    rows = len(labels)
    scale = FEATURE_SHARE / max(state.feature_power, UNIT_POWER)
    total = power = 0.0
    for row in range(rows):
        missed = 0.0
        for i in range(data.shape[1]):
            missed += (data[row, i] - echo[row, i]) * (data[row, i] - echo[row, i])
            power += data[row, i] * data[row, i]
        missed *= scale
        sharpened = 0.0
        for k in range(len(chances)):
            sharpened += chances[k, row] ** SHARPNESS
        for k in range(len(chances)):
            gap = chances[k, row] ** SHARPNESS / sharpened - (k == labels[row])
            missed += gap * gap
        total += emphasis[row] * math.sqrt(missed)
    memory = min(state.batches, MEMORY_BATCHES)
    state.feature_power += (power / rows - state.feature_power) / memory
    return total / rows


@kernel
def _hide_suspects(noise: Records, raw: Floats, data: Floats) -> bool:
    """Put a unit's mean in place of its far-out cells, which would otherwise explain themselves.

    The mean and variance follow all cells, so what keeps coming is let in after a while.
    """
    found = False
    for i in range(len(noise)):
        unit = noise[i]
        total = scatter = 0.0
        for row in range(len(raw)):
            total += raw[row, i]
            scatter += (raw[row, i] - unit.mean) ** 2
        unit.mean += (total / len(raw) - unit.mean) / MEMORY_BATCHES
        unit.variance += (scatter / len(raw) - unit.variance) / MEMORY_BATCHES
        limit = GATE_ODDS * max(unit.variance, UNIT_POWER)
        for row in range(len(raw)):
            if (raw[row, i] - unit.mean) ** 2 * (1 - 1 / NOISE_VARIANCE_RATIO) > limit:
                data[row, i] = unit.mean
                found = True
    return found


@kernel
def _gate(noise: Records, raw: Floats, echo: Floats, data: Floats) -> None:
    """Let a suspect back in if the rest of its row explains it better than the noise model."""
    for row in range(len(raw)):
        for i in range(len(noise)):
            if data[row, i] != raw[row, i]:
                as_clean = (raw[row, i] - echo[row, i]) ** 2
                as_noise = (raw[row, i] - noise[i].mean) ** 2 / NOISE_VARIANCE_RATIO
                closed = as_clean - as_noise > GATE_ODDS * max(noise[i].variance, UNIT_POWER)
                data[row, i] = echo[row, i] if closed else raw[row, i]


@kernel
def _ascend(parameters: Floats, gradients: Floats, work: Floats, rate: float, reach: float) -> None:
    """Move each parameter by the centre of its column of per-row gradients.

    That is the mean if `reach` is 0, and else Huber's M-estimate, in which a row counts for at
    most `reach` dispersions (Eq. 39-41).
    """
    rows, count = len(gradients), len(parameters)
    share = f32(1 / rows)
    centre, spread, total = work[0], work[1], work[2]
    for p in range(count):
        centre[p] = spread[p] = total[p] = 0
    for row in range(rows):
        for p in range(count):
            centre[p] += gradients[row, p] * share
            spread[p] += gradients[row, p] * gradients[row, p] * share
    if reach > 0:
        floor = LEAST_DISPERSION * LEAST_DISPERSION
        for p in range(count):
            variance = spread[p] - centre[p] * centre[p]
            spread[p] = variance if variance > floor else floor
        for _ in range(SCALE_STEPS):
            for row in range(rows):
                for p in range(count):
                    squared = (gradients[row, p] - centre[p]) * (gradients[row, p] - centre[p])
                    total[p] += squared / (squared + spread[p])
            for p in range(count):
                variance = spread[p] * total[p] * (share / NORMAL_CHI)
                spread[p], total[p] = variance if variance > floor else floor, 0
        for p in range(count):
            spread[p] = f32(reach) * np.sqrt(spread[p])
        for _ in range(LOCATION_STEPS):
            for row in range(rows):
                for p in range(count):
                    pull = gradients[row, p] - centre[p]
                    pull = pull if pull < spread[p] else spread[p]
                    total[p] += pull if pull > -spread[p] else -spread[p]
            for p in range(count):
                centre[p], total[p] = centre[p] + total[p] * share, 0
    for p in range(count):
        moved = parameters[p] + f32(rate) * centre[p]
        moved = moved if moved < LARGEST_WEIGHT else LARGEST_WEIGHT
        moved = moved if moved > -LARGEST_WEIGHT else -LARGEST_WEIGHT
        parameters[p] = moved if abs(moved) > SMALLEST_WEIGHT else f32(0)


@kernel
def _contrast(
    weights: Floats,
    bias: Floats,
    data: Floats,
    data_hidden: Floats,
    echo: Floats,
    echo_hidden: Floats,
    gradients: Floats,
    emphasis: Floats,
    work: Floats,
    rate: float,
    reach: float,
) -> None:
    """Eq. 17-21 for one outer layer, a few units at a time so that the gradients stay in cache."""
    rows, hidden = data_hidden.shape
    flat = weights.reshape(weights.size)
    by_unit = gradients.reshape(rows, _UNITS_AT_ONCE, hidden)
    for first in range(0, len(bias), _UNITS_AT_ONCE):
        units = min(len(bias) - first, _UNITS_AT_ONCE)
        for row in range(rows):
            for unit in range(units):
                seen = emphasis[row] * data[row, first + unit]
                echoed = emphasis[row] * echo[row, first + unit]
                for j in range(hidden):
                    by_unit[row, unit, j] = (
                        seen * data_hidden[row, j] - echoed * echo_hidden[row, j]
                    )
        _ascend(flat[first * hidden : (first + units) * hidden], gradients, work, rate, reach)
    _contrast_bias(bias, data, echo, emphasis, work, rate, reach)


@kernel
def _contrast_bias(
    bias: Floats,
    data: Floats,
    echo: Floats,
    emphasis: Floats,
    work: Floats,
    rate: float,
    reach: float,
) -> None:
    gradients = np.empty((len(data), len(bias)), f32)
    for row in range(len(data)):
        for unit in range(len(bias)):
            gradients[row, unit] = emphasis[row] * (data[row, unit] - echo[row, unit])
    _ascend(bias, gradients, work, rate, reach)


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
    padded = (rows + 15) // 16 * 16  # whole vectors, where the inner loop runs across rows
    data, echo = np.empty((rows, width), f32), np.empty((rows, width), f32)
    inputs, across = np.empty((rows, hidden), f32), np.zeros((hidden, padded), f32)
    data_hidden, echo_hidden = np.empty((rows, hidden), f32), np.empty((rows, hidden), f32)
    gradients = np.empty((rows, _UNITS_AT_ONCE * hidden), f32)
    work = np.empty((3, _UNITS_AT_ONCE * hidden + width + len(class_bias)), f32)
    raw, guesses = np.empty((rows, width), f32), np.empty(rows, np.int64)
    for batch in range(len(errors)):
        truth = labels[batch * rows : (batch + 1) * rows]
        emphasis = row_weights[batch * rows : (batch + 1) * rows]
        for row in range(rows):
            while state.classes <= truth[row]:
                # The later a class comes the rarer it is, and the less it may upset the others.
                class_bias[state.classes] = -LARGEST_WEIGHT * state.batches / (state.batches + 20)
                state.classes += 1
            for i in range(width):
                value = features[batch * rows + row, i]
                if not abs(value) <= LARGEST_INPUT:
                    value = math.copysign(LARGEST_INPUT, value) if math.isfinite(value) else 0
                raw[row, i] = data[row, i] = INPUT_GAIN * value
        state.batches += 1
        classes = state.classes
        chances = np.empty((classes, padded))

        # With suspects about, two Gibbs steps come before the chain: to score, and to gate.
        lead = 2 if gated and _hide_suspects(noise, raw, data) else 0
        for step in range(-lead, gibbs_steps):
            visible = raw if step == -lead else data if step <= 0 else echo
            _hidden_inputs(weights, hidden_bias, visible, inputs)
            if step == 0:
                _hidden_means(class_weights, inputs, truth, data_hidden)
            _class_chances(class_weights, class_bias, inputs, across, chances)
            _draw_classes(_next_key(state), chances, guesses)
            _hidden_means(class_weights, inputs, guesses, echo_hidden)
            _draw_visible(_next_key(state), weights, visible_bias, echo_hidden, across, echo)
            if step == -lead:
                errors[batch] = _score(state, raw, echo, truth, chances, emphasis)
            elif step == -1:
                _gate(noise, raw, echo, data)
        _hidden_inputs(weights, hidden_bias, echo, inputs)
        _hidden_means(class_weights, inputs, guesses, echo_hidden)

        told, guessed = np.empty((rows, classes), f32), np.empty((rows, classes), f32)
        for row in range(rows):
            for k in range(classes):
                told[row, k], guessed[row, k] = k == truth[row], k == guesses[row]
        step_by = gradients, emphasis, work, rate, reach
        _contrast(weights, visible_bias, data, data_hidden, echo, echo_hidden, *step_by)
        known_weights, known_bias = class_weights[:classes], class_bias[:classes]
        _contrast(known_weights, known_bias, told, data_hidden, guessed, echo_hidden, *step_by)
        _contrast_bias(hidden_bias, data_hidden, echo_hidden, emphasis, work, rate, reach)
