"""Times `scan` and `Monitor` beside the adaptive trees of River and MOA, on the same files.

python benchmarks/scan.py [--moa path/to/moa.jar]
"""

import argparse
import csv
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
from river import drift, tree
from timing import busy_stream, cost_of, print_rates

from driftsieve import Monitor
from driftsieve.streams.batch import concat
from driftsieve.streams.concepts import Hyperplane, RandomRBF
from driftsieve.streams.writers import RowWriter

RIVER = "River's adaptive tree with ADWIN"
RIVER_ROWS = 30_000
SCAN = (sys.executable, "-m", "driftsieve", "scan", "--label", "label")


def write_arff(path: Path, concept, rows: int) -> Path:
    """The same rows as CSV, and as ARFF for MOA."""
    with path.open("wb") as file:
        writer = None
        for batch in busy_stream(concept, rows):
            writer = writer or RowWriter(file, list(batch.columns))
            writer.write(batch)
    with path.open() as source, path.with_suffix(".arff").open("w") as arff:
        *features, label = source.readline().strip().split(",")
        arff.write("@relation stream\n" + "".join(f"@attribute {f} numeric\n" for f in features))
        arff.write(f"@attribute {label} {{{','.join(map(str, range(concept.classes)))}}}\n@data\n")
        arff.writelines(source)
    return path


def river_rate(path: Path) -> float:
    model, detector = tree.HoeffdingAdaptiveTreeClassifier(seed=0), drift.ADWIN()
    started = time.process_time()
    with path.open() as file:
        for row in islice(csv.DictReader(file), RIVER_ROWS):
            label = row.pop("label")
            features = {name: float(value) for name, value in row.items()}
            detector.update(model.predict_one(features) != label)
            model.learn_one(features, label)
    return RIVER_ROWS / (time.process_time() - started)


def moa_seconds(jar: Path, path: Path) -> float:
    stream = f"(ArffFileStream -f {path.with_suffix('.arff')})"
    task = f"EvaluateInterleavedTestThenTrain -l trees.HoeffdingAdaptiveTree -s {stream} -f 9999999"
    return cost_of("java", "-cp", jar, "moa.DoTask", task).cpu_seconds


def monitor_rate(concept, rows: int, batch_rows: int) -> float:
    stream, monitor = concat(list(busy_stream(concept, rows))), Monitor(epsilon_sample=0)
    batches = [stream.slice(start, start + batch_rows) for start in range(0, rows, batch_rows)]
    if batch_rows == 1:
        batches = [[record] for record in stream.to_records()]
    started = time.process_time()
    for batch in batches:
        monitor.update(batch)
    return rows / (time.process_time() - started)


def compare(title: str, concept, rows: int, folder: Path, moa: Path | None) -> None:
    path = write_arff(folder / "large.csv", concept, rows)
    plain = cost_of(*SCAN, path, "--no-epsilon", cwd=folder)
    routed = cost_of(*SCAN, path, "--no-epsilon", "--clean=c.csv", "--quarantine=q.csv", cwd=folder)
    rates = {
        "`scan --no-epsilon`": rows / plain.cpu_seconds,
        "with `--clean` and `--quarantine`": rows / routed.cpu_seconds,
        "`scan`, with epsilon\\*": rows / cost_of(*SCAN, path, cwd=folder).cpu_seconds,
        "`Monitor`, 10,000 rows a call": monitor_rate(concept, 500_000, 10_000),
        "`Monitor`, one record a call": monitor_rate(concept, 20_000, 1),
        RIVER: river_rate(path),
    }
    if moa:
        rates["MOA's adaptive tree alone"] = rows / moa_seconds(moa, path)
    print_rates(f"{title}, {rows:,} rows", rates, RIVER)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moa", type=Path, help="the jar in the capymoa wheel")
    parser.add_argument("--rows", type=int, default=2_000_000)
    options, rng = parser.parse_args(), np.random.default_rng(1000)
    narrow, wide = Hyperplane.random(rng), RandomRBF.random(rng, features=20, classes=10)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = write_arff(folder / "small.csv", narrow, 5000)
        cost_of(*SCAN, write_arff(folder / "compile.csv", narrow, 100_000), cwd=folder)
        for flags in (["--no-epsilon"], []):
            cost = cost_of(*SCAN, small, *flags, cwd=folder)
            print(f"5,000 rows, {' '.join(['scan', *flags])}: {cost.wall_seconds:.1f} s")
        compare("Hyperplane, 10 features", narrow, options.rows, folder, options.moa)
        compare("RandomRBF, 20 features, 10 classes", wide, options.rows // 2, folder, options.moa)


if __name__ == "__main__":
    main()
