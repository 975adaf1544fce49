"""What the benchmarks of whole commands share: their stream, their clock and their table."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from driftsieve.streams.attacks import Attack, inject
from driftsieve.streams.generators import GeneratedStream

# The brokers and child processes are those of the tests.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Cost(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    output: str


def busy_stream(concept, rows: int, seed: int = 1000):
    """5% label noise, and in each 100,000 rows a drift, a flip campaign and a burst."""
    starts = range(0, rows - 99_999, 100_000)
    drifts = [start + 30_000 for start in starts]
    stream = GeneratedStream(concept, rows, drifts=drifts, noise=0.05, seed=seed)
    attacks = [Attack("flip", start + 50_000, 5000) for start in starts]
    attacks += [Attack("concept", start + 80_000, 250) for start in starts]
    for part in inject(stream, attacks, label="label", adversarial_rows=stream.adversarial_rows):
        yield part.batch


def cost_of(*command, cwd=None, environment=None) -> Cost:
    """Run a process to its end. CPU time is that of all of its threads, start-up included."""
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | ONE_THREAD | (environment or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed:\n{output}")
    wall = time.perf_counter() - started
    return Cost(usage.ru_utime + usage.ru_stime, wall, output)


def print_rates(title: str, rates: dict[str, float], peer: str) -> None:
    print(f"\n| {title} | Rows per CPU-second | Against {peer} |\n|---|---|---|")
    for name, rate in rates.items():
        print(f"| {name} | {float(f'{rate:.3g}'):,.0f} | {rate / rates[peer]:.1f} times |")
