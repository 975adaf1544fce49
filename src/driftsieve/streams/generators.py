"""Seeded streams that move from concept to concept."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch
from driftsieve.streams.concepts import FAMILIES, Concept, Labels, Points

LABEL = "label"
DriftKind = Literal["sudden", "gradual", "incremental"]

_CHUNK_ROWS = 8192
_INCREMENTS = 100
_LEAST_CONTRADICTION = 0.3
_RIVAL_DRAWS = 100


class GeneratedStream:
    """`rows` records with the features `x0`, `x1`, ... and a `label`, as an iterable of batches.

    A new concept starts to arrive at each position in `drifts`: at once (sudden), in a share of
    the rows that grows over `width` rows (gradual), or through concepts in between (incremental).
    The ground truth is in `drifts` and `concept_at`, never in the records.

    >>> stream = GeneratedStream("sea", rows=10_000, drifts=[5000], seed=1)
    >>> sum(len(batch) for batch in stream)
    10000
    >>> stream.concept_at(4999) == stream.concept_at(5000)
    False
    """

    def __init__(
        self,
        concept: str | Concept,
        rows: int,
        *,
        drifts: Sequence[int] = (),
        kind: DriftKind = "sudden",
        width: int = 2000,
        noise: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.rows, self.kind, self.noise, self.seed = rows, kind, noise, seed
        self.drifts = sorted(drifts)
        self.width = 1 if kind == "sudden" else width
        if kind not in get_args(DriftKind):
            raise InputError(f"no drift {kind!r}; choose from {', '.join(get_args(DriftKind))}")
        if rows < 0 or seed < 0 or self.width < 1 or not 0 <= noise <= 1:
            raise InputError(
                "a stream needs rows and a seed from 0, a width from 1 and noise in [0, 1]; "
                f"got rows {rows}, seed {seed}, width {width} and noise {noise}"
            )
        for drift in self.drifts:
            if not 0 < drift < rows:
                raise InputError(f"a drift at {drift} lies outside the stream of {rows} rows")
        if any(later - earlier < self.width for earlier, later in pairwise(self.drifts)):
            raise InputError(f"drifts must be at least {self.width} rows apart, got {self.drifts}")
        rng = np.random.default_rng(seed)
        if isinstance(concept, str):
            if concept not in FAMILIES:
                raise InputError(f"no generator {concept!r}; choose from {', '.join(FAMILIES)}")
            concept = FAMILIES[concept].random(rng)
        self.concepts = [concept]
        for _ in self.drifts:
            self.concepts.append(self.concepts[-1].successor(rng))

    def __iter__(self) -> Iterator[Batch]:
        rng = np.random.default_rng([self.seed, 1])
        for start in range(0, self.rows, _CHUNK_ROWS):
            points, labels = self._draw(rng, start, min(_CHUNK_ROWS, self.rows - start))
            if self.noise:
                classes = self.concepts[0].classes
                steps = rng.integers(1, classes, len(labels))
                wrong = np.flatnonzero(rng.random(len(labels)) < self.noise)
                labels[wrong] = (labels[wrong] + steps[wrong]) % classes
            yield self._batch(points, labels)

    def concept_at(self, position: int) -> Concept:
        """The real concept at a position; in a gradual drift, the likelier of the two."""
        stage = float(self._stages(np.array([position]))[0])
        return self._concept(round(stage) if self.kind == "gradual" else stage)

    def adversarial_rows(self, rng: Generator, position: int, rows: int) -> Batch:
        """Rows of a made-up concept of this family that contradicts at least 30% of the labels."""
        real = self.concept_at(position)
        for _ in range(_RIVAL_DRAWS):
            points, labels = real.rival(rng).draw(rng, rows)
            if np.mean(labels != real.label(points)) >= _LEAST_CONTRADICTION:
                return self._batch(points, labels)
        raise InputError(f"found no concept that contradicts the one at position {position}")

    def arrays_of(self, batch: Batch) -> tuple[Points, Labels]:
        """Rows of this stream in the form that its concepts take."""
        *features, labels = batch.columns.values()
        numbers = [
            pc.utf8_slice_codeunits(column, 1) if column.type == pa.string() else column
            for column in features
        ]
        return np.column_stack([each.cast(pa.float64()) for each in numbers]), labels.to_numpy()

    def _stages(self, positions: NDArray[np.int64]) -> NDArray[np.float64]:
        """How many drifts lie behind each position, with a fraction for one under way."""
        stages = np.zeros(len(positions))
        for drift in self.drifts:
            stages += np.clip((positions - drift + 1) / self.width, 0, 1)
        return np.ceil(stages * _INCREMENTS) / _INCREMENTS

    def _concept(self, stage: float) -> Concept:
        index = int(stage)
        if index == stage:
            return self.concepts[index]
        return self.concepts[index].towards(self.concepts[index + 1], stage - index)

    def _draw(self, rng: Generator, start: int, rows: int) -> tuple[Points, Labels]:
        first, last = self._stages(np.array([start, start + rows - 1]))
        stages = np.array([first]) if first == last else self._stages(start + np.arange(rows))
        if self.kind == "gradual":
            stages = np.floor(stages + rng.random(rows))
        if stages.min() == stages.max():
            return self._concept(stages[0]).draw(rng, rows)
        distinct, counts = np.unique(stages, return_counts=True)
        points, labels = zip(
            *(self._concept(s).draw(rng, n) for s, n in zip(distinct, counts, strict=True)),
            strict=True,
        )
        place = np.empty(rows, np.int64)
        place[np.argsort(stages, kind="stable")] = np.arange(rows)
        columns = np.concatenate([part.T for part in points], axis=1)
        return columns.take(place, axis=1).T, np.concatenate(labels)[place]

    def _batch(self, points: Points, labels: Labels) -> Batch:
        numeric = points.shape[1] - self.concepts[0].nominal_features
        columns = {
            f"x{index}": pa.array(values) if index < numeric else _categories(values)
            for index, values in enumerate(points.T)
        }
        return Batch(columns | {LABEL: pa.array(labels)}, len(labels))


def _categories(numbers: Points) -> pa.Array:
    """`v0` to `v9`, written straight into Arrow's buffers."""
    text = np.full(2 * len(numbers), ord("v"), np.uint8)
    text[1::2] = numbers.astype(np.uint8) + ord("0")
    ends = np.arange(0, len(text) + 1, 2, dtype=np.int32)
    return pa.StringArray.from_buffers(len(numbers), pa.py_buffer(ends), pa.py_buffer(text))
