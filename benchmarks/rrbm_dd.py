"""How many drifts RRBM-DD catches, and at what price in false alarms.

    python benchmarks/rrbm_dd.py                  # the table in docs/detectors.md
    python benchmarks/rrbm_dd.py --set robust_gradient=false --set alpha=1e-3

The defaults were tuned on seeds 0 to 5, so measure on others.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftsieve.detectors import RRBMDD
from driftsieve.streams.batch import concat
from driftsieve.streams.concepts import FAMILIES
from driftsieve.streams.generators import LABEL, GeneratedStream

ROWS = 100_000
DRIFTS = range(20_000, ROWS, 20_000)
TOLERANCE = 3000
CONDITIONS = {"clean": 0.0, "25% flips": 0.25}
# From a random start, and out of step with the drifts, so that it hits them only by chance.
FLOOR_INTERVAL = 7919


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 110))
    parser.add_argument("--set", action="append", default=[], metavar="PARAMETER=JSON")
    options = parser.parse_args()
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
