"""Times each scalar detector beside River's and MOA's, on the same stream of errors.

python benchmarks/detectors.py [--moa path/to/moa.jar] [NAME ...]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from pipe_tables import head, line
from river import drift
from timing import cost_of

from driftsieve.detectors import catalogue

SCALAR = [name for name in catalogue.NAMES if catalogue.find(name).takes != "records"]
MOA = {
    "ADWIN": "ADWINChangeDetector",
    "DDM": "DDM",
    "ECDD": "EWMAChartDM",
    "EDDM": "EDDM",
    "HDDMA": "HDDM_A_Test -t One-sided",
    "HDDMW": "HDDM_W_Test -t One-sided",
    "PageHinkley": "PageHinkleyDM",
    "RDDM": "RDDM",
}
# A threshold of 0.015 would alarm on every error.
PARAMETERS = {"Threshold": {"threshold": 1.0}}
VALUES, SINGLE_VALUES, SMALL_BATCH, CONCEPT = 1_000_000, 50_000, 100, 10_000
PASSES = 9
COLUMNS = (
    "Detector",
    "`update_many`, ns a value",
    "Times River",
    "Times MOA",
    f"In batches of {SMALL_BATCH}, ns",
    "Times River",
    "`update`, ns",
    "Times River",
)


def errors(seed: int) -> np.ndarray:
    """An error rate between 5% and 40%, drawn again for each concept."""
    rng = np.random.default_rng(seed)
    rates = np.repeat(rng.uniform(0.05, 0.4, VALUES // CONCEPT), CONCEPT)
    return (rng.random(VALUES) < rates).astype(np.float64)


def one_by_one(detector, values) -> int:
    alarms = 0
    for value in values:
        detector.update(value)
        if detector.drift_detected:
            alarms += 1
    return alarms


def in_batches(detector, batches) -> None:
    for batch in batches:
        detector.update_many(batch)


def nanoseconds(runs: dict) -> dict[str, float]:
    """The best CPU time for a value. The runs take turns, so that each meets the same load."""
    best = dict.fromkeys(runs, np.inf)
    for _ in range(PASSES):
        for name, (feed, detector, values) in runs.items():
            fresh, count = detector.clone(), len(values) * np.size(values[0])
            started = time.process_time_ns()
            feed(fresh, values)
            best[name] = min(best[name], (time.process_time_ns() - started) / count)
    return best


def moa_nanoseconds(jar: Path, name: str, values: np.ndarray) -> float:
    """In a JVM of its own, so that the call is compiled for this one detector."""
    timer = Path(__file__).with_name("DetectorTimer.java")
    with tempfile.NamedTemporaryFile() as file:
        values.astype(">f8").tofile(file.name)
        output = cost_of("java", "-cp", jar, timer, MOA[name], file.name, 2 * PASSES).output
    return 1e9 / float(output.split()[-1])


def in_river(name: str, values: np.ndarray) -> tuple | None:
    """River's detector of this name, if it has one, and the values as it should get them."""
    river = getattr(drift, name, None) or getattr(drift.binary, name, None)
    # River's FHDDM looks for a fall, and its KSWIN would take minutes.
    theirs = {"FHDDM": 1 - values, "KSWIN": values[:2000]}.get(name, values)
    return river and (river(), theirs.tolist())


def row(name: str, values: np.ndarray, jar: Path | None) -> list[str]:
    ours, singles = catalogue.build(name, PARAMETERS.get(name)), values[:SINGLE_VALUES]
    runs = {
        "whole": (in_batches, ours, [values]),
        "small": (in_batches, ours, list(values.reshape(-1, SMALL_BATCH))),
        "single": (one_by_one, ours, singles.tolist()),
    }
    if peer := in_river(name, singles):
        runs["River"] = one_by_one, *peer
    times = nanoseconds(runs)
    if jar and name in MOA:
        times["MOA"] = moa_nanoseconds(jar, name, values)

    def cells(way: str, *peers: str) -> list[str]:
        ratios = [f"{times[peer] / times[way]:.1f}" if peer in times else "" for peer in peers]
        return [f"{times[way]:.1f}", *ratios]

    return [
        name,
        *cells("whole", "River", "MOA"),
        *cells("small", "River"),
        *cells("single", "River"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=SCALAR, help="all of them by default")
    parser.add_argument("--moa", type=Path, help="the jar in the capymoa wheel")
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    values = errors(options.seed)
    head(*COLUMNS)
    for name in options.names:
        line(*row(catalogue.find(name).name, values, options.moa))


if __name__ == "__main__":
    main()
