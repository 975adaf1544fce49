"""What a monitor hands back for a batch."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftsieve.monitor.events import Event


class Route(NamedTuple):
    """Where the rows at positions `start` to `stop` (exclusive) belong.

    Routes come in order of position and leave no gaps.
    """

    start: int
    stop: int
    event_id: str | None = None
    """The poisoning verdict that holds the rows; None for clean ones."""

    @property
    def destination(self) -> Literal["clean", "quarantine"]:
        return "clean" if self.event_id is None else "quarantine"


class Rejected(NamedTuple):
    """A row that has no position and gets no route."""

    row: int
    """Its index in the batch that was passed."""
    reason: str


@dataclass(frozen=True, slots=True)
class ModelVersion:
    """A frozen copy of the built-in network, on inputs scaled to [0, 1]."""

    version: int
    layers: tuple[tuple[NDArray[np.float32], NDArray[np.float32]], ...]
    """Weights (outputs by inputs) and biases, with a ReLU between layers and logits out."""


@dataclass(frozen=True, slots=True)
class Misclassified:
    """Sampled rows that one model version got wrong, as inputs for that version."""

    model: ModelVersion
    positions: NDArray[np.int64]
    points: NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class UserErrors:
    """Sampled rows that one version of the user's model got wrong, with their values unscaled."""

    version: str
    """Empty without a model version field."""
    positions: NDArray[np.int64]
    predictions: tuple[str, ...]
    fields: tuple[str, ...]
    """Every numeric feature, by name, since the next version may have other inputs."""
    values: NDArray[np.float64]
    """A column for each field, with NaN where a record has no number."""


class Reading(NamedTuple):
    """The signals over the mini-batch that ends at `position`."""

    position: int
    error_rate: float
    reconstruction_error: float
    label_noise: float
    """The estimated share of wrong labels over the last few thousand records."""


@dataclass(slots=True)
class Output:
    """Everything that the records of one call settled, each list in order of position."""

    events: list[Event] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    misclassified: list[Misclassified] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    user_errors: list[UserErrors] = field(default_factory=list)
    """In the place of `misclassified`, where epsilon* is that of the user's network."""
