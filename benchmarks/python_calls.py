"""CPU time of every public Python call, for each kind of input, from one row a call to a million.

python benchmarks/python_calls.py [--quick] [inputs] [shapes] [guard] [scan] [state]
"""

import argparse
import gc
import pickle
import time
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch
from river import drift, tree
from scipy import sparse

import driftsieve
from driftsieve.streams.batch import concat
from driftsieve.streams.generators import GeneratedStream

WARM_ROWS = 4000
SIZES = (1, 10, 100, 10_000, 1_000_000)


@cache
def numbers(rows: int, columns: int = 10) -> pd.DataFrame:
    frame = pd.DataFrame(
        concat(list(GeneratedStream("hyperplane", rows, noise=0.05, seed=1000))).columns
    )
    noise = np.random.default_rng(1000).random((rows, columns - 10))
    return pd.concat([frame, pd.DataFrame(noise).add_prefix("noise")], axis=1).copy()


def with_texts(rows: int, dtype: object) -> pd.DataFrame:
    """Five of the ten features, and the label, are texts."""
    frame = numbers(rows).copy()
    names = np.array([f"kind {number}" for number in range(9)])
    for column in ("x0", "x1", "x2", "x3", "x4"):
        frame[column] = pd.Series(names[(frame[column] * 8).astype(int)]).astype(dtype)
    return frame.assign(label=pd.Series(names[frame.label]).astype(dtype))


def split(frame: pd.DataFrame, convert=lambda array: array, labels=lambda array: array):
    return convert(frame.drop(columns="label").to_numpy().copy()), labels(frame.label.to_numpy())


def tensor(array):
    return torch.tensor(array)


FORMS: dict[str, Callable[[pd.DataFrame], tuple]] = {
    "numpy": split,
    "pandas": lambda frame: (frame,),
    "pandas, labels apart": lambda frame: (frame.drop(columns="label"), frame.label),
    "pandas, nullable": lambda frame: (frame.convert_dtypes(),),
    "polars": lambda frame: (pl.from_pandas(frame),),
    "Arrow": lambda frame: (pa.Table.from_pandas(frame, preserve_index=False),),
    "torch": lambda frame: split(frame, tensor, tensor),
    "scipy sparse": lambda frame: split(frame, sparse.csr_array),
    "list of dicts": lambda frame: (frame.to_dict("records"),),
}


def seconds_of(call: Callable[[], object]) -> float:
    gc.freeze()  # Or one collection over torch and the inputs would outweigh a short run.
    started = time.process_time()
    call()
    return time.process_time() - started


def rate(whole: tuple, rows: int, size: int, wrap=lambda monitor: monitor) -> float:
    """Rows per CPU-second after the warm-up. The calls' arguments are cut out beforehand."""
    target = wrap(driftsieve.Monitor(epsilon_sample=0))
    target.update(*(part[:WARM_ROWS] for part in whole))
    starts = range(WARM_ROWS, WARM_ROWS + rows, size)
    calls = [[part[start : start + size] for part in whole] for start in starts]
    return rows / seconds_of(lambda: [target.update(*arguments) for arguments in calls])


def rates(whole: tuple, sizes: tuple[int, ...], wrap=lambda monitor: monitor) -> list[float]:
    return [rate(whole, min(max(2000, 200 * size), sizes[-1]), size, wrap) for size in sizes]


def print_table(title: str, heads, rows) -> None:
    print(f"\n| {title} | {' | '.join(heads)} |\n|---|{'---|' * len(heads)}")
    for name, cells in rows:
        shown = (f"{float(f'{cell:.3g}'):,.{0 if cell >= 100 else 1}f}" for cell in cells)
        print(f"| {name} | {' | '.join(shown)} |", flush=True)


def print_rates(title: str, sizes: tuple[int, ...], rows) -> None:
    print_table(f"{title}: rows per CPU-second", [f"{size:,} a call" for size in sizes], rows)


