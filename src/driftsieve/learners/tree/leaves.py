"""What a leaf learns from a row, and its two ways to answer: majority class and naive Bayes."""

import math

import numpy as np

from driftsieve.compiled import lean_kernel
from driftsieve.learners.tree.nodes import (
    COUNT,
    HIGHEST,
    LOG_HEIGHT,
    LOWEST,
    MEAN,
    NONE,
    SCATTER,
    SHARPNESS,
    Floats,
    Parts,
)

# Added to the log of every density, so that a class with no value of a feature is far behind.
_SEEN = 50.0
_SHARPEST = 1e60
# Without a limit, a value that fits no class would drown what the other features say.
_GREATEST_SURPRISE = 1000.0
# Products of more probabilities than this could underflow.
_LONGEST_PRODUCT = 24


@lean_kernel
def observe(tree: Parts, leaf: int, row: Floats, label: int) -> None:
    tree.class_counts[leaf, label] += 1
    tree.nodes[leaf].rows += 1
    moments = tree.moments[leaf]
    for feature in range(len(row)):
        value = row[feature]
        if np.isnan(value):
            continue
        count = moments[feature, COUNT, label] + 1
        moments[feature, COUNT, label] = count
        first = tree.features[feature].first_tally
        if first != NONE:
            tree.tallies[leaf, first + int(value), label] += 1
            continue
        if count == 1:
            moments[feature, LOWEST, label] = moments[feature, HIGHEST, label] = value
        moments[feature, LOWEST, label] = min(moments[feature, LOWEST, label], value)
        moments[feature, HIGHEST, label] = max(moments[feature, HIGHEST, label], value)
        offset = value - moments[feature, MEAN, label]
        mean = moments[feature, MEAN, label] + offset / count
        scatter = moments[feature, SCATTER, label] + offset * (value - mean)
        moments[feature, MEAN, label], moments[feature, SCATTER, label] = mean, scatter
        # The log of the normal density is LOG_HEIGHT - SHARPNESS * (value - MEAN)^2.
        sharpness, log_height = _SHARPEST, 0.0
        if scatter * _SHARPEST > count:
            sharpness = 0.5 * (count - 1) / scatter
            log_height = 0.5 * math.log(sharpness / math.pi)
        moments[feature, SHARPNESS, label] = sharpness
        moments[feature, LOG_HEIGHT, label] = _SEEN + log_height


@lean_kernel
def largest(values: Floats) -> int:
    best = 0
    for index in range(1, len(values)):
        if values[index] > values[best]:
            best = index
    return best


@lean_kernel
def bayes_class(tree: Parts, leaf: int, row: Floats, scores: Floats, odds: Floats) -> int:
    """The likeliest class if features were independent. `scores` and `odds` are working space."""
    classes, moments, factors = len(scores), tree.moments[leaf], 0
    for label in range(classes):
        scores[label], odds[label] = 0.0, tree.class_counts[leaf, label]
    for feature in range(len(row)):
        value, layout = row[feature], tree.features[feature]
        if layout.first_tally == NONE:
            if not np.isnan(value):
                mean, sharpness = moments[feature, MEAN], moments[feature, SHARPNESS]
                log_height = moments[feature, LOG_HEIGHT]
                for label in range(classes):
                    offset = value - mean[label]
                    surprise = sharpness[label] * offset * offset
                    scores[label] += log_height[label] - min(surprise, _GREATEST_SURPRISE)
        elif value < layout.categories:
            tallies = tree.tallies[leaf, layout.first_tally + int(value)]
            counts, categories = moments[feature, COUNT], float(layout.categories)
            for label in range(classes):
                odds[label] *= (tallies[label] + 1) / (counts[label] + categories)
            factors += 1
            if factors % _LONGEST_PRODUCT == 0:
                _fold(scores, odds)
    _fold(scores, odds)
    return largest(scores)


@lean_kernel
def _fold(scores: Floats, odds: Floats) -> None:
    for label in range(len(scores)):
        scores[label] += math.log(odds[label]) if odds[label] > 0 else -np.inf
        odds[label] = 1.0
