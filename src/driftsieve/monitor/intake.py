"""Turns batches of any size into encoded rows, and hands them on in counts that never vary."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftsieve.monitor.deployments import Deployments
from driftsieve.monitor.output import Rejected
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import NO_TEXT, Texts, read_classes, read_names
from driftsieve.streams.encoding import (
    LONGEST_TEXT,
    MAX_CLASSES,
    NO_CLASS,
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
            self.user_wrong[start:stop],
            self.sources[start:stop],
            self.redeployed[start:stop],
            claims,
        )

    def followed_by(self, later: "Rows") -> "Rows":
        if not len(self):
            return later
        values = np.full((len(self) + len(later), later.values.shape[1]), np.nan)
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

    @property
    def position(self) -> int:
        """The position that the next usable record gets."""
        return self.waiting.start + len(self.waiting)

    def add(self, batch: Batch, settings: MonitorSettings) -> list[Rejected]:
        """Encode the usable rows of a batch, and return the others."""
        labels = self.classes.encode(read_classes(batch.column(settings.label)))
        rejected = [
            Rejected(row, NO_LABEL if labels[row] == NO_CLASS else TOO_MANY_CLASSES)
            for row in np.flatnonzero(labels < 0).tolist()
        ]
        if rejected:
            usable = np.flatnonzero(labels >= 0)
            batch, labels = batch.take(usable), labels[usable]
        if len(batch):
            others = set(settings.non_features)
            features = {name: cells for name, cells in batch.columns.items() if name not in others}
            values = self.features.encode(Batch(features, len(batch)), self.position)
            rows = Rows(self.position, values, labels)
            if settings.prediction is not None:
                predictions = read_classes(batch.column(settings.prediction))
                rows.user_wrong = self._errors(predictions, labels)
            if settings.source is not None:
                rows.sources = _spelt(read_names(batch.column(settings.source)))
            versions = None
            if settings.model_version is not None:
                versions = _spelt(read_names(batch.column(settings.model_version)))
                rows.redeployed, replaced = self.deployments.follow(versions)
                rows.user_wrong[replaced] = np.nan
            if settings.epsilon_of == "user" and settings.epsilon_sample:
                rows.claims = _claims(rows, _spelt(predictions), versions)
            self.waiting = self.waiting.followed_by(rows)
        return rejected

    def take(self, count: int) -> Rows:
        """The next `count` rows, with only the inputs that they or earlier rows have."""
        waiting = self.waiting
        self.waiting = waiting.slice(count, len(waiting))
        return waiting.slice(0, count, self.features.width_at(waiting.start + count))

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
