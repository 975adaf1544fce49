"""Public data sets in their own order, untouched and with attacks put in."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from driftsieve.evaluation.conditions import BURST_ROWS, CAMPAIGN_ROWS, campaign_rate
from driftsieve.evaluation.scenario import Scenario, TrueAttack
from driftsieve.streams.attacks import labels_by_a_plane, overwrite
from driftsieve.streams.batch import Batch, concat
from driftsieve.streams.cells import read_cells, read_classes
from driftsieve.streams.concepts import Labels, Points
from driftsieve.streams.encoding import ClassEncoder
from driftsieve.streams.files import open_stream
from driftsieve.streams.generators import LABEL


class DataSet(NamedTuple):
    file: str
    header: bool = True


DATA_SETS = {
    "electricity": DataSet("elecNorm.arff"),
    "weather": DataSet("weather.csv"),
    "power-supply": DataSet("powersupply.arff"),
    "kdd99": DataSet("kddcup.data_10_percent.gz", header=False),
}
UNTOUCHED = ("forwards", "reversed")
INJECTED = ("flips", "rotated burst", "one-label burst", "relabelled burst", "made-up burst")

_LEAD_IN = 4000
_LEAD_OUT = 2000
_LONGEST_LEAD_IN = 40_000


@cache
def load(folder: Path, name: str) -> Batch:
    """The data set, with its last column as the label and its classes numbered."""
    file, header = DATA_SETS[name]
    with open_stream(folder / file, header=header) as stream:
        batch = concat(list(stream))
    *features, label = batch.columns
    columns = {}
    for feature in features:
        numbers, texts = read_cells(batch.columns[feature])
        columns[feature] = batch.columns[feature] if texts else numbers
    labels = ClassEncoder().encode(read_classes(batch.columns[label]))
    return Batch.from_columns(columns | {LABEL: labels})


def numeric_arrays(batch: Batch) -> tuple[Points, Labels]:
    numbers = [each.to_numpy() for each in batch.columns.values() if each.type == pa.float64()]
    return np.column_stack(numbers), batch.columns[LABEL].to_numpy()


def real_scenario(batch: Batch, condition: str, seed: int) -> Scenario:
    if condition in UNTOUCHED:
        order = np.arange(len(batch))
        batch = batch.take(order if condition == "forwards" else order[::-1])
        return Scenario(batch, batch, (), (), *np.zeros((2, len(batch)), np.bool_))

    rng, classes = np.random.default_rng([seed, 4]), len(batch.column(LABEL).unique())
    length = CAMPAIGN_ROWS if condition == "flips" else BURST_ROWS
    start = int(rng.integers(_LEAD_IN, len(batch) - length - _LEAD_OUT))
    first = max(start - _LONGEST_LEAD_IN, 0)
    batch, start = batch.slice(first, start + length + _LEAD_OUT), start - first
    rows, labels = np.arange(start, start + length), batch.column(LABEL).to_numpy()
    if condition == "flips":
        rows = rows[rng.random(length) < campaign_rate(rng)]
        changes = {LABEL: pa.array((labels[rows] + rng.integers(1, classes, len(rows))) % classes)}
    else:
        changes = _burst(batch, rows, condition, classes, rng)
    records, touched = overwrite(batch, rows, changes), np.isin(np.arange(len(batch)), rows)
    made_wrong = records.column(LABEL).to_numpy() != labels
    truth = TrueAttack("instance" if condition == "flips" else "concept", start, start + length)
    return Scenario(records, batch, (), [truth], touched, made_wrong)


def _burst(
    batch: Batch, rows: Labels, kind: str, classes: int, rng: Generator
) -> dict[str, pa.Array]:
    """A false concept that contradicts at least 30% of the labels of its rows."""
    points, labels = numeric_arrays(batch)
    if kind == "rotated burst":
        return {LABEL: pa.array((labels[rows] + rng.integers(1, classes)) % classes)}
    if kind == "one-label burst":
        rarest = np.bincount(labels[rows], minlength=classes).argmin()
        return {LABEL: pa.array(np.full(len(rows), rarest))}
    if kind == "made-up burst":
        rows = rng.integers(rows[0], size=len(rows))
    false_labels = labels_by_a_plane(points[rows], labels[rows], classes, rng)
    return {**batch.take(rows).columns, LABEL: pa.array(false_labels)}
