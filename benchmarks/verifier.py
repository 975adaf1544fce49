"""Time epsilon* on the oracle networks, beside other verifiers.

    python benchmarks/verifier.py                  one thread, CPU time
    python benchmarks/verifier.py --device cuda    large batches, wall time; checks the targets

The share exact counts values equal to the oracle's, or on fresh points those marked exact.
Set-up, such as tracing a model, is left out of a peer's time and included in ours.
"""

import os

# Thread pools read these when their libraries load.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import verifier_peers as peers
from pipe_tables import head, line
from torch import nn

from driftsieve.verifier import GRID, epsilon_star

ORACLE = Path(__file__).parents[1] / "tests" / "verifier" / "oracle"
# The GPU batch that fills the device for each network.
FULL_BATCH = {"sea": 2**20, "hyperplane": 2**20, "rbf": 2**16, "nonlinear": 2**16}
# Twice what auto_LiRPA's alpha-CROWN reaches on an H100 at its best batch; a million on hyperplane.
GPU_TARGET = {"sea": 308_000, "hyperplane": 1_000_000, "rbf": 5440, "nonlinear": 4780}
SECONDS_OF_REPEATS = 1.0


class Timing(NamedTuple):
    seconds: float
    """For one value."""
    share_exact: float
    too_high: int = 0


def driftsieve(layers: peers.Layers, device: str) -> peers.Solver:
    model = peers.as_module(layers)
    return lambda points: epsilon_star(model, points, device=device).epsilon


def driftsieve_singly(layers: peers.Layers, device: str) -> peers.Solver:
    solve = driftsieve(layers, device)
    return lambda points: np.concatenate([solve(x[None]) for x in points])


COMPLETE = {"HiGHS MILP from an attack": peers.highs, "Marabou with bisection": peers.marabou}


def load(name: str) -> tuple[peers.Layers, np.ndarray, np.ndarray]:
    """An oracle file's layers, points and true grid values."""
    with np.load(ORACLE / f"{name}.npz") as file:
        depth = sum(key.startswith("W") for key in file)
        layers = [(file[f"W{index}"], file[f"b{index}"]) for index in range(depth)]
        return layers, file["x"], peers.VALUES[np.searchsorted(GRID, file["eps_lower"])]


def best_of(solve: Callable, x: np.ndarray, device: str) -> tuple[float, np.ndarray]:
    """The best time for a value, and the answer. Only a slow solver is called just once."""
    clock = time.process_time if device == "cpu" else time.perf_counter
    times: list[float] = []
    solve(x[:1])
    while sum(times) < SECONDS_OF_REPEATS or (len(times) < 3 and sum(times) < 5):
        start = clock()
        answer = solve(x)
        times.append(clock() - start)
    return min(times) / len(x), answer


def on_oracle(prepare: Callable, name: str, device: str, batch: int | None = None) -> Timing | str:
    layers, x, truth = load(name)
    if batch is not None:
        x, truth = np.resize(x, (batch, x.shape[1])), np.resize(truth, batch)
    try:
        solve = prepare(layers, device)
    except ModuleNotFoundError as error:
        return f"not installed ({error.name})"
    except (ImportError, AttributeError) as error:
        return f"does not import ({error})"
    seconds, values = best_of(solve, x, device)
    return Timing(seconds, np.mean(values == truth), np.count_nonzero(values > truth))


def fresh_points(name: str, count: int) -> tuple[nn.Module, np.ndarray]:
    """An oracle network, and points scattered around the file's."""
    layers, x, _ = load(name)
    x = np.resize(x, (count, x.shape[1]))
    return peers.as_module(layers), np.random.default_rng(1000).normal(x, 0.02).clip(0, 1)


