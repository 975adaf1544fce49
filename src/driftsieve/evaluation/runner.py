"""Runs trials on several cores."""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from driftsieve.evaluation.suite import Trial, run_trial
from driftsieve.evaluation.tables import Result


def run_trials(trials: Sequence[Trial], data: Path | None, jobs: int) -> Iterator[list[Result]]:
    """The results of each trial, in order. They do not depend on `jobs`."""
    # The workers inherit this, and the cores are better spent on trials than on matrix products.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    ignore_ctrl_c = (signal.SIGINT, signal.SIG_IGN)
    with multiprocessing.get_context("spawn").Pool(jobs, signal.signal, ignore_ctrl_c) as pool:
        scored = pool.imap(partial(run_trial, data=data), trials)
        for trial, scores in zip(trials, scored, strict=True):
            yield [Result(trial, method, score) for method, score in scores.items()]
