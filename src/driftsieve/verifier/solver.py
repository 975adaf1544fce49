"""Searches the points of a checked network, a chunk at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from driftsieve.verifier.balls import RADII, Bracket
from driftsieve.verifier.network import Network
from driftsieve.verifier.search import search

DEFAULT_BUDGET = 20_000

# The most numbers in one working array, of which about thirty are alive at a time.
_CPU_ARRAY_SIZE = 2**18
_GPU_ARRAY_SIZE = 2**27
_GPU_BYTES_PER_NUMBER = 8 * 64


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
    witness: NDArray[np.float64] | None = None
    """If asked for, the input at which `upper` was seen, or a row of NaN."""

    @property
    def usable(self) -> NDArray[np.bool_]:
        """False where 0 only means "unknown". The thesis discards those points (section 4.3.1)."""
        return self.exact | (self.epsilon > 0)


def solve(
    network: Network,
    points: NDArray[np.floating],
    *,
    clip: bool,
    budget: int = DEFAULT_BUDGET,
    witnesses: bool = False,
) -> EpsilonStar:
    """Epsilon* for each of `points`, with at most `budget` domains of branch and bound for each."""
    place = network.layers[0].weight.device
    domains = max(_array_size(place) // network.units, 1)

    def bracket_of(chunk: slice) -> Bracket:
        x = torch.tensor(points[chunk], device=place).double()
        network.check_scale(float(x.abs().max()))
        own = network.take(torch.arange(chunk.start, chunk.start + len(x), device=place))
        return search(
            own, x, clip=clip, budget=budget, witnesses=witnesses, batch_size=domains // 2
        )

    size = max(domains // max(network.classes - 1, 1), 1)
    with torch.inference_mode():
        return in_chunks(bracket_of, points.shape, size, witnesses=witnesses)


def in_chunks(
    bracket_of: Callable[[slice], Bracket], shape: tuple[int, ...], size: int, *, witnesses: bool
) -> EpsilonStar:
    """The result for points of this `shape`, from the brackets of `size` rows at a time."""
    safe, unsafe = np.empty((2, shape[0]), np.int64)
    witness = np.empty(shape) if witnesses else None
    for start in range(0, shape[0], size):
        found = bracket_of(chunk := slice(start, start + size))
        torch.from_numpy(safe[chunk]).copy_(found.safe)
        torch.from_numpy(unsafe[chunk]).copy_(found.unsafe)
        if witness is not None and found.witness is not None:
            torch.from_numpy(witness[chunk]).copy_(found.witness)
    return EpsilonStar(RADII[safe], RADII[safe], RADII[unsafe], unsafe - safe <= 1, witness)


def _array_size(device: torch.device) -> int:
    if device.type == "cpu":
        return _CPU_ARRAY_SIZE
    free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    return min(_GPU_ARRAY_SIZE, free // _GPU_BYTES_PER_NUMBER)
