"""Times the Hoeffding adaptive tree beside MOA's and River's, and scores all on the same rows.

python benchmarks/tree.py --moa path/to/moa.jar [--accuracy [--data folder]]
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from pipe_tables import head, line
from river.tree import HoeffdingAdaptiveTreeClassifier
from timing import cost_of, print_rates

from driftsieve.evaluation.real_streams import DATA_SETS, load
from driftsieve.learners.tree import HoeffdingAdaptiveTree
from driftsieve.streams.batch import concat
from driftsieve.streams.benchmarks import SYNTHETIC
from driftsieve.streams.concepts import Hyperplane, RandomRBF
from driftsieve.streams.generators import GeneratedStream

PASSES = 2
"""The faster one counts, so that neither compiler's warm-up does."""
RIVER_ROWS = 20_000
SINGLE_ROWS = 50_000


class Rows(NamedTuple):
    points: np.ndarray
    labels: np.ndarray
    nominal: tuple[int, ...] = ()

    def first(self, rows: int) -> "Rows":
        return Rows(self.points[:rows], self.labels[:rows], self.nominal)


class Score(NamedTuple):
    accuracy: float
    rate: float


def generated(stream: GeneratedStream, nominal=()) -> Rows:
    points, labels = stream.arrays_of(concat(list(stream)))
    return Rows(np.ascontiguousarray(points), labels, tuple(nominal))


def real(folder: Path, name: str) -> Rows:
    *features, labels = load(folder, name).columns.values()
    nominal = tuple(index for index, column in enumerate(features) if column.type == pa.string())
    for index in nominal:
        features[index] = features[index].dictionary_encode().indices
    return Rows(np.column_stack(features), labels.to_numpy(), nominal)


def ours(rows: Rows, rows_a_call: int = 10_000) -> Score:
    seconds = []
    for _ in range(PASSES):
        tree, started = HoeffdingAdaptiveTree(rows.nominal), time.process_time()
        answers = [
            tree.test_then_train(rows.points[start:stop], rows.labels[start:stop])
            for start in range(0, len(rows.labels), rows_a_call)
            for stop in [start + rows_a_call]
        ]
        seconds.append(time.process_time() - started)
    return Score(np.mean(np.concatenate(answers) == rows.labels), len(rows.labels) / min(seconds))


def moa(rows: Rows, jar: Path, passes: int = PASSES) -> Score:
    columns = {f"a{index}": each for index, each in enumerate([*rows.points.T, rows.labels])}
    with tempfile.NamedTemporaryFile(suffix=".arff") as arff:
        arff.write(b"@relation stream\n")
        for index, (name, column) in enumerate(columns.items()):
            kind = "numeric"
            if index in (*rows.nominal, len(columns) - 1):
                kind = f"{{{','.join(map(str, range(int(column.max()) + 1)))}}}"
            arff.write(f"@attribute {name} {kind}\n".encode())
        arff.write(b"@data\n")
        pyarrow.csv.write_csv(
            pa.table(columns), arff, pyarrow.csv.WriteOptions(include_header=False)
        )
        arff.flush()
        timer = Path(__file__).with_name("TreeTimer.java")
        output = cost_of("java", "-cp", jar, timer, arff.name, passes).output
    return Score(*map(float, output.split()))


def river(rows: Rows) -> Score:
    records = [dict(enumerate(point)) for point in rows.points.tolist()]
    tree, right, started = HoeffdingAdaptiveTreeClassifier(seed=0), 0, time.process_time()
    for record, label in zip(records, rows.labels.tolist(), strict=True):
        right += tree.predict_one(record) == label
        tree.learn_one(record, label)
    return Score(right / len(records), len(records) / (time.process_time() - started))


def compare_speed(title: str, rows: Rows, jar: Path) -> None:
    own, peer, start = ours(rows), moa(rows, jar), river(rows.first(RIVER_ROWS))
    rates = {
        "10,000 rows a call": own.rate,
        "100 rows a call": ours(rows, 100).rate,
        f"one row a call, the first {SINGLE_ROWS:,}": ours(rows.first(SINGLE_ROWS), 1).rate,
        "MOA": peer.rate,
        f"River, the first {RIVER_ROWS:,}": start.rate,
    }
    print_rates(f"{title}, {len(rows.labels):,} rows", rates, "MOA")
    print(
        f"\nRight: {own.accuracy:.2%}, MOA {peer.accuracy:.2%}. On River's rows: "
        f"{ours(rows.first(RIVER_ROWS)).accuracy:.2%}, River {start.accuracy:.2%}."
    )


def compare_accuracy(title: str, rows: Rows, jar: Path) -> None:
    own, peer = 100 * ours(rows).accuracy, 100 * moa(rows, jar, passes=1).accuracy
    line(title, f"{own:.2f}", f"{peer:.2f}", f"{own - peer:+.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moa", type=Path, required=True, help="the jar in the capymoa wheel")
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--accuracy", action="store_true", help="score on more streams, untimed")
    parser.add_argument("--data", type=Path, help="the folder of the public data sets")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    if options.accuracy:
        head("Stream", "driftsieve", "MOA", "Difference")
    for title, concept, noise in (
        ("Hyperplane, 10 features", Hyperplane.random(rng), 0.05),
        ("RandomRBF, 20 features, 10 classes", RandomRBF.random(rng, 20, 10), 0),
    ):
        rows = generated(GeneratedStream(concept, options.rows, noise=noise, seed=options.seed))
        (compare_accuracy if options.accuracy else compare_speed)(title, rows, options.moa)
    if options.accuracy:
        for name, benchmark in SYNTHETIC.items():
            rows = generated(benchmark.open(options.rows, options.seed), benchmark.nominal)
            compare_accuracy(f"`{name}`", rows, options.moa)
        for name in DATA_SETS if options.data else ():
            compare_accuracy(name, real(options.data, name), options.moa)


if __name__ == "__main__":
    main()
