"""False alarms, power and speed of the feature-drift signal.

python benchmarks/feature_shift.py [--seed 1000] [--data ../shared/data]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from pipe_tables import head, line
from scipy.signal import lfilter

from driftsieve.joining.feature_shift import FeatureShift
from driftsieve.streams.batch import Batch, concat
from driftsieve.streams.files import open_stream

ROWS, COLUMNS, CHANGE_AT, TRIALS = 1_000_000, 10, 10_100, 50


def shifts_in(table):
    batch, detector = Batch.of(table), FeatureShift()
    parts = (batch.slice(start, start + 5000) for start in range(0, len(batch), 5000))
    return [shift for part in parts for shift in detector.update(part)]


def wandering(rng, rows, memory):
    return lfilter([1], [1, -memory], rng.normal(size=(rows, COLUMNS)), axis=0)


def mixed(rng, rows):
    return {
        "constant": np.ones(rows),
        "often missing": np.where(rng.random(rows) < 0.6, np.nan, rng.normal(size=rows)),
        "country": np.array(list("abcdefghijkl"))[np.minimum(rng.geometric(0.4, rows), 11)],
        "rare flag": rng.random(rows) < 0.002,
        "count": rng.poisson(1, rows),
        "counter": np.arange(rows),
    }


STEADY = {
    "Normal": lambda rng, rows: rng.normal(size=(rows, COLUMNS)),
    "Cauchy": lambda rng, rows: rng.standard_cauchy((rows, COLUMNS)),
    "Constant, missing, categorical and counting columns": mixed,
    "Autocorrelation 0.9": lambda rng, rows: wandering(rng, rows, 0.9),
    "Autocorrelation 0.99": lambda rng, rows: wandering(rng, rows, 0.99),
    "Autocorrelation 0.999": lambda rng, rows: wandering(rng, rows, 0.999),
}
CHANGES = {
    "Mean up by 0.25 deviations": lambda x, rng: x + 0.25,
    "Mean up by 0.5 deviations": lambda x, rng: x + 0.5,
    "Spread doubled": lambda x, rng: 2 * x,
    "A fifth goes missing": lambda x, rng: np.where(rng.random(len(x)) < 0.2, np.nan, x),
    "Mean up by 1 deviation over 10,000 rows": lambda x, rng: (
        x + np.minimum(np.arange(len(x)) / 10_000, 1)
    ),
}


def steady_streams(rng):
    head("Steady stream", "Alarms in 50 streams of 20,000 rows", "In one of a million")
    for name, make in STEADY.items():
        young = sum(len(shifts_in(make(rng, ROWS // TRIALS))) for _ in range(TRIALS))
        line(name, young, len(shifts_in(make(rng, ROWS))))


def changes(rng):
    head("One column of ten changes", "Found, of 50", "Median delay, in rows", "Second alarms")
    for name, change in CHANGES.items():
        found = []
        for _ in range(TRIALS):
            values = rng.normal(size=(30_000, COLUMNS))
            values[CHANGE_AT:, 3] = change(values[CHANGE_AT:, 3], rng)
            found.append([s.row - CHANGE_AT for s in shifts_in(values) if s.row >= CHANGE_AT])
        delays = [each[0] for each in found if each]
        median = f"{np.median(delays):,.0f}" if delays else ""
        line(name, len(delays), median, sum(map(len, found)) - len(delays))


def real_streams(folder, rng):
    head("Real stream", "Rows", "Alarms", "Alarms once shuffled")
    for name in ("elec.csv", "weather.csv", "powersupply.arff", "kddcup.data_10_percent.gz"):
        if name.startswith("kdd"):
            batch = Batch.of(pd.read_csv(folder / name, header=None))
        else:
            with open_stream(folder / name) as stream:
                batch = concat(list(stream))
        features = Batch(dict(list(batch.columns.items())[:-1]), len(batch))
        shuffled = features.take(rng.permutation(len(batch)))
        line(name, f"{len(batch):,}", len(shifts_in(features)), len(shifts_in(shuffled)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    steady_streams(rng)
    changes(rng)
    if options.data.is_dir():
        real_streams(options.data, rng)
    batch, started = Batch.of(rng.normal(size=(ROWS, COLUMNS))), time.process_time()
    shifts_in(batch)
    print(f"\nRows per CPU-second: {ROWS / (time.process_time() - started):,.0f}")


if __name__ == "__main__":
    main()
