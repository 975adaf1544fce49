"""Which scenarios make up each experiment, and how one of them is run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from driftsieve.evaluation import real_streams
from driftsieve.evaluation.conditions import generated_scenario
from driftsieve.evaluation.hard_concepts import MovedInputs, RareClass, Rescaled, Shuffled
from driftsieve.evaluation.methods import DRIFTSIEVE, score_baselines, score_driftsieve
from driftsieve.evaluation.scenario import Scenario
from driftsieve.evaluation.scoring import Score
from driftsieve.monitor.settings import EVIDENCE
from driftsieve.streams.concepts import FAMILIES, Concept, RandomRBF

CORE_CONDITIONS = ("clean", "flips", "bursts", "noise", "source", "features")
HARD_CONDITIONS = ("outliers", "overlap", "aimed", "warm-up", "long")
SLOW_CONDITIONS = ("gradual", "incremental")
TOLERANCES = (0.01, 1.0, 100.0, 1000.0)

HARD_STREAMS: dict[str, Callable[[Generator], Concept]] = {
    "25 classes": partial(RandomRBF.random, features=20, classes=25),
    "1% class": RareClass.random,
    "mixed scales": Rescaled.random,
    "out of range": partial(Rescaled.random, jumps=3),
    "moved inputs": MovedInputs.random,
}
SHUFFLED = {"shuffled electricity": "electricity", "shuffled weather": "weather"}

_INJECTIONS_A_SEED = 4


class Trial(NamedTuple):
    experiment: str
    stream: str
    condition: str
    seed: int
    method: str = DRIFTSIEVE
    settings: tuple[tuple[str, Any], ...] = ()


def trials(experiments: Sequence[str], seeds: range, with_data: bool) -> Iterator[Trial]:
    streams = [*FAMILIES, *(SHUFFLED if with_data else ())]
    data_sets = list(real_streams.DATA_SETS) if with_data else []

    def grid(
        name: str, streams: Sequence[str], conditions: Sequence[str], seeds: range
    ) -> list[Trial]:
        return [Trial(name, s, c, seed) for s in streams for c in conditions for seed in seeds]

    def real(name: str, names: Sequence[str], seeds: range) -> list[Trial]:
        places = range(_INJECTIONS_A_SEED * seeds.start, _INJECTIONS_A_SEED * seeds.stop)
        untouched = grid(name, names, real_streams.UNTOUCHED, range(1))
        return untouched + grid(name, names, real_streams.INJECTED, places)

    # The two experiments that repeat the suite many times take fewer seeds.
    few = seeds[: max(len(seeds) // 3, 1)]
    if "suite" in experiments:
        yield from grid("suite", streams, CORE_CONDITIONS, seeds)
    if "hard" in experiments:
        yield from grid("hard", list(HARD_STREAMS), CORE_CONDITIONS[:3], seeds)
        yield from grid("hard", list(FAMILIES), HARD_CONDITIONS + SLOW_CONDITIONS, seeds)
    if "real" in experiments:
        yield from real("real", data_sets, seeds)
    if "ablation" in experiments:
        for trial in grid("ablation", streams, CORE_CONDITIONS, few) + real(
            "ablation", data_sets[:2], few
        ):
            yield trial
            for part in EVIDENCE:
                yield trial._replace(method=f"without {part}", settings=(("without", (part,)),))
    if "calibration" in experiments:
        for trial in grid("calibration", streams, ("steady", "flips", "noise"), few):
            for tolerance in TOLERANCES:
                settings = (("false_verdicts_per_million", tolerance),)
                yield trial._replace(method=f"{tolerance:g}", settings=settings)


def scenario_of(trial: Trial, data: Path | None) -> Scenario:
    if data and trial.stream in real_streams.DATA_SETS:
        batch = real_streams.load(data, trial.stream)
        return real_streams.real_scenario(batch, trial.condition, trial.seed)
    if data and trial.stream in SHUFFLED:
        concept = _shuffled(data, SHUFFLED[trial.stream])
    else:
        make = HARD_STREAMS.get(trial.stream) or FAMILIES[trial.stream].random
        concept = make(np.random.default_rng([trial.seed, 5]))
    scenario = generated_scenario(concept, trial.condition, trial.seed)
    return replace(scenario, drifts=()) if isinstance(concept, MovedInputs) else scenario


def run_trial(trial: Trial, data: Path | None) -> dict[str, Score]:
    """The scores by method. The baselines and the learners run on the core suite only."""
    scenario, is_core = scenario_of(trial, data), trial.experiment == "suite"
    scores = {
        trial.method: score_driftsieve(scenario, with_learners=is_core, **dict(trial.settings))
    }
    return scores | (score_baselines(scenario) if is_core else {})


@cache
def _shuffled(folder: Path, name: str) -> Concept:
    points, labels = real_streams.numeric_arrays(real_streams.load(folder, name))
    return Shuffled.of(points, labels, permutes_features=name == "weather")
