"""Work for the runner's tests, in a module that its workers can import."""

import os
import signal
import sys
import time
from pathlib import Path

from driftsieve.errors import InputError
from driftsieve.evaluation.runner import run_jobs


def square(number):
    time.sleep(0.2 * (number == 0))
    return {"square": float(number**2), "undefined": float("nan")}


def fail(how):
    if how == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "refuse":
        raise InputError("bad row")
    time.sleep(200)


def announce_and_wait(path):
    Path(path).write_text(str(os.getpid()))
    time.sleep(200)


if __name__ == "__main__":
    try:
        run_jobs(announce_and_wait, sys.argv[1:], 1)
    except KeyboardInterrupt:
        sys.exit(130)
