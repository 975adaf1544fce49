"""Searches the points of a checked network, a chunk at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from driftsieve.verifier.balls import RADII
from driftsieve.verifier.network import Arrays, Network
from driftsieve.verifier.search import search

# The most numbers in one working array, of which about ten are alive at a time.
_CPU_ARRAY_SIZE = 2**22
_GPU_ARRAY_SIZE = 2**28
_GPU_BYTES_PER_NUMBER = 8 * 16


@dataclass(frozen=True, eq=False)
class EpsilonStar:
    """One entry a point. The distance to the decision boundary is in `[lower, upper]`."""

    epsilon: NDArray[np.float64]
    """The largest grid radius proved safe, or 0. Never above the true grid value."""
    lower: NDArray[np.float64]
    """No class ties or beats the predicted one nearer than this."""
    upper: NDArray[np.float64]
    """A class was seen to do so within this radius. Infinite if none was."""
    exact: NDArray[np.bool_]
    """`epsilon` is the true grid value: the next radius is unsafe, or there is none."""

    @property
    def usable(self) -> NDArray[np.bool_]:
        """False where 0 only means "unknown". The thesis discards those points (section 4.3.1)."""
        return self.exact | (self.epsilon > 0)


def solve(
    arrays: Sequence[Arrays], points: NDArray[np.floating], place: torch.device, *, clip: bool
) -> EpsilonStar:
    epsilon, upper = np.empty(len(points)), np.empty(len(points))
    exact = np.empty(len(points), dtype=np.bool_)
    with torch.inference_mode():
        network, radii = Network(arrays, place), torch.tensor(RADII, device=place)
        size = _chunk_size(network, place)
        for start in range(0, len(points), size):
            chunk = slice(start, start + size)
            rows = torch.tensor(points[chunk], device=place).double()
            safe, unsafe = search(network, rows, clip=clip)
            torch.from_numpy(epsilon[chunk]).copy_(radii[safe])
            torch.from_numpy(upper[chunk]).copy_(radii[unsafe])
            torch.from_numpy(exact[chunk]).copy_(unsafe - safe <= 1)
    return EpsilonStar(epsilon, epsilon.copy(), upper, exact)


def _chunk_size(network: Network, device: torch.device) -> int:
    """How many points keep every working array within its limit, even if no ReLU is stable."""
    limit = _CPU_ARRAY_SIZE
    if device.type == "cuda":
        free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
        limit = min(_GPU_ARRAY_SIZE, free // _GPU_BYTES_PER_NUMBER)
    rows = max([network.widths[-1], *(2 * width for width in network.widths[2:-1])])
    return max(1, limit // (rows * max(network.widths[:-1])))