def inputs(sizes):
    frame = numbers(WARM_ROWS + sizes[-1])
    rows = ((name, rates(form(frame), sizes)) for name, form in FORMS.items())
    print_rates("`Monitor.update`, 10 numbers", sizes, rows)


def shapes(sizes):
    frames = {
        f"pandas, `{getattr(kind, '__name__', kind)}`": with_texts(WARM_ROWS + sizes[-1], kind)
        for kind in ("str", object, "category")
    }
    frames["polars"] = pl.from_pandas(frames["pandas, `str`"])
    rows = ((name, rates((frame,), sizes)) for name, frame in frames.items())
    print_rates("5 texts and 5 numbers", sizes, rows)
    sizes = tuple(size for size in sizes if size <= 10_000)
    wide = numbers(WARM_ROWS + sizes[-1], 1000)
    forms = ("numpy", "pandas", "polars", "list of dicts")
    print_rates("1,000 numbers", sizes, ((n, rates(FORMS[n](wide), sizes)) for n in forms))


def guard(sizes):
    frame = numbers(WARM_ROWS + sizes[-1])
    forms = ("numpy", "pandas", "polars")
    rows = ((name, rates(FORMS[name](frame), sizes, driftsieve.Guard)) for name in forms)
    print_rates("`Guard.update`", sizes, rows)

    head = frame[:50_000]
    pairs = list(zip(head.drop(columns="label").to_dict("records"), head.label, strict=True))
    model, detector = tree.HoeffdingAdaptiveTreeClassifier(seed=0), drift.ADWIN()

    def river(x, y):
        detector.update(int(model.predict_one(x) != y))
        model.learn_one(x, y)

    def pair_rate(update, pairs):
        return [len(pairs) / seconds_of(lambda: [update(x, y) and None for x, y in pairs])]

    rows = {
        "`Monitor.update`": (driftsieve.Monitor(epsilon_sample=0).update, pairs),
        "`Guard.update`": (driftsieve.Guard(driftsieve.Monitor(epsilon_sample=0)).update, pairs),
        "River's adaptive tree with ADWIN": (river, pairs[:10_000]),
    }
    heads = ["Rows per CPU-second"]
    print_table("One `x, y` a call", heads, ((n, pair_rate(*row)) for n, row in rows.items()))


def scan(sizes):
    def costs(frame, **settings):
        results = []
        scanning = seconds_of(lambda: results.append(driftsieve.scan(frame, **settings)))
        return [1000 * scanning, 1000 * seconds_of(results[0]._repr_html_)]

    costs(numbers(5000))
    rows = (
        (f"{count:,} rows, {name}", costs(numbers(count), **settings))
        for count in (5000, sizes[-1])
        for name, settings in (("no epsilon\\*", {"epsilon_sample": 0}), ("with it", {}))
    )
    print_table("`scan` of a data frame: CPU milliseconds", ["Scan", "Display"], rows)


def state(_):
    def costs(columns):
        monitor = driftsieve.Monitor()
        monitor.update(numbers(WARM_ROWS + 10_000, columns))
        snapshot = monitor.snapshot()
        calls = (
            monitor.snapshot,
            lambda: driftsieve.Monitor.restore(snapshot),
            lambda: pickle.dumps(monitor),
            driftsieve.Monitor,
        )
        return [*(1000 * min(map(seconds_of, [call] * 3)) for call in calls), len(snapshot) / 1000]

    heads = ["`snapshot`", "`restore`", "Pickle", "`Monitor()`", "Snapshot, kB"]
    print_table("CPU milliseconds", heads, ((f"{n:,} features", costs(n)) for n in (10, 1000)))


def main() -> None:
    sections = {each.__name__: each for each in (inputs, shapes, guard, scan, state)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}")
    parser.add_argument("--quick", action="store_true", help="at most 10,000 rows a call")
    options = parser.parse_args()
    torch.set_num_threads(1)
    driftsieve.Monitor().update(numbers(2 * WARM_ROWS))  # Loads the kernels.
    for name in options.sections or sections:
        sections[name](SIZES[:-1] if options.quick else SIZES)


if __name__ == "__main__":
    main()