def wide_network() -> tuple[nn.Module, np.ndarray]:
    """A 115-256-256-11 network trained on overlapping clusters, and 40 rows that it gets wrong."""
    torch.manual_seed(1000)
    centres, cluster = 0.07 * torch.randn(50, 115), torch.randint(50, (30_000,))
    x, y = (centres[cluster] + 0.2 * torch.randn(30_000, 115)).clamp(-0.5, 0.5), cluster % 11
    model = nn.Sequential(
        nn.Linear(115, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 11)
    )
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    for rows in torch.randint(25_000, (800, 128)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimiser.step()
    wrong = x[model(x).argmax(1) != y][-40:]
    model[0].bias.data -= 0.5 * model[0].weight.data.sum(1)
    return model, (wrong + 0.5).numpy()


def on_points(model: nn.Module, x: np.ndarray, device: str, **options) -> Timing:
    seconds, exact = best_of(
        lambda points: epsilon_star(model, points, device=device, **options).exact, x, device
    )
    return Timing(seconds, exact.mean())


def row(title: str, timings: list, device: str) -> list:
    def cell(timing: Timing | str) -> str:
        if isinstance(timing, str):
            return timing
        seconds, share, above = timing
        speed = f"{1e3 * seconds:.3g} ms" if device == "cpu" else f"{1 / seconds:,.0f}/s"
        return f"{speed} ({share:.1%}{f', {above} too high' if above else ''})"

    line(title, *map(cell, timings))
    return timings


def oracle_row(title: str, prepare: Callable, device: str, batches: dict | None = None) -> list:
    timings = [on_oracle(prepare, name, device, (batches or {}).get(name)) for name in FULL_BATCH]
    return row(title, timings, device)


def on_cpu(*, with_complete_peers: bool) -> None:
    print("One thread: CPU time a value (share exact)")
    head("", *FULL_BATCH)
    large = dict.fromkeys(FULL_BATCH, 4096)
    oracle_row("driftsieve, a point a call", driftsieve_singly, "cpu")
    ours = {
        batch: oracle_row(f"driftsieve, {batch}", driftsieve, "cpu", sizes)
        for batch, sizes in (("the file's points", None), ("batch 4,096", large))
    }
    fresh = [on_points(*fresh_points(name, 4096), "cpu") for name in FULL_BATCH]
    row("driftsieve, 4,096 fresh points", fresh, "cpu")
    oracle_row("auto_LiRPA CROWN, batch 4,096", peers.auto_lirpa, "cpu", large)
    if not with_complete_peers:
        return
    theirs = [oracle_row(title, prepare, "cpu") for title, prepare in COMPLETE.items()]
    if installed := [timings for timings in theirs if isinstance(timings[0], Timing)]:
        best = [min(column).seconds for column in zip(*installed, strict=True)]
        for batch, timings in ours.items():
            ratios = [f"{peer / own.seconds:,.0f}" for peer, own in zip(best, timings, strict=True)]
            row(f"Times the best exact peer, {batch}", ratios, "cpu")


def on_gpu() -> list[str]:
    """Print the timings, and return the targets that were missed."""
    print(f"{torch.cuda.get_device_name()}: values a second, wall time (share exact)")
    head("", *FULL_BATCH)
    for title, sizes in (("batch 1,024", dict.fromkeys(FULL_BATCH, 1024)), ("full", FULL_BATCH)):
        oracle_row(f"auto_LiRPA CROWN, {title}", peers.auto_lirpa, "cuda", sizes)
        ours = oracle_row(f"driftsieve, {title}", driftsieve, "cuda", sizes)
    missed = []
    for (name, target), timing in zip(GPU_TARGET.items(), ours, strict=True):
        if timing.share_exact < 1 or 1 / timing.seconds < target:
            missed.append(f"{name}: not all exact at {target:,} values a second")
        model, x = fresh_points(name, 1024)
        cpu, cuda = (epsilon_star(model, x, device=each).epsilon for each in ("cpu", "cuda"))
        if (cpu != cuda).any():
            missed.append(f"{name}: {np.count_nonzero(cpu != cuda)} values differ from the CPU's")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--quick", action="store_true", help="skip HiGHS and Marabou")
    arguments = parser.parse_args()
    device, missed = arguments.device, []
    if device == "cpu":
        on_cpu(with_complete_peers=not arguments.quick)
    elif torch.cuda.is_available():
        missed = on_gpu()
    else:
        parser.error("torch sees no CUDA device")
    budgets = (0, 200, 2000, 20_000)
    head("", *(f"budget {budget:,}" for budget in budgets))
    model, x = wide_network()
    row("115-256-256-11", [on_points(model, x, device, budget=each) for each in budgets], device)
    if missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
