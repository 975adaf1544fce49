"""Times every command and public Python call beside its peers, and fails if a target is missed.

python benchmarks/everything.py [SECTION ...] [--quick] [--moa JAR] [--data FOLDER]
"""

import argparse
import os
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

SECTIONS = {
    "start": "commands",
    "peers": "scans",
    "lengths": "scans",
    "shapes": "scans",
    "formats": "scans",
    "real": "scans",
    "monitor": "calls",
    "inputs": "calls",
    "parts": "calls",
    "tools": "commands",
    "kafka": "services",
}
"""Each is the function of that name in a module of `sections`."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--quick", action="store_true", help="a twentieth of the rows")
    parser.add_argument("--moa", type=_existing, help="the jar in the capymoa wheel")
    parser.add_argument("--data", type=_existing, help="the folder of the public data sets")
    parser.add_argument("--bootstrap", help="a broker to use, in place of one that is started")
    options = parser.parse_args()
    for name in set(options.sections) - set(SECTIONS):
        parser.error(f"no section {name!r}; choose from {', '.join(SECTIONS)}")

    # Thread pools read this when their libraries load. Commands are run without it.
    os.environ["OMP_NUM_THREADS"] = "1"
    from sections.sheet import Run

    with tempfile.TemporaryDirectory(prefix="driftsieve-benchmark-") as folder:
        run = Run(Path(folder), options.quick, options.moa, options.data, options.bootstrap)
        for name in options.sections or SECTIONS:
            started = time.perf_counter()
            getattr(import_module(f"sections.{SECTIONS[name]}"), name)(run)
            print(f"({name}: {time.perf_counter() - started:.0f} seconds)", file=sys.stderr)
    sys.exit(0 if run.conclude() else 1)


def _existing(path: str) -> Path:
    if not Path(path).exists():
        raise argparse.ArgumentTypeError(f"{path} does not exist")
    return Path(path).resolve()


if __name__ == "__main__":
    main()
