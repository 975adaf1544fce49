"""The streams that are timed, as files, and River's rate on them."""

import csv
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from river import drift, tree
from timing import busy_stream

from driftsieve.streams.batch import Batch, concat
from driftsieve.streams.concepts import Hyperplane, RandomRBF
from driftsieve.streams.writers import RowWriter

RIVER = "River's adaptive tree with ADWIN"
RIVER_ROWS = 30_000


def hyperplane(rows: int, features: int = 10) -> Iterable[Batch]:
    return busy_stream(Hyperplane.random(np.random.default_rng(1000), features), rows)


def rbf(rows: int, classes: int = 10) -> Iterable[Batch]:
    concept = RandomRBF.random(np.random.default_rng(1000), 20, classes, max(50, 2 * classes))
    return busy_stream(concept, rows)


def with_texts(rows: int) -> Iterable[Batch]:
    """Hyperplane, with five of its features as one of twenty words each, and words for labels."""
    words = pa.array([f"kind {number}" for number in range(21)])
    for batch in hyperplane(rows):
        numbers = {f"x{n}": np.int64(20 * batch.column(f"x{n}").to_numpy()) for n in range(5)}
        numbers["label"] = batch.column("label")
        yield Batch({**batch.columns, **{n: words.take(v) for n, v in numbers.items()}}, len(batch))


def table_of(batches: Iterable[Batch]) -> pa.Table:
    return pa.table(concat(list(batches)).columns)


def write_csv(path: Path, batches: Iterable[Batch]) -> Path:
    with path.open("wb") as file:
        writer = None
        for batch in batches:
            writer = writer or RowWriter(file, list(batch.columns))
            writer.write(batch)
    return path


def as_arff(path: Path, classes: int) -> Path:
    with path.open() as source, path.with_suffix(".arff").open("w") as arff:
        *features, label = source.readline().strip().split(",")
        arff.write("@relation stream\n" + "".join(f"@attribute {f} numeric\n" for f in features))
        arff.write(f"@attribute {label} {{{','.join(map(str, range(classes)))}}}\n@data\n")
        arff.writelines(source)
    return path.with_suffix(".arff")


def river_rate(path: Path, rows: int = RIVER_ROWS) -> float:
    """Rows per CPU-second at the start of a CSV file, with reading and without start-up."""
    with path.open() as file:
        first = next(csv.DictReader(file))
    texts = [name for name, value in first.items() if value[0].isalpha() and name != "label"]
    kinds = {name: str if name in texts else float for name in first}
    model = tree.HoeffdingAdaptiveTreeClassifier(nominal_attributes=texts or None, seed=0)
    detector, started, seen = drift.ADWIN(), time.process_time(), 0
    with path.open() as file:
        for row in islice(csv.DictReader(file), rows):
            label = row.pop("label")
            features = {name: kinds[name](value) for name, value in row.items()}
            detector.update(model.predict_one(features) != label)
            model.learn_one(features, label)
            seen += 1
    return seen / (time.process_time() - started)
