"""What every command pays to start, and the commands other than `scan` that need no cluster."""

from support import user_model

from driftsieve.cli import COMMANDS
from sections.sheet import Run, Table
from sections.streams import hyperplane, write_csv


def start(run: Run) -> None:
    table = Table("Start-up")
    run.command("--help")
    helps = [run.command(*words, "--help", passes=3) for words in [(), *zip(COMMANDS)]]
    table.add("`--help`", None, helps[0])
    slowest = max(helps, key=lambda cost: cost.wall_seconds)
    table.add("The slowest `--help` of a command", None, slowest)
    run.at_most("The slowest `--help`, seconds", slowest.wall_seconds, 0.3)

    for rows in (1000, 5000):
        file = write_csv(run.folder / "small.csv", hyperplane(rows))
        table.add("`scan --no-epsilon`", rows, cost := run.scan(file, "--no-epsilon", passes=3))
    run.at_most("`scan --no-epsilon` of 5,000 rows, seconds", cost.wall_seconds, 2)
    table.add("`scan`, with epsilon\\*", rows, run.scan(file, passes=2))
    if not run.quick:
        empty = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "TMPDIR"), run.folder)
        first = run.scan(file, "--no-epsilon", variables=empty)
        table.add("`scan --no-epsilon`, the first run", rows, first)
        said = first.output.count("is compiling")
        run.at_least("Lines in which the first run says that it compiles", said, 1)


def tools(run: Run) -> None:
    table = Table("Other commands")
    network = user_model.write_onnx(run.folder / "network.onnx", 10, hidden=32)
    ranges = user_model.write_ranges(run.folder / "ranges.csv")
    for rows in (1000, run.rows(1_000_000)):
        points = user_model.records([10] * rows, [10] * rows, [1] * rows)
        file = write_csv(run.folder / "points.csv", [points])
        cost = run.command("epsilon", network, file, "--ranges", ranges, "-o", "distances.csv")
        table.add("`epsilon`, a 3-32-1 network", rows, cost)
    for arguments in (
        "evaluate suite --stream hyperplane --seeds 1",
        "evaluate paper instance --quick --stream SEA_G",
        "evaluate thesis noise --quick",
        "demo",
    ):
        table.add(f"`{arguments}`", None, run.command(*arguments.split()))
