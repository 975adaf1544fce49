"""The study's jobs, and what each of them finds. These names are stored in its results file."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from driftsieve.evaluation.thesis.methods import Score
from driftsieve.evaluation.thesis.networks import Recipe
from driftsieve.evaluation.thesis.published import SEEDS
from driftsieve.evaluation.thesis.streams import BINARY, MULTI_CLASS

NOISE_LEVELS = (0.0, 0.1, 0.25)
LONG_DELAY = 3000
STEADY_ROWS = 20_000
SEED_STEP = 10
"""SEA also uses each seed plus 5, and runs must not share rows."""

FIRST_OF_CONTEXT = {stream.first_context: name for name, stream in reversed(BINARY.items())}


class Job(NamedTuple):
    experiment: str
    stream: str
    seed: int
    noise: float = 0.0


class Seconds(NamedTuple):
    """Of wall time for one value, as in the thesis's Table 7."""

    prediction: list[float]
    alone: list[float]
    in_batch: float


class Start(msgspec.Struct):
    """One network, of several that differ only in their random start."""

    scores: dict[str, Score]
    training_errors: int
    errors_before_drift: int
    """Of the watched rows, as are the next two."""
    zeros_before_drift: int
    """Errors whose epsilon* is 0."""
    largest_before_drift: float
    values: int
    time_outs: int
    discarded: int


class Rerun(msgspec.Struct, tag=True):
    starts: list[Start]
    stuck: int
    readings: dict[str, Score]
    """Other ways to read the thesis, with the first network."""
    errors_without_momentum: int | None
    seconds: Seconds


class Search(msgspec.Struct, tag=True):
    scores: list[tuple[Recipe, float, float]]
    """Each recipe's score, and its score from another random start."""


class Further(msgspec.Struct, tag=True):
    scores: dict[str, Score]
    steady_alarms: dict[str, int]
    """On a stream that never drifts. Empty where another job has the same one."""
    thresholds: dict[str, float | None]
    error_rates: tuple[float, float]
    """Before the drift and after."""
    values: int
    time_outs: int


class Distances(msgspec.Struct, tag=True):
    """Of every row after the training rows, whether or not the network was right."""

    epsilon: list[float]
    labels: list[int]
    wrong: list[bool]


Outcome = Rerun | Search | Further | Distances


def jobs(experiments: Sequence[str], further_seeds: range, *, quick: bool) -> list[Job]:
    """The quick preset has one seed, and one stream of each kind."""
    seeds = SEEDS[:1] if quick else SEEDS
    binary = ["SEA 8 to 9", "Hyperplane"] if quick else list(BINARY)
    multi_class = list(MULTI_CLASS)[: 1 if quick else None]
    searched = [name for name in binary if name in FIRST_OF_CONTEXT.values()]
    further = further_seeds[: 1 if quick else None]
    planned = [
        *(Job("tables", name, seed) for name in binary for seed in seeds),
        *(Job("search", name, seed) for name in searched for seed in seeds),
        Job("distributions", "Two halves", SEEDS[0]),
        *(Job("distributions", "SEA 8 to 9", SEEDS[0], noise) for noise in NOISE_LEVELS[::2]),
        *(
            Job(experiment, name, seed, noise)
            for experiment, names in (("noise", binary), ("classes", multi_class))
            for name in names
            for noise in NOISE_LEVELS
            for seed in further
        ),
    ]
    return [job for job in planned if job.experiment in experiments]
