"""Runs one job of the study."""

import numpy as np

from driftsieve.detectors.base import Indices
from driftsieve.evaluation.thesis import methods, networks, plan
from driftsieve.evaluation.thesis.methods import FIRST_WATCHED, Score, score
from driftsieve.evaluation.thesis.networks import Network, Recipe, predict, train
from driftsieve.evaluation.thesis.plan import Distances, Further, Job, Rerun, Search, Start
from driftsieve.evaluation.thesis.published import RECIPES
from driftsieve.evaluation.thesis.signals import distances, measure, time_values
from driftsieve.evaluation.thesis.streams import (
    DRIFT_ROW,
    STREAMS,
    TRAINING_ROWS,
    TWO_HALVES,
    Rows,
    Signals,
    Stream,
)

STARTS = 16
FURTHER_RECIPE = Recipe(64, 100, "Adam", 0.005)

_FEW_STARTS = 4
_TIMED_ALONE = 20


def run_job(job: Job, *, quick: bool) -> plan.Outcome:
    stream = STREAMS.get(job.stream, TWO_HALVES)
    if job.experiment == "tables":
        return _rerun(stream, job.seed, _FEW_STARTS if quick else STARTS)
    if job.experiment == "search":
        return _search(stream, job.seed, networks.EPOCHS[: 1 if quick else None])
    rows = stream.rows(job.seed, after=plan.LONG_DELAY, noise=job.noise)
    layers = train(rows, stream.widths, FURTHER_RECIPE, job.seed, _FEW_STARTS)[0].layers
    if job.experiment == "distributions":
        points, labels = rows.points[TRAINING_ROWS:], rows.labels[TRAINING_ROWS:]
        epsilon, wrong = distances(layers, points).epsilon, predict(layers, points) != labels
        return Distances(epsilon.round(3).tolist(), labels.tolist(), wrong.tolist())

    signals = measure(layers, rows)
    phase = np.random.default_rng([job.seed, *job.stream.encode()]).random()
    steady_alarms = {}
    if job.stream in plan.FIRST_OF_CONTEXT.values():
        steady = stream.rows(job.seed, FIRST_WATCHED + plan.STEADY_ROWS, 0, job.noise)
        alarms = _further_alarms(measure(layers, steady), phase)
        steady_alarms = {name: len(each) for name, each in alarms.items()}
    return Further(
        {name: score(each) for name, each in _further_alarms(signals, phase).items()},
        steady_alarms,
        {rule: methods.learned_threshold(rule, signals)[0] for rule in methods.RULES},
        (signals.wrong[TRAINING_ROWS:DRIFT_ROW].mean(), signals.wrong[DRIFT_ROW:].mean()),
        int(signals.wrong.sum()),
        signals.time_outs,
    )


def _further_alarms(signals: Signals, phase: float) -> dict[str, Indices]:
    alarms = {name: method(signals) for name, method in methods.FURTHER_PAIRS.items()}
    for rule, words in methods.RULES.items():
        alarms[f"Threshold by {words}, epsilon*"] = methods.learned_threshold(rule, signals)[1]
    for interval in (1000, plan.LONG_DELAY):
        alarms[f"Every {interval:,} rows"] = methods.clock(interval, phase, len(signals.wrong))
    return alarms


def _search(stream: Stream, seed: int, epochs: tuple[int, ...]) -> Search:
    rows = stream.rows(seed)
    trained = train(rows, stream.widths, RECIPES[stream.first_context, seed], seed, STARTS)
    first, second = (
        networks.grid_search(rows, stream.widths, network.start, seed + index, epochs)
        for index, network in enumerate(trained[:2])
    )
    return Search([(recipe, first[recipe], second[recipe]) for recipe in first])


def _rerun(stream: Stream, seed: int, starts: int) -> Rerun:
    rows, recipe = stream.rows(seed), RECIPES[stream.first_context, seed]
    trained = train(rows, stream.widths, recipe, seed, starts)
    each_signals = [measure(network.layers, rows) for network in trained]
    first = each_signals[0]
    # No network sways these, so they are worked out once.
    shared = {n: score(m(first)) for n, m in methods.THESIS_PAIRS.items() if "features" in n}
    without_momentum = None
    if recipe.optimiser == "SGD":
        plain = train(rows, stream.widths, recipe, seed, starts, momentum=0)
        without_momentum = min(_training_errors(network, rows) for network in plain)
    return Rerun(
        [_start(signals, shared) for signals in each_signals],
        starts - len(trained),
        _readings(first),
        without_momentum,
        time_values(trained[0].layers, rows.points[first.wrong], _TIMED_ALONE),
    )


def _training_errors(network: Network, rows: Rows) -> int:
    return int((predict(network.layers, rows.points) != rows.labels)[:TRAINING_ROWS].sum())


def _start(signals: Signals, shared: dict[str, Score]) -> Start:
    watched = slice(FIRST_WATCHED, DRIFT_ROW)
    before = signals.epsilon[watched][signals.wrong[watched]]
    return Start(
        {n: shared.get(n) or score(method(signals)) for n, method in methods.THESIS_PAIRS.items()},
        training_errors=int(signals.wrong[:TRAINING_ROWS].sum()),
        errors_before_drift=len(before),
        zeros_before_drift=int((before == 0).sum()),
        largest_before_drift=float(np.nanmax(before, initial=0)),
        values=int(signals.wrong.sum()),
        time_outs=signals.time_outs,
        discarded=int(np.isnan(signals.epsilon).sum()),
    )


def _readings(signals: Signals) -> dict[str, Score]:
    two_sided = methods.repeated_rank_test
    alarms = {
        "Two-sided, never restarted (taken)": methods.on_features(two_sided, signals),
        "The same, a row earlier": methods.on_features(two_sided, signals, FIRST_WATCHED - 1),
        "The same, a row later": methods.on_features(two_sided, signals, FIRST_WATCHED + 1),
        "One-sided, restarted by an alarm": methods.on_features(methods.ONE_SIDED, signals),
    }
    return {name: score(each) for name, each in alarms.items()}
