"""Feeds spoilt input to every parser and decoder, in a child with capped memory and CPU time.

python tests/fuzzing/fuzz.py [--cases N] [--first N] [--check-bounds CACHE] [TARGET ...]

A case is its target's name and a number, so `--first 17 --cases 1 csv` repeats one. Linux only.
"""

import argparse
import mmap
import os
import random
import resource
import signal
import struct
import sys
import tempfile
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

MORE_BYTES = 1 << 30
"""The data that a child may allocate, beyond what it has when it starts."""
CASE_SECONDS = 10
_PROGRESS = struct.Struct("qq")
"""The case that is running, and how many have failed."""


def fuzz(name, target, cases):
    """Print a line for each kind of failure, and return how many cases failed."""
    from driftsieve.errors import InputError

    for example in target.examples:  # Kernels compile here, outside the caps.
        target.read(example)
    progress, failed = mmap.mmap(-1, _PROGRESS.size), 0
    while cases:
        if not (child := os.fork()):
            _cap_memory()
            told = set()
            for case in cases:
                _PROGRESS.pack_into(progress, 0, case, failed)
                rng = random.Random(f"{name} {case}")
                data = target.spoil(rng.choice(target.examples), rng)
                signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
                try:
                    with suppress(InputError):
                        target.read(data)
                except Exception as error:
                    failed += 1
                    if (place := _place_of(error)) not in told:
                        told.add(place)
                        print(f"{name} {case}: {place}: {str(error)[:150]!r}", flush=True)
            _PROGRESS.pack_into(progress, 0, cases[-1], failed)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        case, failed = _PROGRESS.unpack(progress)
        if status:
            failed += 1
            print(
                f"{name} {case}: {signal.strsignal(-status) if status < 0 else status}", flush=True
            )
        cases = range(case + 1, cases.stop)
    return failed


def _cap_memory():
    data_pages = int(Path("/proc/self/statm").read_text().split()[5])
    most = data_pages * resource.getpagesize() + MORE_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _place_of(error):
    frames = traceback.extract_tb(error.__traceback__)
    frame = ([each for each in frames if "driftsieve" in each.filename] or frames)[-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    parser.add_argument("--cases", type=int, default=5000, help="for each target")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument(
        "--check-bounds", metavar="CACHE", help="compile kernels that check indices, in this folder"
    )
    options = parser.parse_args()
    if options.check_bounds:
        os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": options.check_bounds}
    # Arrow's own allocator reserves a gigabyte at once.
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from fuzzing.targets import TARGETS

    warnings.simplefilter("ignore")
    cases, failed = range(options.first, options.first + options.cases), 0
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in options.targets or TARGETS:
            failed += (its_failed := fuzz(name, TARGETS[name](), cases))
            print(f"{name}: {its_failed} of {len(cases)} cases failed", flush=True)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
