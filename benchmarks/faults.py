"""Puts agents, a worker and three brokers through seeded faults, and checks that nothing is lost.

python benchmarks/faults.py [--faults 100] [--records 10000000] [--seed 1000] [--logs FOLDER]
"""

import argparse
import os
import random
import tempfile
import time
from functools import partial
from pathlib import Path

from timing import ONE_THREAD

MIX = {
    "kill_agent": 30,
    "scale_out": 14,
    "scale_in": 14,
    "pause_agent": 18,
    "kill_worker": 10,
    "kill_leader": 8,
    "restart_broker": 4,
    "kill_all_brokers": 2,
}
"""Of a hundred faults."""


def draw_faults(count: int, rng: random.Random) -> list[str]:
    """Shuffled hundreds. Scaling goes out and in by turns, so that the fleet stays small."""
    hundred = [name for name, share in MIX.items() for _ in range(share)]
    faults = [name for _ in range(0, count, 100) for name in rng.sample(hundred, 100)][:count]
    scalings = [index for index, name in enumerate(faults) if name.startswith("scale")]
    for turn, index in enumerate(scalings):
        faults[index] = "scale_in" if turn % 2 else "scale_out"
    return faults


def main() -> None:
    from support.faults import Plan, run_ordeal

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--records", type=int, default=10_000_000)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--logs", type=Path, help="by default a new temporary folder")
    options = parser.parse_args()
    os.environ |= ONE_THREAD
    folder = (options.logs or Path(tempfile.mkdtemp(prefix="faults-"))).resolve()
    folder.mkdir(exist_ok=True)
    print(f"Logs are in {folder}")
    faults = draw_faults(options.faults, random.Random(options.seed))
    plan = Plan(faults, options.records, 6, steps_a_fault=4, seconds_a_step=0.3, seed=options.seed)
    started = time.monotonic()
    tally = run_ordeal(plan, folder, partial(print, flush=True))
    print("\nEvery check passed.\n\n| What | Count |\n|---|---|")
    for name, count in sorted(tally.items()):
        print(f"| {name} | {count:,} |")
    minutes, cpu_minutes = (time.monotonic() - started) / 60, sum(os.times()[:4]) / 60
    print(f"\n{minutes:.1f} minutes, {cpu_minutes:.1f} CPU-minutes")


if __name__ == "__main__":
    main()
