"""Turns batches of any size into encoded rows, and hands them on in counts that never vary."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.monitor.deployments import Deployments
from driftsieve.monitor.output import Rejected
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.monitor.vetting import MOST_UNVETTED, Vetting
from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import (
    NO_TEXT,
    Cells,
    Texts,
    read_cells,
    read_classes,
    read_names,
    read_versions,
)
from driftsieve.streams.encoding import (
    LONGEST_TEXT,
    MAX_CLASSES,
    ClassEncoder,
    FeatureEncoder,
)

NO_LABEL = "the label is missing"
TOO_MANY_CLASSES = f"the label has more than {MAX_CLASSES:,} different values"


class Claim(NamedTuple):
    """A wrong prediction of the user's model."""

    position: int
    version: str
    predicted: str


@dataclass
class Rows:
    """Encoded records from position `start`, not yet scaled."""

    start: int = 0
    values: NDArray[np.float64] = field(default_factory=lambda: np.zeros((0, 0)))
    labels: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    user_wrong: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    """1 where the user's model erred and NaN where it gave no prediction; empty without one."""
    sources: list[str] = field(default_factory=list)
    """Empty without a source field."""
    redeployed: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, np.bool_))
    """Where another version of the user's model takes over; empty without a version field."""
    claims: list[Claim] = field(default_factory=list)
    """In order; empty unless epsilon* is that of the user's network."""

    def __len__(self) -> int:
        return len(self.labels)

    def slice(self, start: int, stop: int, width: int | None = None) -> "Rows":
        claims = self.claims
        if claims:
            first, last = (bisect_left(claims, (self.start + row,)) for row in (start, stop))
            claims = claims[first:last]
        return Rows(
            self.start + start,
            self.values[start:stop, :width],
            self.labels[start:stop],
            self.user_wrong[start:stop] if len(self.user_wrong) else self.user_wrong,
            self.sources[start:stop],
            self.redeployed[start:stop] if len(self.redeployed) else self.redeployed,
            claims,
        )

    def followed_by(self, later: "Rows") -> "Rows":
        if not len(self):
            return later
        values = np.empty((len(self) + len(later), later.values.shape[1]))
        values[: len(self), self.values.shape[1] :] = np.nan
        values[: len(self), : self.values.shape[1]] = self.values
        values[len(self) :] = later.values
        return Rows(
            self.start,
            values,
            np.concatenate([self.labels, later.labels]),
            np.concatenate([self.user_wrong, later.user_wrong]),
            self.sources + later.sources,
            np.concatenate([self.redeployed, later.redeployed]),
            self.claims + later.claims,
        )


