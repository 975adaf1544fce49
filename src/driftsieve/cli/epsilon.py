"""`driftsieve epsilon`."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from driftsieve.cli.options import INPUT_FILE, OUTPUT_FILE, file_options

_STANDARD_OUTPUT = Path("/dev/stdout")
# Few enough on a CPU for the progress bar to move, and enough to fill a GPU.
_BATCH_ROWS = {"cpu": 4096, "cuda": 65_536}
_BATCH_CELLS = 2**22


@click.command("epsilon")
@click.argument("network", type=INPUT_FILE)
@click.argument("points", type=INPUT_FILE)
@click.option(
    "--ranges",
    "ranges_file",
    type=INPUT_FILE,
    help="CSV with the header feature,low,high and a row for each input, in the network's order. "
    "Without it, the columns are taken in order and must be in [0, 1].",
)
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Not an input. Repeatable.")
@click.option(
    "--keep", metavar="COLUMN", multiple=True, help="Not an input, but copied out. Repeatable."
)
@click.option("-o", "--output", type=OUTPUT_FILE, help="CSV. By default standard output.")
@click.option(
    "--engine",
    type=click.Choice(["driftsieve", "auto_lirpa"], case_sensitive=False),
    default="driftsieve",
    help="auto_lirpa also takes tanh, sigmoid, LeakyReLU and skip connections, but is less exact.",
)
@click.option(
    "--device", metavar="DEVICE", help="cpu, cuda or cuda:1. By default CUDA, if present."
)
@click.option(
    "--budget",
    type=click.IntRange(min=0),
    metavar="BRANCHES",
    help="For each point, before it gets a bracket. 0 turns branching off.",
)
@click.option("--no-clip", is_flag=True, help="Let a point move out of the ranges.")
@file_options
def command(
    network: Path,
    points: Path,
    ranges_file: Path | None,
    ignore: tuple[str, ...],
    keep: tuple[str, ...],
    output: Path | None,
    engine: Any,
    device: str | None,
    budget: int | None,
    no_clip: bool,
    **reading: Any,
) -> None:
    """Measure how far each point is from a network's decision boundary.

    NETWORK is an ONNX file, and POINTS a table, or - for standard input. Each point gets its
    predicted class, epsilon*, a bracket, and a witness: a nearby input that gets another class.
    """
    from driftsieve.networks.onnx_file import read_onnx_graph
    from driftsieve.networks.points_file import PointReader, input_columns
    from driftsieve.networks.ranges_file import read_ranges
    from driftsieve.reports.outputs import check_distinct
    from driftsieve.reports.terminal import Terminal
    from driftsieve.streams.batch import rebatch
    from driftsieve.streams.files import open_stream
    from driftsieve.streams.writers import atomic_output

    output = output or _STANDARD_OUTPUT
    weights = Path(f"{network}.data")
    given = {"NETWORK": network, "its weights": weights, "POINTS": points, "--ranges": ranges_file}
    for role, path in given.items():
        check_distinct({role: path, "--output": output})
    graph = read_onnx_graph(network)
    ranges = names = None
    if ranges_file is not None:
        ranges = read_ranges(ranges_file, encoding=reading["encoding"])
        ranges.check_count(graph.inputs)

    with ExitStack() as stack:
        stream = stack.enter_context(open_stream(points, **reading))
        if ranges and (stream.reader.has_header or set(ranges.names).intersection(stream.columns)):
            names = ranges.names
        columns = input_columns(stream, graph.inputs, names, (*ignore, *keep))
        if clash := set(ignore).intersection(columns):
            raise click.UsageError(f"--ignore {min(clash)}: the ranges name it as an input.")
        reader = PointReader(stream, columns, ranges, clip=not no_clip)

        from driftsieve.reports.distances import DistanceTable
        from driftsieve.verifier.engines import Verifier
        from driftsieve.verifier.solver import DEFAULT_BUDGET

        budget = DEFAULT_BUDGET if budget is None else budget
        verifier = Verifier(
            graph, ranges, engine=engine, device=device, clip=not no_clip, budget=budget
        )
        file = stack.enter_context(atomic_output(output))
        features = ranges.names if ranges else columns
        table = DistanceTable(file, list(dict.fromkeys(keep)), features, graph.labels)
        terminal = Terminal(f"Measuring {points.name}", to_stderr=True)
        if not os.isatty(file.fileno()):  # A bar would be drawn over the rows.
            stack.enter_context(terminal)
        size = min(_BATCH_ROWS[verifier.device.type], _BATCH_CELLS // graph.inputs)
        for batch in rebatch(stream, size):
            rows = reader.read(batch)
            result = verifier.measure(rows, witnesses=True)
            table.add(batch, verifier.predict(rows), result)
            terminal.advance(reader.rows, stream.fraction_read)
    for note in stream.notes:
        terminal.say(f"Note: {note}", "yellow")
    terminal.say(table.summary(reader.outside))
