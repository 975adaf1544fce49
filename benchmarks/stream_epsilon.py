"""What epsilon* costs on streams, and how often it is exact, at several budgets."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from pipe_tables import head, line
from timing import busy_stream

from driftsieve import Monitor
from driftsieve.evaluation.real_streams import DATA_SETS
from driftsieve.monitor.settings import STREAM_BUDGET
from driftsieve.streams.concepts import Hyperplane, RandomRBF
from driftsieve.streams.files import open_stream
from driftsieve.verifier import epsilon_star_of_layers

BUDGETS = (0, STREAM_BUDGET, 10 * STREAM_BUDGET)
VERSIONS = 20


def print_row(name: str, batches: list) -> None:
    """Measure the errors of evenly spaced model versions, a call for each as a worker does."""
    monitor = Monitor(label=list(batches[0].columns)[-1])
    groups = [group for batch in batches for group in monitor.update(batch).misclassified]
    groups, cells = groups[:: max(len(groups) // VERSIONS, 1)], [name]
    for budget in BUDGETS:
        started = time.process_time()
        results = [
            epsilon_star_of_layers(group.model.layers, group.points, device="cpu", budget=budget)
            for group in groups
        ]
        exact = np.concatenate([result.exact for result in results])
        milliseconds = 1e3 * (time.process_time() - started) / len(exact)
        cells.append(f"{milliseconds:.2g} ms ({exact.mean():.1%})")
    line(*cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the public data sets")
    data, rng = parser.parse_args().data, np.random.default_rng(1000)
    torch.set_num_threads(1)
    head("CPU time a value (share exact)", *(f"budget {each:,}" for each in BUDGETS))
    print_row("Hyperplane", list(busy_stream(Hyperplane.random(rng), 100_000)))
    wide = RandomRBF.random(rng, features=20, classes=10)
    print_row("RandomRBF, 20 features, 10 classes", list(busy_stream(wide, 100_000)))
    if data:
        for name, (file, header) in DATA_SETS.items():
            with open_stream(data / file, header=header) as stream:
                print_row(name, list(stream))


if __name__ == "__main__":
    main()
