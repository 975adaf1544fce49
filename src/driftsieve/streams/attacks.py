"""The poisoning attacks of Korycki and Krawczyk, injected into any stream of batches."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch, concat, rebatch
from driftsieve.streams.cells import NO_TEXT, Texts, read_classes, read_names

AttackKind = Literal["flip", "features", "concept"]
AdversarialRows = Callable[[Generator, int, int], Batch]
"""Given a position and a count, that many rows of a made-up concept."""

_CHUNK_ROWS = 4096
_LEAST_CONTRADICTED = 0.3


@dataclass(frozen=True)
class Attack:
    """An attack on the `length` rows from position `start`.

    `flip` and `features` are instance-based and hit each row with probability `rate`: `flip`
    gives it another class at random, `features` gives each feature the value of a random nearby
    row. `concept` replaces the whole run with rows of an adversarial concept.
    """

    kind: AttackKind
    start: int
    length: int
    rate: float = 0.2
    first_rate: float | None = None
    """With it, the rate ramps from this to `rate`."""
    of_class: str | None = None
    """Only rows of this class are hit. Classes are named as `read_classes` names them."""
    to_class: str | None = None
    """The class that `flip` gives, in place of a random one."""
    of_source: tuple[str, str] | None = None
    """A column, and the name in it of the one source whose rows are hit."""

    def __post_init__(self) -> None:
        if self.kind not in get_args(AttackKind):
            kinds = ", ".join(get_args(AttackKind))
            raise InputError(f"no attack {self.kind!r}; choose from {kinds}")
        if self.start < 0 or self.length < 1 or not 0 < self.rate <= 1:
            raise InputError("an attack needs a start from 0, a length from 1 and a rate in (0, 1]")

    @property
    def stop(self) -> int:
        return self.start + self.length


class Attacked(NamedTuple):
    """A batch, and beside it the ground truth: which of its rows the attacker altered."""

    batch: Batch
    poisoned: NDArray[np.bool_]


def inject(
    batches: Iterable[Batch],
    attacks: Sequence[Attack],
    *,
    label: str,
    seed: int = 0,
    adversarial_rows: AdversarialRows | None = None,
    keep: Collection[str] = (),
) -> Iterator[Attacked]:
    """Attack a stream. The result depends on its rows and the seed, not on its batching.

    Without `adversarial_rows`, an adversarial concept is the stream's own with its classes
    rotated, which contradicts every label. An attack on features spares the columns to `keep`.
    """
    attackers = [
        _Attacker(attack, label, keep, np.random.default_rng([seed, 2, index]), adversarial_rows)
        for index, attack in enumerate(attacks)
    ]
    classes: dict[str, pa.Scalar] = {}
    position = 0
    for clean in rebatch(batches, _CHUNK_ROWS):
        batch = clean
        poisoned = np.zeros(len(batch), np.bool_)
        if any(attack.stop > position for attack in attacks):
            _note_classes(classes, batch.column(label))
        for attacker in attackers:
            rows = attacker.choose_rows(position, clean)
            if len(rows):
                batch, rows = attacker.strike(clean, batch, position, rows, classes)
                poisoned[rows] = True
        yield Attacked(batch, poisoned)
        position += len(batch)


@dataclass
class _Attacker:
    attack: Attack
    label: str
    keep: Collection[str]
    rng: Generator
    adversarial_rows: AdversarialRows | None
    made_up: Batch | None = None
    rotation: int = 0

    def choose_rows(self, position: int, clean: Batch) -> NDArray[np.int64]:
        attack = self.attack
        rows = np.arange(max(attack.start - position, 0), min(attack.stop - position, len(clean)))
        if attack.kind == "concept" or not len(rows):
            return rows
        first_rate = attack.rate if attack.first_rate is None else attack.first_rate
        rates = np.interp(rows + position, (attack.start, attack.stop), (first_rate, attack.rate))
        is_hit = self.rng.random(len(rows)) < rates
        if attack.of_class is not None:
            is_hit &= _are(read_classes(clean.column(self.label)), attack.of_class)[rows]
        if attack.to_class is not None:
            is_hit &= ~_are(read_classes(clean.column(self.label)), attack.to_class)[rows]
        if attack.of_source is not None:
            column, source = attack.of_source
            is_hit &= _are(read_names(clean.column(column)), source)[rows]
        return rows[is_hit]

    def strike(
        self,
        clean: Batch,
        batch: Batch,
        position: int,
        rows: NDArray[np.int64],
        classes: dict[str, pa.Scalar],
    ) -> tuple[Batch, NDArray[np.int64]]:
        """The altered batch, and those of `rows` that could be altered.

        `clean` is the batch as it was before any other attacker struck.
        """
        attack = self.attack
        if attack.kind == "features":
            changes = {
                name: column.take(self.rng.integers(len(batch), size=len(rows)))
                for name, column in batch.columns.items()
                # Whether a batch has an empty column depends on how the stream was cut.
                if name not in (self.label, *self.keep) and column.null_count < len(column)
            }
            return overwrite(batch, rows, changes), rows[_differ(batch, rows, changes)]
        if attack.kind == "concept" and self.adversarial_rows:
            if self.made_up is None:
                self.made_up = self.adversarial_rows(self.rng, attack.start, attack.length)
            changes = dict(self.made_up.take(rows + position - attack.start).columns)
        else:
            # From the clean label, so that a second attack never changes a label back.
            codes, names = read_classes(clean.column(self.label))
            rows = rows[codes[rows] != NO_TEXT]
            changes = {self.label: self._other_labels([names[c] for c in codes[rows]], classes)}
        return overwrite(batch, rows, changes), rows

    def _other_labels(self, names: list[str], classes: dict[str, pa.Scalar]) -> pa.Array:
        if len(classes) < 2:
            raise InputError(
                f"cannot change labels from position {self.attack.start}: "
                f"the column {self.label!r} has fewer than two classes up to there"
            )
        steps = self.rng.integers(1, len(classes), size=len(names))
        if self.attack.kind == "concept":
            self.rotation = self.rotation or int(self.rng.integers(1, len(classes)))
            steps[:] = self.rotation
        index = {name: number for number, name in enumerate(classes)}
        current = np.array([index[name] for name in names], np.int64)
        if (target := self.attack.to_class) is not None:
            if target not in index:
                raise InputError(f"no class {target!r} up to position {self.attack.start}")
            steps = index[target] - current
        # JSON may have spelt some classes as numbers and others as texts.
        spellings = concat([Batch({"": pa.repeat(cell, 1)}, 1) for cell in classes.values()])
        return spellings.column("").take((current + steps) % len(classes))


def labels_by_a_plane(
    points: NDArray[np.float64], labels: NDArray[np.int64], classes: int, rng: Generator
) -> NDArray[np.int64]:
    """Two classes either side of a random plane, which contradict at least 30% of `labels`."""
    scores = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-12)
    while True:
        above, below = rng.choice(classes, 2, replace=False)
        false_labels = np.where(scores @ rng.normal(size=points.shape[1]) > 0, above, below)
        if np.mean(false_labels != labels) >= _LEAST_CONTRADICTED:
            return np.asarray(false_labels)


def _are(texts: Texts, name: str) -> NDArray[np.bool_]:
    return np.isin(texts.codes, [code for code, text in enumerate(texts.values) if text == name])


def _note_classes(classes: dict[str, pa.Scalar], column: pa.Array) -> None:
    """Remember one spelling of each class, in order of first appearance."""
    codes, names = read_classes(column)
    for row in np.sort(np.unique(codes, return_index=True)[1]):
        if codes[row] != NO_TEXT:
            classes.setdefault(names[codes[row]], column[row])


def overwrite(batch: Batch, rows: NDArray[np.int64], changes: dict[str, pa.Array]) -> Batch:
    """`batch` with new values for some columns at `rows`."""
    order = np.arange(len(batch))
    order[rows] = len(batch) + np.arange(len(rows))
    before = Batch({name: batch.column(name) for name in changes}, len(batch))
    altered = concat([before, Batch(changes, len(rows))]).take(order)
    return Batch({**batch.columns, **altered.columns}, len(batch))


def _differ(
    batch: Batch, rows: NDArray[np.int64], changes: dict[str, pa.Array]
) -> NDArray[np.bool_]:
    """For each of `rows`, whether `changes` spells any of its cells otherwise."""
    differ = np.zeros(len(rows), np.bool_)
    for name, values in changes.items():
        old, new = (
            c.cast(pa.string()).fill_null("") for c in (batch.column(name).take(rows), values)
        )
        differ |= pc.not_equal(old, new).to_numpy(zero_copy_only=False)
        if differ.all():
            break
    return differ
