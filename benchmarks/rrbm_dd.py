"""How many drifts RRBM-DD catches, and at what price in false alarms.

    python benchmarks/rrbm_dd.py                  # the table in docs/rrbm-dd.md
    python benchmarks/rrbm_dd.py --variants
    python benchmarks/rrbm_dd.py --speed
    python benchmarks/rrbm_dd.py --set robust_gradient=false --set alpha=1e-3

The defaults were tuned on seeds 0 to 5, so measure on others.
"""

import argparse
import json
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftsieve.detectors import RRBMDD
from driftsieve.detectors.rrbm.detector import PRESETS
from driftsieve.streams.batch import concat
from driftsieve.streams.concepts import FAMILIES
from driftsieve.streams.generators import LABEL, GeneratedStream

ROWS = 100_000
DRIFTS = range(20_000, ROWS, 20_000)
TOLERANCE = 3000
CONDITIONS = {"clean": 0.0, "25% flips": 0.25}
# From a random start, and out of step with the drifts, so that it hits them only by chance.
FLOOR_INTERVAL = 7919
VARIANTS = {f"preset `{name}`": parameters for name, parameters in PRESETS.items()} | {
    "`longest_burst=400`": {"longest_burst": 400},
    "`balance_classes=True`": {"balance_classes": True},
}
LABELLED_SHARE = 0.3


@dataclass
class Tally:
    streams: int = 0
    false_alarms: int = 0
    delays: list[int] = field(default_factory=list)

    def add(self, alarms: NDArray[np.int64]) -> None:
        """The first alarm within the tolerance catches a drift. Every other alarm is false."""
        timely = (alarms[(alarms >= at) & (alarms < at + TOLERANCE)] - at for at in DRIFTS)
        delays = [int(found[0]) for found in timely if len(found)]
        self.streams += 1
        self.delays += delays
        self.false_alarms += len(alarms) - len(delays)

    def cells(self) -> str:
        caught = f"{len(self.delays)} of {self.streams * len(DRIFTS)}"
        delay = f"{np.median(self.delays):.0f}" if self.delays else "-"
        return f"{caught} | {self.false_alarms} | {delay}"


def arrays(family: str, flips: float, seed: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """A stream as numbers, with an indicator for each category."""
    batch = concat(list(GeneratedStream(family, ROWS, drifts=DRIFTS, noise=flips, seed=seed)))
    columns = []
    for name, column in batch.columns.items():
        if pa.types.is_string(column.type):
            codes = column.dictionary_encode().indices.to_numpy()
            columns.append(np.eye(codes.max() + 1)[codes])
        elif name != LABEL:
            columns.append(column.to_numpy())
    return np.column_stack(columns), batch.column(LABEL).to_numpy()


def print_variants(seeds) -> None:
    tallies: dict[str, Tally] = defaultdict(Tally)
    for flips, family, seed in product(CONDITIONS.values(), FAMILIES, seeds):
        x, y = arrays(family, flips, seed)
        for name, parameters in VARIANTS.items():
            tallies[name].add(RRBMDD(seed=seed, **parameters).update_many(x, y))
        labelled = np.random.default_rng(seed).random(ROWS) < LABELLED_SHARE
        alarms = RRBMDD(seed=seed).update_many(x, y, labelled)
        tallies[f"{LABELLED_SHARE:.0%} of the rows labelled"].add(alarms)
    print("| Variant | Drifts caught | False alarms | Median delay, rows |\n|---|---|---|---|")
    for name, tally in tallies.items():
        print(f"| {name} | {tally.cells()} |")


def print_speed() -> None:
    """On Hyperplane, which has 10 features. The best of five passes."""
    x, y = arrays("hyperplane", 0.05, 100)

    def rate(parameters, rows: int, rows_a_call: int) -> str:
        seconds = []
        for _ in range(5):
            detector, started = RRBMDD(**parameters), time.process_time()
            for start in range(0, rows, rows_a_call):
                if rows_a_call == 1:
                    detector.update(x[start], y[start])
                else:
                    call = slice(start, start + rows_a_call)
                    detector.update_many(x[call], y[call])
            seconds.append(time.process_time() - started)
        return f"{float(f'{rows / min(seconds):.3g}'):,.0f}"

    print("| Rows per CPU-second | 10,000 a call | 100 a call | `update` |\n|---|---|---|---|")
    for name, parameters in VARIANTS.items():
        rates = (rate(parameters, *sizes) for sizes in ((ROWS, 10_000), (ROWS, 100), (5000, 1)))
        print(f"| {name} | {' | '.join(rates)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 110))
    parser.add_argument("--set", action="append", default=[], metavar="PARAMETER=JSON")
    parser.add_argument("--variants", action="store_true")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    if options.variants:
        print_variants(options.seeds)
    if options.speed:
        print_speed()
    if options.variants or options.speed:
        return
    parameters = {name: json.loads(text) for name, text in (s.split("=") for s in options.set)}

    tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
    total, floor, rng = Tally(), Tally(), np.random.default_rng(0)
    for condition, flips in CONDITIONS.items():
        for family in FAMILIES:
            for seed in options.seeds:
                detector = RRBMDD(**{"seed": seed} | parameters)
                alarms = detector.update_many(*arrays(family, flips, seed))
                tallies[family, condition].add(alarms)
                total.add(alarms)
                floor.add(np.arange(rng.integers(FLOOR_INTERVAL), ROWS, FLOOR_INTERVAL))
    tallies["all", "both"] = total
    tallies[f"an alarm every {FLOOR_INTERVAL} rows", "both"] = floor

    print("| Stream | Labels | Drifts caught | False alarms | Median delay, rows |")
    print("|---|---|---|---|---|")
    for (family, condition), tally in tallies.items():
        print(f"| {family} | {condition} | {tally.cells()} |")


if __name__ == "__main__":
    main()