@dataclass
class Intake:
    features: FeatureEncoder = field(default_factory=FeatureEncoder)
    classes: ClassEncoder = field(default_factory=ClassEncoder)
    waiting: Rows = field(default_factory=Rows)
    deployments: Deployments = field(default_factory=Deployments)
    vetting: Vetting = field(default_factory=Vetting)

    @property
    def position(self) -> int:
        """The position that the next usable record gets."""
        return self.waiting.start + len(self.waiting)

    def add(self, batch: Batch, settings: MonitorSettings) -> Iterator[list[Rejected]]:
        """Encode the usable rows of a batch a stretch at a time, and yield the others.

        A stretch ends wherever newcomers are vetted. Mini-batches may be taken after each.
        """
        labels, rows = read_classes(batch.column(settings.label)), np.arange(len(batch))
        if (is_missing := labels.codes == NO_TEXT).any():
            yield [Rejected(row, NO_LABEL) for row in rows[is_missing].tolist()]
            rows = rows[~is_missing]
            batch, labels = batch.take(rows), labels.take(rows)
        others = {*settings.non_features, *self.vetting.set_aside}
        cells = {
            name: read_cells(each) for name, each in batch.columns.items() if name not in others
        }
        named = (settings.prediction, settings.source, settings.model_version)
        parts = Batch({name: batch.column(name) for name in named if name is not None}, len(batch))
        start, newcomers = 0, None
        while start < len(batch):
            before, stop = self._sizes, start
            if self.vetting.vetted is None:
                if newcomers is None:
                    newcomers = self._rows_with_newcomers(cells, labels)
                stop = newcomers[bisect_left(newcomers, start)]
                if self.position < settings.warm_up:
                    stop = min(stop, start + settings.warm_up - self.position)
            if admits := stop == start:
                stop = min(start + BLOCK_ROWS - self.position % BLOCK_ROWS, len(batch))
            stretch = slice(start, stop)
            classes = self._classes(labels.take(stretch), admits=admits)
            usable = np.flatnonzero(classes >= 0)
            chosen: slice | NDArray[np.intp]
            if len(usable) < len(classes):
                yield [
                    Rejected(row, TOO_MANY_CLASSES) for row in rows[stretch][classes < 0].tolist()
                ]
                chosen, part = start + usable, parts.take(start + usable)
            else:
                chosen, part = stretch, parts.slice(start, stop)
            if len(usable):
                columns = {name: each.take(chosen) for name, each in cells.items()}
                if admits:
                    self.features.admit(columns, self.position)
                values = self.features.look_up(columns, len(usable))
                self._append(Rows(self.position, values, classes[usable]), part, settings)
                if self._sizes != before:
                    self.vetting.vetted = self.vetting.vetted or before
                if self._vet(settings.warm_up):
                    newcomers = None
                if self.position == settings.warm_up:
                    self._keep(
                        self.vetting.vet_fields(
                            self.features, self.waiting.values, settings.keep_features
                        )
                    )
                    cells = {
                        name: cells[name] for name in cells if name not in self.vetting.set_aside
                    }
                    newcomers = None
                yield []
            start = stop

    def take(self, count: int) -> Rows:
        """The next `count` rows, with only the inputs that they or earlier rows have."""
        waiting = self.waiting
        self.waiting = waiting.slice(count, len(waiting))
        return waiting.slice(0, count, self.features.width_at(waiting.start + count))

    def take_blocks(self, least_rows: int) -> list[Rows]:
        """`take` a block at a time, for as long as `least_rows` are waiting."""
        waiting, width_at, count = self.waiting, self.features.width_at, len(self.waiting)
        blocks, stop = [], 0
        for start in range(0, count - least_rows + 1, BLOCK_ROWS):
            stop = start + BLOCK_ROWS if start + BLOCK_ROWS < count else count
            blocks.append(waiting.slice(start, stop, width_at(waiting.start + stop)))
        self.waiting = waiting.slice(stop, count)
        return blocks

    @property
    def _sizes(self) -> tuple[int, int]:
        return len(self.features.first_seen), len(self.classes.numbers)

    def _rows_with_newcomers(self, cells: dict[str, Cells], labels: Texts) -> list[int]:
        """And last, the number of rows."""
        found = self.features.newcomers(cells, len(labels.codes))
        if len(self.classes.numbers) < MAX_CLASSES or self.vetting.surplus_label_at is None:
            found |= self.classes.newcomers(labels)
        return [*np.flatnonzero(found).tolist(), len(found)]

    def _append(self, rows: Rows, parts: Batch, settings: MonitorSettings) -> None:
        if settings.prediction is not None:
            predictions = read_classes(parts.column(settings.prediction))
            rows.user_wrong = self._errors(predictions, rows.labels)
        if settings.source is not None:
            rows.sources = _spelt(read_names(parts.column(settings.source)))
        versions = None
        if settings.model_version is not None:
            versions = _spelt(read_versions(parts.column(settings.model_version)))
            rows.redeployed, replaced = self.deployments.follow(versions)
            rows.user_wrong[replaced] = np.nan
        if settings.epsilon_of == "user" and settings.epsilon_sample:
            rows.claims = _claims(rows, _spelt(predictions), versions)
        self.waiting = self.waiting.followed_by(rows)

    def _vet(self, warm_up: int) -> bool:
        """Vet the newcomers if it is time. True if there are more inputs or classes for good."""
        vetting, waiting = self.vetting, self.waiting
        if (vetted := vetting.vetted) is None or self.position % BLOCK_ROWS:
            return False
        if self.position < warm_up and sum(self._sizes) - sum(vetted) <= MOST_UNVETTED:
            return False
        is_warm_up = self.position <= warm_up
        recent = slice(0 if is_warm_up else -BLOCK_ROWS, None)
        stays = vetting.vet_inputs(self.features, vetted[0], waiting.values[recent], is_warm_up)
        self._keep(stays)
        names = vetting.vet_classes(self.classes, vetted[1], waiting.labels[recent])
        waiting.labels = self.classes.rename(names)[waiting.labels]
        vetting.vetted = None
        return self._sizes != vetted

    def _keep(self, stays: NDArray[np.bool_]) -> None:
        if not stays.all():
            self.features.keep(stays)
            self.waiting.values = np.ascontiguousarray(self.waiting.values[:, stays])

    def _classes(self, labels: Texts, *, admits: bool) -> NDArray[np.int64]:
        """The class of each row of a stretch."""
        if not admits:
            return self.classes.look_up(labels)
        unknown, classes = self.classes.unknown(labels), self.classes.encode(labels)
        for name, row in unknown.items():
            self.vetting.count_label(name, self.position + row, has_class=classes[row] >= 0)
        return classes

    def _errors(self, predictions: Texts, labels: NDArray[np.int64]) -> NDArray[np.float64]:
        wrong = self.classes.look_up(predictions) != labels
        return np.where(predictions.codes == NO_TEXT, np.nan, wrong)


def _claims(rows: Rows, predictions: list[str], versions: list[str] | None) -> list[Claim]:
    """A record that lacks its version makes no claim, since any network might have made it."""
    return [
        Claim(rows.start + row, versions[row] if versions else "", predictions[row])
        for row in np.flatnonzero(rows.user_wrong == 1).tolist()
        if versions is None or versions[row]
    ]


def _spelt(names: Texts) -> list[str]:
    spellings = [name[:LONGEST_TEXT] for name in names.values] + [""]
    return [spellings[code] for code in names.codes.tolist()]
