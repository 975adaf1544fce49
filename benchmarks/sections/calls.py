"""The public Python calls, in this process and with their kernels loaded."""

import sys
from functools import partial
from pathlib import Path

import detectors as detector_timing
import numpy as np
import tree as tree_timing
import verifier as verifier_timing
from timing import Cost, cost_of, cost_of_call
from verifier_peers import as_module

import driftsieve
from driftsieve.detectors import RRBMDD, catalogue
from driftsieve.learners.tree import HoeffdingAdaptiveTree
from driftsieve.verifier import epsilon_star
from sections.sheet import Run, Table
from sections.streams import RIVER, RIVER_ROWS, hyperplane, river_rate, table_of, write_csv

ADDED = "Added MB"


def _fed(new, method: str, calls: list) -> Cost:
    """The cost of the calls on a new object, after another has loaded the kernels."""

    def feed(some):
        call = getattr(new(), method)
        for arguments in some:
            call(*arguments)

    feed(calls[: max(len(calls) // 4, 1)])
    return cost_of_call(partial(feed, calls))


def _cut(size: int, *wholes) -> list:
    return [[each[n : n + size] for each in wholes] for n in range(0, len(wholes[0]), size)]


def monitor(run: Run) -> None:
    rows, few = run.rows(1_000_000), run.rows(100_000)
    data, new = table_of(hyperplane(rows)), partial(driftsieve.Monitor, epsilon_sample=0)
    river = river_rate(write_csv(run.folder / "r.csv", hyperplane(few)), run.rows(RIVER_ROWS))
    records = list(zip(data[:few].to_pylist()))
    driftsieve.scan(data[:few])  # Loads the kernels and torch.
    table = Table("Python, Hyperplane", "River", ADDED)
    table.add("`Monitor.update`, one dict a call", few, _fed(new, "update", records), river)
    for size, count in ((100, few), (10_000, rows), (rows, rows)):
        cost = _fed(new, "update", _cut(size, data[:count]))
        table.add(f"`Monitor.update`, {size:,} rows a call", count, cost, river)
    for name, count, calls in (
        ("one dict", few, records),
        ("10,000 rows", rows, _cut(10_000, data)),
    ):
        cost = _fed(lambda: driftsieve.Guard(new()), "update", calls)
        table.add(f"`Guard.update`, {name} a call", count, cost, river)
    for count in (5000, rows):
        for name, settings in (("no", {"epsilon_sample": 0}), ("with", {})):
            cost = cost_of_call(partial(driftsieve.scan, data[:count], **settings))
            table.add(f"`scan` of a table, {name} epsilon\\*", count, cost, river)
    (watcher := new()).update(data[:few])
    restore = partial(driftsieve.Monitor.restore, watcher.snapshot())
    table.add("`Monitor.snapshot`", None, cost_of_call(watcher.snapshot))
    table.add("`Monitor.restore`", None, cost_of_call(restore))
    table.add_peer(RIVER, river, river)


def inputs(run: Run) -> None:
    script = Path(__file__).parents[1] / "python_calls.py"
    print(cost_of(sys.executable, script, "--quick", "inputs", "shapes").output)


def parts(run: Run) -> None:
    _detectors(run)
    _learners(run)
    _distances(run)


def _detectors(run: Run) -> None:
    errors = detector_timing.errors(1000)[: run.rows(1_000_000)]
    singles, table = errors[: len(errors) // 20], Table("Detectors", "River", ADDED)
    for name in detector_timing.SCALAR:
        new = partial(catalogue.build, name, detector_timing.PARAMETERS.get(name))
        rate = None
        if peer := detector_timing.in_river(name, singles):
            rate = (
                len(peer[1]) / cost_of_call(partial(detector_timing.one_by_one, *peer)).cpu_seconds
            )
        table.add(f"`{name}.update_many`", len(errors), _fed(new, "update_many", [[errors]]), rate)
        (detector := new()).update(0.0)
        cost = cost_of_call(partial(detector_timing.one_by_one, detector, singles.tolist()))
        table.add(f"`{name}.update`", len(singles), cost, rate)


def _learners(run: Run) -> None:
    *columns, labels = table_of(hyperplane(run.rows(500_000))).columns
    rows = tree_timing.Rows(np.column_stack(columns), labels.to_numpy())
    river = tree_timing.river(rows.first(run.rows(tree_timing.RIVER_ROWS))).rate
    table = Table("Learners, Hyperplane", "River's tree", ADDED)
    for size, (x, y, _) in ((10_000, rows), (1, rows.first(run.rows(20_000)))):
        calls = _cut(size, x, y)
        cost = _fed(HoeffdingAdaptiveTree, "test_then_train", calls)
        table.add(f"The adaptive tree, {size:,} a call", len(y), cost, river)
        table.add(f"`RRBMDD`, {size:,} a call", len(y), _fed(RRBMDD, "update_many", calls))
    if run.moa:
        table.add_peer("MOA's adaptive tree", tree_timing.moa(rows, run.moa).rate, river)
    table.add_peer("River's adaptive tree", river, river)


def _distances(run: Run) -> None:
    table = Table("`epsilon_star`", memory=ADDED)
    for name, many in (("hyperplane", 100_000), ("rbf", 10_000)):
        layers, inputs, _ = verifier_timing.load(name)
        model = as_module(layers)
        for rows in (1, run.rows(many)):
            x = inputs[np.arange(rows) % len(inputs)]
            epsilon_star(model, x[:1], device="cpu")
            cost = cost_of_call(partial(epsilon_star, model, x, device="cpu"))
            table.add(f"The oracle's {name} network", rows, cost)
