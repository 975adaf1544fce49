"""What the benchmarks of whole commands share: their stream, their clock and their table."""

import gc
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from pipe_tables import head, line

from driftsieve.streams.attacks import Attack, inject
from driftsieve.streams.generators import GeneratedStream

# The brokers and child processes are those of the tests.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# A child's peak memory starts at that of its parent, so a small process stands between.
_STOPWATCH = """
import os, sys, time
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{used.ru_utime + used.ru_stime} {time.perf_counter() - started} {used.ru_maxrss / 1000}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_mb: float
    output: str = ""


def busy_stream(concept, rows: int, seed: int = 1000):
    """5% label noise, and in each 100,000 rows a drift, a flip campaign and a burst."""
    starts = range(0, rows - 99_999, 100_000)
    drifts = [start + 30_000 for start in starts]
    stream = GeneratedStream(concept, rows, drifts=drifts, noise=0.05, seed=seed)
    attacks = [Attack("flip", start + 50_000, 5000) for start in starts]
    attacks += [Attack("concept", start + 80_000, 250) for start in starts]
    for part in inject(stream, attacks, label="label", adversarial_rows=stream.adversarial_rows):
        yield part.batch


def cost_of(*command, cwd=None, environment=None, stdin=None, statuses=(0,)) -> Cost:
    """Run a process to its end. CPU time is that of all its threads and children, with start-up.

    A variable that is None in `environment` is unset.
    """
    variables = os.environ | ONE_THREAD | (environment or {})
    result = subprocess.run(
        [sys.executable, "-IS", "-c", _STOPWATCH, *map(str, command)],
        cwd=cwd,
        env={name: str(value) for name, value in variables.items() if value is not None},
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    output, _, figures = result.stdout.rstrip().rpartition("\n")
    if result.returncode not in statuses:
        raise RuntimeError(f"{command} failed:\n{output[-3000:]}")
    cpu_seconds, wall_seconds, peak_mb = map(float, figures.split())
    return Cost(cpu_seconds, wall_seconds, peak_mb, output)


def cost_of_call(call) -> Cost:
    """Its memory is what it adds to this process at its peak."""
    gc.freeze()  # Or one collection over the inputs would outweigh a short call.
    Path("/proc/self/clear_refs").write_text("5")
    before, wall, cpu = peak_mb_of("self"), time.perf_counter(), time.process_time()
    call()
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    return Cost(cpu, wall, peak_mb_of("self") - before)


def peak_mb_of(process: int | str) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1000


def rounded(number: float) -> str:
    """To three figures."""
    return f"{float(f'{number:.3g}'):,.12g}"


def print_rates(title: str, rates: dict[str, float], peer: str) -> None:
    head(title, "Rows per CPU-second", f"Against {peer}")
    for name, rate in rates.items():
        line(name, rounded(rate), f"{rate / rates[peer]:.1f} times")
