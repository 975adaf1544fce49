"""Epsilon* for a monitor's misclassified rows, the same in a worker and in a scan."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.monitor.output import Misclassified, ModelVersion, UserErrors
from driftsieve.monitor.settings import STREAM_BUDGET
from driftsieve.monitor.user_network import Outcome, UserNetwork
from driftsieve.networks.chain import Chain
from driftsieve.verifier import EpsilonStar, epsilon_star_of_layers
from driftsieve.verifier.api import epsilon_star_of_versions
from driftsieve.verifier.arguments import checked_budget

_BATCH_ROWS = {"cpu": 4096, "cuda": 65_536}
_BUNDLE_NUMBERS = 2**16
"""With more numbers than this in an array, the arithmetic outweighs the cost of a call."""


@dataclass
class Question:
    """Rows as points for the one model that may meet them. Measuring fills in their values."""

    positions: NDArray[np.int64]
    model: ModelVersion | Chain | None
    points: NDArray[Any]
    outcomes: NDArray[np.object_]
    network: str = ""
    """The digest of a user's network."""
    values: NDArray[np.float64] = field(init=False)

    def __post_init__(self) -> None:
        self.values = np.full(len(self.positions), np.nan)

    @classmethod
    def of_built_in(cls, errors: Misclassified) -> "Question":
        outcomes = np.full(len(errors.positions), Outcome.MEASURED, object)
        return cls(errors.positions, errors.model, errors.points, outcomes)

    @classmethod
    def of_user(cls, errors: UserErrors, network: UserNetwork | None) -> "Question":
        if network is None:
            return cls.without_model(errors.positions)
        return cls(errors.positions, network.on_unit_box, *network.admit(errors), network.digest)

    @classmethod
    def without_model(cls, positions: NDArray[np.int64]) -> "Question":
        rows = len(positions)
        return cls(positions, None, np.zeros((rows, 0)), np.full(rows, Outcome.SKIPPED, object))

    @property
    def measurable(self) -> NDArray[np.bool_]:
        return np.asarray(self.outcomes == Outcome.MEASURED)


def by_model(questions: Sequence[Question]) -> list[list[Question]]:
    """Those that have rows to measure, grouped by the very object that is their model."""
    groups: dict[int, list[Question]] = {}
    for question in questions:
        if question.measurable.any():
            groups.setdefault(id(question.model), []).append(question)
    return list(groups.values())


class Measurer:
    """Runs on `device`, CUDA by default where there is one, on up to `batch_rows` at a time."""

    def __init__(
        self, device: str | None = None, batch_rows: int | None = None, budget: int = STREAM_BUDGET
    ) -> None:
        # More workers use more cores better than more threads do.
        torch.set_num_threads(1)
        self.device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("CUDA was asked for, but torch finds no GPU on this machine")
        self.budget = checked_budget(budget)
        self.batch_rows = batch_rows or _BATCH_ROWS[torch.device(self.device).type]

    def answer(self, questions: Sequence[Question]) -> None:
        """Fill in the values. A call has a fixed cost, so rows that share a model share calls."""
        for bundle in _bundles(by_model(questions)):
            group = [question for alike in bundle for question in alike]
            rows, values = [np.flatnonzero(each.measurable) for each in group], self._values(bundle)
            shares = np.split(values, np.cumsum([len(each) for each in rows[:-1]], dtype=int))
            for question, own_rows, own_values in zip(group, rows, shares, strict=True):
                question.values[own_rows] = own_values
                question.outcomes[own_rows[np.isnan(own_values)]] = Outcome.UNPROVED

    def measure(self, model: ModelVersion | Chain, points: NDArray[Any]) -> NDArray[np.float64]:
        """A value for each point, or NaN where nothing could be proved."""
        if points.size == 0:
            return np.full(len(points), np.nan)
        return _usable(
            epsilon_star_of_layers(model.layers, points, device=self.device, budget=self.budget)
        )

    def _values(self, bundle: list[list[Question]]) -> NDArray[np.float64]:
        models = [group[0].model for group in bundle if group[0].model is not None]
        xs = [np.concatenate([each.points[each.measurable] for each in group]) for group in bundle]
        if len(bundle) == 1:
            batches = np.split(xs[0], range(self.batch_rows, len(xs[0]), self.batch_rows))
            return np.concatenate([self.measure(models[0], batch) for batch in batches])
        layers = [model.layers for model in models]
        return _usable(epsilon_star_of_versions(layers, xs, device=self.device, budget=self.budget))


def _usable(result: EpsilonStar) -> NDArray[np.float64]:
    return np.where(result.usable, result.epsilon, np.nan)


def _bundles(groups: list[list[Question]]) -> list[list[list[Question]]]:
    """Runs of groups for built-in networks of one shape, for as long as their work is small."""
    bundles: list[list[list[Question]]] = []
    shape, room = None, 0
    for group in groups:
        model, earlier, size = group[0].model, shape, 0
        shape = None
        if isinstance(model, ModelVersion) and len(model.layers) == 2 and group[0].points.size:
            shape = (hidden, inputs), (classes, _) = [weight.shape for weight, _ in model.layers]
            size = sum(len(each.points) for each in group) * (inputs + hidden) * (classes - 1)
        if shape is None or shape != earlier or size > room:
            bundles.append([])
            room = _BUNDLE_NUMBERS
        bundles[-1].append(group)
        room -= size
    return bundles
