"""Runs the jobs of an experiment on several cores."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from multiprocessing.synchronize import Lock
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from driftsieve.errors import DriftsieveError, printable
from driftsieve.evaluation.results_file import ResultsFile

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_SECONDS_BETWEEN_LOG_LINES = 60


def run_jobs(
    work: Callable[[Job], Outcome],
    jobs: Sequence[Job],
    cores: int | None = None,
    *,
    activity: str = "Running",
    results: ResultsFile[Outcome] | None = None,
) -> list[Outcome]:
    """`[work(job) for job in jobs]`, in other processes, with progress on standard error.

    `work` is a function of a module, or a `partial` of one, and takes its seeds from its job.
    It always runs with one thread, so the outcomes do not depend on `cores` (by default, all).
    Jobs start in their order. Those that `results` holds are not run again, and the others are
    added to it as they end. After Ctrl-C or a failure no process stays behind.
    """
    outcomes = {i: results[job] for i, job in enumerate(jobs) if results and job in results}
    waiting = {i: job for i, job in enumerate(jobs) if i not in outcomes}
    with (
        _progress(activity, len(outcomes), len(jobs)) as advance,
        closing(_as_they_end(work, waiting, cores or os.cpu_count() or 1)) as ended,
    ):
        for index, outcome in ended:
            outcomes[index] = results.add(jobs[index], outcome) if results else outcome
            advance(len(outcomes))
    return [outcomes[index] for index in range(len(jobs))]


def _as_they_end(
    work: Callable[[Job], Outcome], jobs: dict[int, Job], cores: int
) -> Generator[tuple[int, Outcome], None, None]:
    if not jobs:
        return
    # The workers inherit this, and the cores are better spent on jobs than on matrix products.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(cores, len(jobs)), context, _start_worker, (context.Lock(),))
    try:
        # Workers inherit the mask, so Ctrl-C cannot break into one even while it starts.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            indices = {pool.submit(work, job): index for index, job in jobs.items()}
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for future in as_completed(indices):
            yield indices[future], future.result()
    except BaseException as error:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        if isinstance(error, BrokenProcessPool):
            raise DriftsieveError(
                "A worker process died. If it ran out of memory, fewer --jobs will help."
            ) from None
        raise
    finally:
        pool.shutdown()


def _start_worker(right_to_speak: Lock) -> None:
    # All workers compile the same kernels, and one of them is enough to say so.
    logging.getLogger("driftsieve.kernel_cache").addFilter(lambda _: right_to_speak.acquire(False))
    _leave_with_parent()


def _leave_with_parent() -> None:
    """A pool's workers would otherwise wait for ever for a parent that was killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _progress(activity: str, done: int, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and elsewhere a line now and then."""
    console, activity = Console(stderr=True, highlight=False), printable(activity)
    last_line = time.monotonic()

    def log(done: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            console.out(f"{activity}: {done:,} of {total:,} done")

    if done:
        console.out(f"{activity}: {done:,} of {total:,} kept from an earlier run")
    if not console.is_terminal:
        yield log
        return
    title = TextColumn("{task.description}", markup=False)
    columns = (title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(activity, total=total, completed=done)
        yield lambda done: bar.update(task, completed=done)
