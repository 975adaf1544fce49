"""What is to be run, and the jobs into which that falls."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from driftsieve.errors import InputError
from driftsieve.evaluation.paper.streams import FEWEST_ROWS, Source
from driftsieve.streams.benchmarks import SYNTHETIC

EXPERIMENTS = ("instance", "concept", "sparse", "ablation")
LEVELS = {"instance": (5, 10, 15, 20, 25), "concept": (10, 30, 50, 70, 100)}
"""Per cent of the labels that are flipped, and numbers of adversarial concepts."""
LEVELS_EACH = 5
BUDGETS = (5, 10, 15, 20, 25, 30)
"""Per cent of the rows that have a label."""
ALL_LABELS = 100
CLEAN = "none"
QUICK: dict[str, Any] = {"rows": 50_000, "repeats": 5, "budgets": (10, 30)}


class Job(NamedTuple):
    """One attacked stream, for the ablated machines or for all other methods."""

    stream: str
    attack: str
    level: int
    budget: int = ALL_LABELS
    draw: int = 0
    """Of the labelled rows and of the attack."""
    is_ablation: bool = False


@dataclass(frozen=True)
class Plan:
    """By default, the paper's four experiments on its synthetic streams at its sizes."""

    experiments: Sequence[str] = EXPERIMENTS
    sources: Sequence[Source] = tuple(Source(name) for name in SYNTHETIC)
    rows: int | None = None
    """The most rows of any stream."""
    budgets: Sequence[int] = BUDGETS
    repeats: int = 10
    """Draws of the labelled rows for each budget and attack. They take the levels in turn."""
    weights: Sequence[float] = (1,) * LEVELS_EACH
    """Of the attack levels in RLR, from the weakest."""
    tuning_trials: int = 20
    seed: int = 1000
    detectors: Sequence[Any] = ()
    """More of them: names in the catalogue, which are tuned, or detectors such as River's."""
    classifier: Any = None
    """One of River's, in the place of the tree."""

    def __post_init__(self) -> None:
        names = [source.name for source in self.sources]
        unknown = [s.name for s in self.sources if s.path is None and s.name not in SYNTHETIC]
        faults = {
            f"experiments must be among {', '.join(EXPERIMENTS)}": not self.experiments
            or not set(self.experiments) <= set(EXPERIMENTS),
            f"streams need names that differ, got {names}": not 0 < len(set(names)) == len(names),
            f"{unknown} need a path; the generated streams are {', '.join(SYNTHETIC)}": unknown,
            f"rows must be at least {FEWEST_ROWS:,}": self.rows is not None
            and self.rows < FEWEST_ROWS,
            "budgets must be different whole per cents from 1 to 99": (
                not 0 < len(set(self.budgets) & set(range(1, ALL_LABELS))) == len(self.budgets)
            ),
            f"repeats must be a multiple of {LEVELS_EACH}, the number of attack levels": (
                self.repeats < 1 or self.repeats % LEVELS_EACH
            ),
            f"weights must be {LEVELS_EACH} numbers from 0, and not all 0": (
                len(self.weights) != LEVELS_EACH
                or not 0 < sum(self.weights) < math.inf
                or min(self.weights) < 0
            ),
            "the seed and the tuning trials must not be negative": (
                min(self.seed, self.tuning_trials) < 0
            ),
        }
        for complaint, is_at_fault in faults.items():
            if is_at_fault:
                raise InputError(complaint)

    def jobs(self) -> list[Job]:
        """The two poisoning experiments come first."""
        jobs: list[Job] = []
        is_ablated = "ablation" in self.experiments
        attacks = [attack for attack in LEVELS if attack in self.experiments or is_ablated]
        for source in self.sources if attacks else ():
            jobs += self._jobs(source.name, attacks, [ALL_LABELS], is_ablation=False)
        for source in self.sources:
            if "sparse" in self.experiments:
                jobs += self._jobs(source.name, list(LEVELS), self.budgets, is_ablation=False)
            if is_ablated:
                jobs += self._jobs(source.name, attacks, self.ablation_budgets, is_ablation=True)
        return jobs

    @property
    def ablation_budgets(self) -> list[int]:
        return [ALL_LABELS, *(self.budgets if "sparse" in self.experiments else ())]

    def series(
        self, stream: str, attack: str, budget: int, *, is_ablation: bool = False
    ) -> Iterator[list[Job]]:
        """Each list has a clean run and then a run for each level: all that one RLR needs."""
        is_sparse = budget != ALL_LABELS
        repeats = self.repeats if is_sparse and not is_ablation else LEVELS_EACH
        for first in range(0, repeats, LEVELS_EACH):
            attacked = [
                Job(stream, attack, level, budget, is_sparse * draw, is_ablation)
                for draw, level in enumerate(LEVELS[attack], first)
            ]
            yield [Job(stream, CLEAN, 0, budget, first, is_ablation), *attacked]

    def _jobs(
        self, stream: str, attacks: Sequence[str], budgets: Sequence[int], *, is_ablation: bool
    ) -> list[Job]:
        every = (
            job
            for budget in budgets
            for attack in attacks
            for series in self.series(stream, attack, budget, is_ablation=is_ablation)
            for job in series
        )
        return list(dict.fromkeys(every))
