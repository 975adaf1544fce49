"""Time epsilon* on the oracle networks, beside other verifiers.

    python benchmarks/verifier.py                  one thread, CPU time
    python benchmarks/verifier.py --device cuda    large batches, wall time

The share exact counts values equal to the oracle's.
Set-up, such as tracing a model, is left out of a peer's time and included in ours.
"""

import os

# Thread pools read these when their libraries load.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import verifier_peers as peers

from driftsieve.verifier import GRID, epsilon_star

ORACLE = Path(__file__).parents[1] / "tests" / "verifier" / "oracle"
# The GPU batch that fills the device for each network.
FULL_BATCH = {"sea": 2**20, "hyperplane": 2**20, "rbf": 2**16, "nonlinear": 2**16}
SECONDS_OF_REPEATS = 1.0


def driftsieve(layers: peers.Layers, device: str) -> peers.Solver:
    model = peers.as_module(layers)
    return lambda points: epsilon_star(model, points, device=device).epsilon


BATCHED = {"driftsieve": driftsieve, "auto_LiRPA CROWN, batched bisection": peers.auto_lirpa}
COMPLETE = {"HiGHS MILP from an attack": peers.highs, "Marabou with bisection": peers.marabou}


def load(name: str) -> tuple[peers.Layers, np.ndarray, np.ndarray]:
    """An oracle file's layers, points and true grid values."""
    with np.load(ORACLE / f"{name}.npz") as file:
        depth = sum(key.startswith("W") for key in file)
        layers = [(file[f"W{index}"], file[f"b{index}"]) for index in range(depth)]
        return layers, file["x"], peers.VALUES[np.searchsorted(GRID, file["eps_lower"])]


def measure(
    solve: peers.Solver, x: np.ndarray, clock: Callable[[], float]
) -> tuple[float, np.ndarray]:
    """The best time of a call, and its values. Only a slow solver is called just once."""
    times: list[float] = []
    solve(x[:1])
    while sum(times) < SECONDS_OF_REPEATS or (len(times) < 3 and sum(times) < 5):
        start = clock()
        values = solve(x)
        times.append(clock() - start)
    return min(times), values


def cell(prepare: Callable, name: str, device: str, batch: int | None) -> str:
    layers, x, truth = load(name)
    if batch is not None:
        x, truth = np.resize(x, (batch, x.shape[1])), np.resize(truth, batch)
    try:
        solve = prepare(layers, device)
    except ModuleNotFoundError as error:
        return f"not installed ({error.name})"
    except (ImportError, AttributeError) as error:
        return f"does not import ({error})"
    seconds, values = measure(solve, x, time.process_time if device == "cpu" else time.perf_counter)
    speed = f"{1e3 * seconds / len(x):.3g} ms" if device == "cpu" else f"{len(x) / seconds:,.0f}/s"
    above = np.count_nonzero(values > truth)
    return f"{speed} ({np.mean(values == truth):.1%}{f', {above} too high' if above else ''})"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--quick", action="store_true", help="skip HiGHS and Marabou")
    arguments = parser.parse_args()
    if arguments.device == "cuda":
        if not torch.cuda.is_available():
            parser.error("torch sees no CUDA device")
        print(f"{torch.cuda.get_device_name()}: values a second, wall time (share exact)\n")
        batches = {"batch 1,024": dict.fromkeys(FULL_BATCH, 1024), "full batch": FULL_BATCH}
    else:
        print("One thread: CPU time a value (share exact)\n")
        batches = {"the file's points": {}, "batch 4,096": dict.fromkeys(FULL_BATCH, 4096)}
    rows = [
        (f"{tool}, {title}", prepare, sizes)
        for title, sizes in batches.items()
        for tool, prepare in BATCHED.items()
    ]
    if arguments.device == "cpu" and not arguments.quick:
        rows += [(tool, prepare, {}) for tool, prepare in COMPLETE.items()]
    print("| |", " | ".join(FULL_BATCH), "|\n" + "|---" * (len(FULL_BATCH) + 1) + "|")
    for title, prepare, sizes in rows:
        cells = [cell(prepare, name, arguments.device, sizes.get(name)) for name in FULL_BATCH]
        print("|", " | ".join([title, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
