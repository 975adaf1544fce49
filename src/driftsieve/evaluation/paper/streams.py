"""The benchmarks as arrays, and the paper's attacks and label budgets on them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.evaluation.conditions import BURST_ROWS
from driftsieve.evaluation.paper.table_encoder import MOST_CELLS, TableEncoder
from driftsieve.streams.batch import Batch
from driftsieve.streams.benchmarks import REAL, SYNTHETIC
from driftsieve.streams.concepts import Labels, Points
from driftsieve.streams.encoding import MAX_CLASSES, UNKNOWN
from driftsieve.streams.files import open_stream
from driftsieve.streams.generators import LABEL, GeneratedStream
from driftsieve.streams.recorded import Batches, RecordedStream

FEWEST_ROWS = 2000
FULL_ATTACK_ROWS = 100_000
"""A shorter stream gets fewer adversarial concepts, so that they fill a quarter of it at most."""
_CHECKED_ROWS = 50_000
# Concepts that touched would be one attack of another length.
_SLOT_ROWS = 4 * BURST_ROWS


@dataclass(frozen=True)
class Source:
    """A benchmark of the paper by its name, or any file under a name of your own."""

    name: str
    path: Path | None = None
    label: str | None = None
    """The column of a file of your own; by default the last."""
    ignore: tuple[str, ...] = ()
    file_options: dict[str, Any] = field(default_factory=dict)
    """The keywords of `open_stream`."""


class Stream(NamedTuple):
    points: Points
    labels: Labels
    classes: int
    categories: dict[int, int]
    """For each nominal column, how many it has."""
    generator: GeneratedStream | None = None
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Shown:
    """All that a method sees: the labelled rows, as the attacker left them."""

    points: Points
    labels: Labels
    classes: int
    categories: dict[int, int]

    def as_numbers(self, points: Points) -> Points:
        """An indicator for each category, where a column has more than two."""
        spread = {column: count for column, count in self.categories.items() if count > 2}
        if not spread:
            return points
        indicators = [points[:, [column]] == np.arange(count) for column, count in spread.items()]
        return np.hstack([np.delete(points, list(spread), axis=1), *indicators])


class Truth(NamedTuple):
    """What only the scoring sees, for each row that was shown."""

    labels: Labels
    genuine: NDArray[np.bool_]
    """False for the rows of an adversarial concept."""
    drifts: Sequence[int]
    drift_width: int


def load(source: Source, rows: int | None, seed: int) -> Stream:
    """Up to `rows` rows, or as many as the paper has."""
    if source.path is None:
        benchmark = SYNTHETIC[source.name]
        generator = benchmark.open(min(rows or benchmark.rows, benchmark.rows), seed)
        points, labels = map(np.concatenate, zip(*map(generator.arrays_of, generator), strict=True))
        return _stream(points, labels, benchmark.nominal, generator)
    stream = _recorded(_batches(source, rows), source)
    if stream.classes < 2:
        raise _bad_label(source)
    return stream


def opening_rows(source: Source) -> Stream:
    """Quick to get, and enough to raise most of what is wrong with a stream."""
    if source.path is None:
        return load(source, FEWEST_ROWS, seed=0)
    return _recorded(_batches(source, _CHECKED_ROWS), source)


def _bad_label(source: Source) -> InputError:
    return InputError(
        f"{source.path}: the label must have from 2 to {MAX_CLASSES:,} classes; "
        "name its column with --label"
    )


def _batches(source: Source, rows: int | None) -> RecordedStream:
    if source.name in REAL:
        most = REAL[source.name].rows
        return REAL[source.name].open(min(rows or most, most), source.path)
    return RecordedStream(lambda: _read(source), rows or MOST_CELLS)


def _read(source: Source) -> Batches:
    assert source.path
    with open_stream(source.path, **source.file_options) as file:
        label = source.label or file.columns[-1]
        file.require(label, *source.ignore)
        features = [name for name in file.columns if name not in (label, *source.ignore)]
        if not features:
            raise InputError(f"{source.path}: no column is left to be a feature")
        for batch in file:
            columns = {repr(name): batch.column(name) for name in features}
            yield Batch(columns | {LABEL: batch.column(label)}, len(batch))


def _recorded(batches: Iterable[Batch], source: Source) -> Stream:
    encoder = TableEncoder()
    parts = list(encoder.encode(batches))
    if (rows := sum(len(labels) for _, labels in parts)) < FEWEST_ROWS:
        raise InputError(f"{source.path}: needs {FEWEST_ROWS:,} labelled rows, found {rows:,}")
    points, labels = map(np.concatenate, zip(*parts, strict=True))
    if (labels == UNKNOWN).any():
        raise _bad_label(source)
    return _stream(points, labels, encoder.nominal)._replace(remarks=encoder.remarks())


def _stream(
    points: Points, labels: Labels, nominal: Iterable[int], generator: GeneratedStream | None = None
) -> Stream:
    categories = {index: int(np.nanmax(points[:, index], initial=0)) + 1 for index in nominal}
    points = np.ascontiguousarray(points)
    return Stream(points, labels, int(labels.max()) + 1, categories, generator)


def expose(
    stream: Stream, *, flips: float = 0, concepts: int = 0, budget: float = 1, seed: Sequence[int]
) -> tuple[Shown, Truth]:
    """Attack a stream, and keep the share `budget` of its rows, at random, as the labelled ones.

    With one seed, a stronger attack has the flips or concepts of a weaker one, and more.
    """
    attacker, labeller = np.random.default_rng([*seed, 0]), np.random.default_rng([*seed, 1])
    rows = len(stream.labels)
    kept = np.flatnonzero(labeller.random(rows) < budget)
    points = stream.points if budget == 1 and not concepts else stream.points[kept]
    shown = Shown(points, stream.labels[kept], stream.classes, stream.categories)
    truth = Truth(stream.labels[kept], np.ones(len(kept), np.bool_), (), 0)
    if flips:
        steps = attacker.integers(1, stream.classes, len(kept))
        steps *= attacker.random(len(kept)) < flips
        shown = replace(shown, labels=(shown.labels + steps) % stream.classes)
    places = attacker.permutation(rows // _SLOT_ROWS) * _SLOT_ROWS
    places += attacker.integers(_SLOT_ROWS - BURST_ROWS)
    for start in places[: math.ceil(concepts * min(rows / FULL_ATTACK_ROWS, 1))].tolist():
        false_points, false_labels = _false_concept(stream, start, attacker)
        hit = slice(*np.searchsorted(kept, [start, start + BURST_ROWS]))
        shown.points[hit] = false_points[kept[hit] - start]
        shown.labels[hit] = false_labels[kept[hit] - start]
        truth.genuine[hit] = False
    if generator := stream.generator:
        drifts = np.searchsorted(kept, generator.drifts).tolist()
        truth = truth._replace(drifts=drifts, drift_width=round(generator.width * budget))
    return shown, truth


def _false_concept(stream: Stream, start: int, rng: Generator) -> tuple[Points, Labels]:
    """Another concept of the stream's generator, or else its own rows with the classes rotated."""
    if generator := stream.generator:
        return generator.arrays_of(generator.adversarial_rows(rng, start, BURST_ROWS))
    rows = slice(start, start + BURST_ROWS)
    rotated = (stream.labels[rows] + rng.integers(1, stream.classes)) % stream.classes
    return stream.points[rows], rotated
