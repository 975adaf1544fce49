"""The thesis's networks: their training, and the grid search for its settings."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftsieve.evaluation.thesis.streams import TRAINING_ROWS, Rows
from driftsieve.evaluation.thesis.training import (
    MOMENTUM,
    OPTIMISERS,
    Cohort,
    Floats,
    Layers,
    random_start,
)
from driftsieve.networks.chain import Chain
from driftsieve.streams.concepts import Labels

BATCH_SIZES = (16, 32, 64, 128)
EPOCHS = (5, 10, 25, 50, 100)
RATES = (0.01, 0.005, 0.001, 0.0005, 0.0001)
FOLDS = 5

_STUCK = 0.8
"""A network that ends below this share of the best start's score never got going."""


class Recipe(NamedTuple):
    batch_size: int
    epochs: int
    optimiser: str
    rate: float

    def __str__(self) -> str:
        return f"{self.optimiser} {self.rate}, {self.epochs} epochs, batch {self.batch_size}"


class Network(NamedTuple):
    layers: Layers
    start: Floats


def predict(layers: Layers, points: NDArray[np.floating]) -> Labels:
    wide = tuple((weight.astype(np.float64), bias.astype(np.float64)) for weight, bias in layers)
    return Chain(wide).predict(points)


def matthews(labels: Labels, predictions: Labels) -> float:
    """The Matthews correlation, for any number of classes. It is 0 for a constant prediction."""
    rows, classes = len(labels), max(labels.max(), predictions.max()) + 1
    true, said = (np.bincount(each, minlength=classes) / rows for each in (labels, predictions))
    spread = np.sqrt((1 - true @ true) * (1 - said @ said))
    return float((np.mean(labels == predictions) - true @ said) / spread) if spread else 0.0


def train(
    rows: Rows,
    widths: tuple[int, ...],
    recipe: Recipe,
    seed: int,
    starts: int,
    momentum: float = MOMENTUM,
) -> list[Network]:
    """Networks from this many random starts, in the order drawn, less those that got stuck.

    With two hidden units, both often die before they have learned anything.
    """
    points, labels = _training_rows(rows)
    drawn = [random_start(widths, np.random.default_rng([seed, 4, n])) for n in range(starts)]
    cohort = Cohort(widths, drawn, [recipe.optimiser] * starts, [recipe.rate] * starts, momentum)
    shuffles = [np.random.default_rng([seed, 5, n]) for n in range(starts)]
    for _ in range(recipe.epochs):
        order = np.stack([rng.permutation(len(labels)) for rng in shuffles], axis=1)
        cohort.run_epoch(points, labels, order, recipe.batch_size)
    networks = [Network(cohort.layers(lane), start) for lane, start in enumerate(drawn)]
    scores = [matthews(labels, predict(network.layers, points)) for network in networks]
    least = min(_STUCK * max(scores), max(scores))
    return [network for network, score in zip(networks, scores, strict=True) if score >= least]


def grid_search(
    rows: Rows, widths: tuple[int, ...], start: Floats, seed: int, epochs: tuple[int, ...] = EPOCHS
) -> dict[Recipe, float]:
    """Each recipe's mean Matthews correlation over five folds of the training rows."""
    points, labels = _training_rows(rows)
    held_out = np.arange(TRAINING_ROWS).reshape(FOLDS, -1)
    kept = np.stack([np.delete(held_out, fold, axis=0).ravel() for fold in range(FOLDS)], axis=1)
    lanes = list(product(OPTIMISERS, RATES, range(FOLDS)))
    optimisers, rates, folds = zip(*lanes, strict=True)
    scores: dict[Recipe, float] = {}
    for batch_size in BATCH_SIZES:
        cohort = Cohort(widths, [start] * len(lanes), optimisers, rates)
        rng = np.random.default_rng([seed, 6])
        # A shorter training is the beginning of a longer one.
        for epoch in range(1, max(epochs) + 1):
            order = rng.permuted(kept, axis=0).take(folds, axis=1)
            cohort.run_epoch(points, labels, order, batch_size)
            for lane, (optimiser, rate, fold) in enumerate(lanes if epoch in epochs else ()):
                predictions = predict(cohort.layers(lane), points[held_out[fold]])
                recipe = Recipe(batch_size, epoch, optimiser, rate)
                score = matthews(labels[held_out[fold]], predictions)
                scores[recipe] = scores.get(recipe, 0) + score / FOLDS
    return scores


def _training_rows(rows: Rows) -> tuple[Floats, Labels]:
    return rows.points[:TRAINING_ROWS].astype(np.float32, "C"), rows.labels[:TRAINING_ROWS]
