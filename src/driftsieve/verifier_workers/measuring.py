"""Epsilon* for a monitor's misclassified rows, the same in a worker and in a scan."""

import numpy as np
import torch
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.monitor.output import ModelVersion
from driftsieve.verifier import epsilon_star_of_layers


class Measurer:
    """Runs on `device`, which is CUDA by default where there is one."""

    def __init__(self, device: str | None = None) -> None:
        # A model version has at most a thousand rows, too few to pay for more threads.
        torch.set_num_threads(1)
        self.device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("CUDA was asked for, but torch finds no GPU on this machine")

    def measure(self, model: ModelVersion, points: NDArray[np.float32]) -> NDArray[np.float64]:
        """A value for each point, or NaN where nothing could be proved."""
        if points.size == 0:
            return np.full(len(points), np.nan)
        result = epsilon_star_of_layers(model.layers, points, device=self.device)
        return np.where(result.usable, result.epsilon, np.nan)
