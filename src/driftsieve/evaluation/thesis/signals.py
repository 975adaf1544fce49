"""What a detector is given for each row: the network's error, and its epsilon*."""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from driftsieve.evaluation.thesis.networks import predict
from driftsieve.evaluation.thesis.plan import Seconds
from driftsieve.evaluation.thesis.streams import Rows, Signals
from driftsieve.evaluation.thesis.training import Layers
from driftsieve.streams.concepts import Points
from driftsieve.verifier import EpsilonStar, epsilon_star


def distances(layers: Layers, points: Points) -> EpsilonStar:
    return _verify(_module(layers), points)


def measure(layers: Layers, rows: Rows) -> Signals:
    wrong = predict(layers, rows.points) != rows.labels
    result = distances(layers, rows.points[wrong])
    epsilon = np.zeros(len(wrong))
    # Rounded, since the grid's 0.015 must not pass a threshold of 0.015 by its last bit.
    epsilon[wrong] = np.where(result.usable, result.epsilon.round(3), np.nan)
    return Signals(rows.points, wrong, epsilon, int((~result.exact).sum()))


def time_values(layers: Layers, points: Points, singles: int) -> Seconds:
    """Times all the points in one call, and a spread of `singles` of them in a call each."""
    model = _module(layers)

    def seconds(work: Callable[[Points], object], batch: Points) -> float:
        started = time.perf_counter()
        work(batch)
        return (time.perf_counter() - started) / len(batch)

    def forward(batch: Points) -> object:
        with torch.no_grad():
            return model(torch.tensor(batch, dtype=torch.float32)).argmax()

    def verify(batch: Points) -> object:
        return _verify(model, batch)

    chosen = points[np.linspace(0, len(points) - 1, singles, dtype=int), None]
    # The first calls of a process load code.
    forward(points), verify(points)
    return Seconds(
        [seconds(forward, point) for point in chosen],
        [seconds(verify, point) for point in chosen],
        seconds(verify, points),
    )


def _verify(model: nn.Module, points: Points) -> EpsilonStar:
    return epsilon_star(model, points, clip=False, device="cpu")


def _module(layers: Layers) -> nn.Module:
    steps: list[nn.Module] = []
    for weight, bias in layers:
        linear = nn.Linear(*weight.shape[::-1])
        linear.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        steps += [linear, nn.ReLU()]
    return nn.Sequential(*steps[:-1])
