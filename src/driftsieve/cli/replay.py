"""`driftsieve replay`."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from driftsieve.cli.options import FiniteRange, bootstrap_option, file_options
from driftsieve.errors import InputError

if TYPE_CHECKING:
    from driftsieve.streams.attacks import Attack

_GENERATORS = ("sea", "hyperplane", "led", "rbf", "tree")
_GENERATOR_OPTIONS = ("rows", "drift_at", "drift_kind", "drift_width", "noise")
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


@click.command("replay")
@click.argument("stream")
@bootstrap_option()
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
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N")
@click.option("--rows", type=_COUNT, default=100_000, metavar="N", help="A generator's length.")
@click.option("--drift-at", type=_COUNT, multiple=True, metavar="ROW", help="Repeatable.")
@click.option(
    "--drift-kind", type=click.Choice(["sudden", "gradual", "incremental"]), default="sudden"
)
@click.option("--drift-width", type=_COUNT, default=2000, metavar="ROWS", help="Unless sudden.")
@click.option("--noise", default=0.0, metavar="SHARE", help="A generator's wrong labels.")
@file_options
@click.pass_context
def command(context: click.Context, /, stream: str, **options: Any) -> None:
    """Write a file or a generated stream to a topic, with or without attacks.

    STREAM is a CSV or ARFF file, or one of sea, hyperplane, led, rbf and tree.
    """
    from driftsieve.producers.replay import replay
    from driftsieve.reports.terminal import Terminal
    from driftsieve.streams.attacks import inject
    from driftsieve.streams.files import open_stream
    from driftsieve.streams.generators import LABEL, GeneratedStream
    from driftsieve.topics.connection import Connection
    from driftsieve.topics.creation import Cluster
    from driftsieve.topics.sender import Sender

    def given(option: str) -> bool:
        return context.get_parameter_source(option) is ParameterSource.COMMANDLINE

    if given("partition") and given("partitions"):
        raise click.UsageError("Give --partition or --partitions, not both.")
    topic, label, attacks = options["topic"], options["label"], options["attacks"]
    partitions = range(options["partitions"]) if given("partitions") else [options["partition"]]
    with ExitStack() as stack:
        source: Any
        if stream in _GENERATORS:
            source = GeneratedStream(
                stream,
                options["rows"],
                drifts=options["drift_at"],
                kind=options["drift_kind"],
                width=options["drift_width"],
                noise=options["noise"],
                seed=options["seed"],
            )
            if label not in (None, LABEL):
                raise click.UsageError(f"A generator's label is called {LABEL!r}, not {label!r}.")
            label, adversarial_rows = LABEL, source.adversarial_rows
        else:
            for option in filter(given, _GENERATOR_OPTIONS):
                raise click.UsageError(
                    f"--{option.replace('_', '-')} is for generators, not files."
                )
            if attacks and label is None:
                raise click.UsageError("An attack on a file needs --label.")
            reading = {name: options[name] for name in ("delimiter", "header", "encoding")}
            source, adversarial_rows = (
                stack.enter_context(open_stream(Path(stream), **reading)),
                None,
            )
            source.require(*filter(None, [label, *options["keep"]]))
        attacked = inject(
            source,
            attacks,
            label=label,
            seed=options["seed"],
            adversarial_rows=adversarial_rows,
            keep=options["keep"],
        )

        connection = Connection(options["bootstrap"])
        Cluster(connection).ensure({topic: {}}, partitions[-1] + 1)
        terminal, sent = stack.enter_context(Terminal(f"Writing to {topic}")), 0
        batches = (each.batch for each in attacked)
        for sent in replay(batches, Sender(connection), topic, partitions, options["rate"]):
            terminal.advance(sent, sent / source.rows if adversarial_rows else source.fraction_read)
        terminal.say(f"Wrote {sent:,} records to {topic}.")
        for attack in attacks:
            if attack.start >= sent:
                raise click.UsageError(f"The stream ended before the attack at {attack.start}.")
