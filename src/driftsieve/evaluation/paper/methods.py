"""The methods that are compared. Each runs on an arena, and none sees the truth."""

import inspect
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from driftsieve.detectors import RRBMDD, catalogue
from driftsieve.detectors.rrbm.detector import PRESETS
from driftsieve.errors import InputError
from driftsieve.evaluation.paper.plan import ALL_LABELS, Job, Plan
from driftsieve.evaluation.paper.protocol import Arena, Run
from driftsieve.evaluation.paper.published import (
    BASELINES,
    ENERGY_ONLY,
    GRADIENT_ONLY,
    PLAIN,
    RRBM_DD,
)
from driftsieve.evaluation.paper.ranges import ranges_of
from driftsieve.evaluation.paper.sieve import run_sieved
from driftsieve.evaluation.paper.tuning import Parameters, self_tune
from driftsieve.evaluation.paper.watchers import Swap, Watcher, machine_swaps, visible_units
from driftsieve.monitor.choices import parse_choice
from driftsieve.monitor.settings import MonitorSettings

Method = Callable[[Arena], tuple[Run, Parameters]]

LITERAL, DRIFTSIEVE, NEVER = "RRBM-DD literal", "driftsieve", "Never reset"
HASTY = "RRBM-DD, no wait"
INTERVAL = 30_011
"""A prime, though a reset still comes just after each multiple of 750,000 rows."""
CLOCK = f"Reset every {INTERVAL:,}"

_ABLATIONS = {PLAIN: "plain", GRADIENT_ONLY: "robust-gradient", ENERGY_ONLY: "robust-energy"}
WAIT = MonitorSettings().longest_burst
_WAITING = {"longest_burst": WAIT}
_TUNING_SHARE, _TUNING_ROWS = 0.01, (3000, 10_000)


def methods_for(job: Job, plan: Plan) -> dict[str, Method]:
    def tuned(name: str, fixed: Mapping[str, Any] | None = None, **start: Any) -> Method:
        return partial(_run_tuned, name, dict(fixed or {}), start, plan.tuning_trials)

    if job.is_ablation:
        return {
            name: tuned("RRBMDD", PRESETS[preset] | _WAITING) for name, preset in _ABLATIONS.items()
        }
    methods = {name: tuned(name) for name in BASELINES} | {RRBM_DD: tuned("RRBMDD", _WAITING)}
    if job.budget == ALL_LABELS:
        methods[HASTY] = tuned("RRBMDD")
        literal = dict(PRESETS["literal"])
        methods[LITERAL] = tuned("RRBMDD", literal, delta=literal.pop("delta"))
        methods[DRIFTSIEVE] = lambda arena: (run_sieved(arena), {})
        methods[CLOCK] = _run_by_the_clock
    methods[NEVER] = lambda arena: (arena.obey([], len(arena)), {})
    for detector in plan.detectors:
        name = name_of(detector)
        while name in methods or name in _ABLATIONS:
            name += " (yours)"
        is_named = isinstance(detector, str)
        methods[name] = (
            tuned(*parse_choice(detector)) if is_named else partial(_run_as_is, detector)
        )
    return methods


def name_of(detector: Any) -> str:
    """Raises an `InputError` for anything that cannot be run as a detector."""
    if isinstance(detector, str):
        catalogue.build(*parse_choice(detector))
        return detector
    if inspect.isclass(detector) or not all(
        hasattr(detector, member) for member in ("update", "drift_detected")
    ):
        raise InputError(f"{detector!r} is no detector: one has `update` and `drift_detected`")
    kind = type(detector)
    return f"{kind.__module__.partition('.')[0].strip('_')} {kind.__name__}"


def described(plug_in: Any) -> str:
    """With its parameters, and the same in every process."""
    kind: Any = type(plug_in)
    if hasattr(plug_in, "_get_params"):
        # River's own `repr` rounds its numbers.
        text = f"{kind.__qualname__} {plug_in._get_params()}"
    elif kind.__repr__ is object.__repr__:
        text = f"{kind.__qualname__} {plug_in.__getstate__() or {}}"
    else:
        text = repr(plug_in)
    return " ".join(re.sub(r" at 0x[0-9a-f]+", "", text).split())


def _run(detector: Any, arena: Arena, stop: int) -> Run:
    if isinstance(detector, RRBMDD):
        return arena.obey(machine_swaps(detector, arena.shown, stop), stop)
    return arena.follow(Watcher(detector), stop)


def _run_as_is(detector: Any, arena: Arena) -> tuple[Run, Parameters]:
    return _run(deepcopy(detector), arena, len(arena)), {}


def _run_by_the_clock(arena: Arena) -> tuple[Run, Parameters]:
    swaps = (Swap(row, row) for row in range(INTERVAL, len(arena), INTERVAL))
    return arena.obey(swaps, len(arena)), {}


def _run_tuned(
    name: str, fixed: dict[str, Any], start: dict[str, Any], trials: int, arena: Arena
) -> tuple[Run, Parameters]:
    """Candidates run side by side on the opening rows, judged by the labels as they arrived.

    The defaults answer for those rows. Then the best candidate takes over, with its classifier.
    """
    entry, shown = catalogue.find(name), arena.shown
    opening = min(int(np.clip(_TUNING_SHARE * len(arena), *_TUNING_ROWS)), len(arena))
    ranges = ranges_of(entry.name, visible_units(shown), is_literal=fixed.get("literal", False))
    ranges = {parameter: span for parameter, span in ranges.items() if parameter not in fixed}

    def run(parameters: Parameters, stop: int) -> Run:
        return _run(catalogue.build(name, fixed | parameters), arena, stop)

    def errors(parameters: Parameters) -> float:
        try:
            detector = catalogue.build(name, fixed | parameters)
        except InputError:
            # The paper's ranges overlap, so a warning level can come out beyond its alarm.
            return opening + 1
        return float(np.sum(_run(detector, arena, opening).guesses != shown.labels[:opening]))

    first, best = self_tune(errors, ranges, entry.defaults | start, trials)
    whole = run(best, len(arena))
    if first != best:
        before = run(first, opening)
        whole.guesses[:opening] = before.guesses
        whole.alarms[:] = before.alarms + [row for row in whole.alarms if row >= opening]
    return whole, best
