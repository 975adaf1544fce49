"""`driftsieve replay`."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from driftsieve.cli.options import (
    FiniteRange,
    file_options,
    is_given,
    kafka_options,
    read_settings,
    reading_options,
)
from driftsieve.errors import InputError, printable

if TYPE_CHECKING:
    from driftsieve.streams.attacks import Attack

_GENERATORS = ("sea", "hyperplane", "led", "rbf", "tree")
_GENERATOR_ROWS = 100_000
_GENERATOR_OPTIONS = ("drift_at", "drift_kind", "drift_width", "noise")
_COUNT = click.IntRange(min=1)


def _attack(text: str) -> "Attack":
    from driftsieve.streams.attacks import Attack

    if not (match := re.fullmatch(r"(\w+):(\d+):(\d+)(?::(\d*\.?\d+))?", text)):
        raise click.BadParameter(f"expected KIND:START:LENGTH[:RATE], got {text!r}")
    kind, start, length, rate = match.groups()
    try:
        return Attack(kind, int(start), int(length), float(rate or Attack.rate))  # type: ignore[arg-type]
    except InputError as error:
        raise click.BadParameter(str(error)) from error


def _open(stream: str, options: dict[str, Any], stack: ExitStack) -> tuple[Any, str]:
    """The stream's batches, and the name of its label, which a file needs only for attacks."""
    from driftsieve.streams.benchmarks import Real, find_benchmark, open_benchmark
    from driftsieve.streams.files import open_stream
    from driftsieve.streams.generators import LABEL, GeneratedStream

    def refuse(names: Iterable[str], meant_for: str) -> None:
        for name in filter(is_given, names):
            raise click.UsageError(f"--{name.replace('_', '-')} is for {meant_for}.")

    label, generated = options["label"], stream in _GENERATORS
    benchmark = None if Path(stream).is_file() else find_benchmark(stream)
    if not isinstance(benchmark, Real):
        refuse(("data", "download"), "the real benchmarks")
    if not (generated or benchmark):
        refuse(("rows", *_GENERATOR_OPTIONS), "generators, not files")
        if options["attacks"] and label is None:
            raise click.UsageError("An attack on a file needs --label.")
        file = stack.enter_context(open_stream(stream, **reading_options(options)))
        for note in file.notes:
            click.echo(f"Note: {printable(note)}", err=True)
        file.require(*filter(None, [label, options["model_version"], *options["keep"]]))
        return file, label or ""
    if label not in (None, LABEL):
        kind = "generator" if generated else "benchmark"
        raise click.UsageError(f"A {kind}'s label is called {LABEL!r}, not {label!r}.")
    if benchmark:
        refuse(_GENERATOR_OPTIONS, "generators, not benchmarks")
        choices = {name: options[name] for name in ("rows", "seed", "data", "download")}
        return open_benchmark(stream, **choices), LABEL
    return GeneratedStream(
        stream,
        options["rows"] or _GENERATOR_ROWS,
        drifts=options["drift_at"],
        kind=options["drift_kind"],
        width=options["drift_width"],
        noise=options["noise"],
        seed=options["seed"],
    ), LABEL


@click.command("replay")
@click.argument("stream")
@kafka_options
@click.option("--topic", required=True, metavar="TOPIC", help="Created if it does not exist.")
@click.option(
    "--rate",
    type=FiniteRange(0.001, 1e9),
    metavar="ROWS",
    help="Rows a second. By default, as fast as the broker takes them.",
)
@click.option(
    "--partition", type=click.IntRange(0, 99_999), default=0, metavar="N", help="Write here."
)
@click.option(
    "--partitions",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help="Deal rows in turn to the first N.",
)
@click.option(
    "--attack",
    "attacks",
    type=_attack,
    multiple=True,
    metavar="KIND:START:LENGTH[:RATE]",
    help="flip (labels) or features, each on a share RATE (0.2) of rows, or concept. Repeatable.",
)
@click.option("--label", metavar="COLUMN", help="A file's label, which attacks need to know.")
@click.option("--keep", metavar="COLUMN", multiple=True, help="Spared by an attack on features.")
@click.option("--model-version", metavar="COLUMN", help="Sent as text, so that 1.10 is not 1.1.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N")
@click.option(
    "--rows",
    type=_COUNT,
    metavar="N",
    help=f"A generator's length ({_GENERATOR_ROWS:,}) or a benchmark's (as in the paper).",
)
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    help="A real benchmark's file, or its folder. By default, your cache folder.",
)
@click.option("--download", is_flag=True, help="Fetch a real benchmark that is not there yet.")
@click.option("--drift-at", type=_COUNT, multiple=True, metavar="ROW", help="Repeatable.")
@click.option(
    "--drift-kind", type=click.Choice(["sudden", "gradual", "incremental"]), default="sudden"
)
@click.option("--drift-width", type=_COUNT, default=2000, metavar="ROWS", help="Unless sudden.")
@click.option("--noise", default=0.0, metavar="SHARE", help="A generator's wrong labels.")
@file_options
def command(stream: str, **options: Any) -> None:
    """Write a file, a generator or a benchmark to a topic, with or without attacks.

    STREAM is a file, or - for standard input; a generator: sea, hyperplane, led, rbf or tree; or a
    benchmark of the RRBM-DD paper: HYP_I, LED_S, RBF_G, RBF_S, SEA_G, TRE_S, ecbdl14, higgs,
    IntelLab, iot, kddcup or susy.
    """
    from driftsieve.producers.replay import replay
    from driftsieve.reports.terminal import Terminal
    from driftsieve.streams.attacks import inject
    from driftsieve.streams.files import FileStream
    from driftsieve.topics.creation import Cluster
    from driftsieve.topics.sender import Sender

    connection = read_settings().kafka
    if is_given("partition") and is_given("partitions"):
        raise click.UsageError("Give --partition or --partitions, not both.")
    topic, attacks = options["topic"], options["attacks"]
    partitions = range(options["partitions"]) if is_given("partitions") else [options["partition"]]
    with ExitStack() as stack:
        source, label = _open(stream, options, stack)
        is_file = isinstance(source, FileStream)
        attacked = inject(
            source,
            attacks,
            label=label,
            seed=options["seed"],
            adversarial_rows=getattr(source, "adversarial_rows", None),
            keep=options["keep"],
        )

        Cluster(connection).ensure({topic: {}}, partitions[-1] + 1)
        terminal, sent = stack.enter_context(Terminal(f"Writing to {topic}")), 0
        batches = (each.batch for each in attacked)
        sender, as_text = Sender(connection), [options["model_version"]]
        for sent in replay(batches, sender, topic, partitions, options["rate"], as_text):
            terminal.advance(sent, source.fraction_read if is_file else sent / source.rows)
        terminal.say(f"Wrote {sent:,} records to {topic}.")
        for attack in attacks:
            if attack.start >= sent:
                raise click.UsageError(f"The stream ended before the attack at {attack.start}.")
