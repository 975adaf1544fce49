"""Times the generators beside MOA's and River's, each in its usual size.

python benchmarks/generators.py --moa path/to/moa.jar
"""

import argparse
import time
import timeit
from collections import deque
from pathlib import Path

from pipe_tables import head, line
from river.datasets import synth
from timing import cost_of

from driftsieve.streams.generators import GeneratedStream

PASSES = 5
RIVER_ROWS = 20_000
# SEA and Hyperplane have label noise in MOA by default, so ours get the same.
GENERATORS = {
    "sea": (0.1, "SEAGenerator", synth.SEA(noise=0.1)),
    "hyperplane": (0.05, "HyperplaneGenerator", synth.Hyperplane()),
    "led": (0, "LEDGenerator", synth.LED(noise_percentage=0.1, irrelevant_features=True)),
    "rbf": (0, "RandomRBFGenerator", synth.RandomRBF()),
    "tree": (0, "RandomTreeGenerator", synth.RandomTree()),
}


def rate(stream, rows: int, passes: int = PASSES) -> float:
    seconds = timeit.repeat(lambda: deque(stream, 0), "pass", time.process_time, passes, 1)
    return rows / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moa", type=Path, required=True, help="the jar in the capymoa wheel")
    parser.add_argument("--rows", type=int, default=2_000_000)
    options = parser.parse_args()
    timer = "java", "-cp", options.moa, Path(__file__).with_name("GeneratorTimer.java")
    head("Thousand rows per CPU-second", "driftsieve", "MOA", "River", "Against MOA")
    for name, (noise, moa_name, river) in GENERATORS.items():
        ours = rate(GeneratedStream(name, options.rows, noise=noise, seed=1000), options.rows)
        moa = float(cost_of(*timer, f"generators.{moa_name}", options.rows, PASSES).output)
        rates = ours, moa, rate(river.take(RIVER_ROWS), RIVER_ROWS, passes=1)
        line(f"`{name}`", *(f"{each / 1000:,.0f}" for each in rates), f"{ours / moa:.1f} times")


if __name__ == "__main__":
    main()
