"""`driftsieve evaluate paper`."""

import pkgutil
from pathlib import Path
from typing import Any

import click

from driftsieve.cli.options import FiniteRange, file_options, reading_options
from driftsieve.errors import InputError
from driftsieve.monitor.choices import parse_choice

_EXPERIMENTS = ("instance", "concept", "sparse", "ablation")


@click.command("paper")
@click.argument("experiments", nargs=-1, type=click.Choice(_EXPERIMENTS))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="paper-results",
    help="The folder for the results. A second run carries on from what it holds.",
)
@click.option("--quick", is_flag=True, help="Short streams, and fewer label budgets and repeats.")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with public data sets. All that it holds are run.",
)
@click.option("--download", is_flag=True, help="Fetch the real benchmarks that --stream names.")
@click.option(
    "--stream",
    "streams",
    multiple=True,
    metavar="NAME|FILE",
    help="Only this benchmark, or this file. Repeatable.",
)
@click.option("--label", metavar="COLUMN", help="Of your files. By default, the last column.")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Not a feature. Repeatable.")
@file_options
@click.option("--rows", type=int, metavar="N", help="The most rows of any stream.")
@click.option(
    "--budget",
    "budgets",
    type=int,
    multiple=True,
    metavar="PERCENT",
    help="A share of labelled rows; by default 5, 10, ... 30. Repeatable.",
)
@click.option("--repeats", type=int, metavar="N", help="For each label budget; by default 10.")
@click.option(
    "--weights",
    type=FiniteRange(min=0),
    nargs=5,
    metavar="W W W W W",
    help="Of the five attack levels in RLR, from the weakest. By default equal.",
)
@click.option("--tuning-trials", default=20, metavar="N", help="For each detector and run.")
@click.option(
    "--detector",
    "detectors",
    multiple=True,
    metavar="NAME",
    help="One more, such as HDDMA or 'river.drift.ADWIN(delta=0.01)'. Repeatable.",
)
@click.option(
    "--classifier",
    metavar="NAME",
    help="In the place of the tree, such as river.naive_bayes.GaussianNB.",
)
@click.option("--seed", default=1000, metavar="N", help="Defaults were tuned on seeds below 100.")
@click.option("--jobs", type=click.IntRange(1, 512), metavar="N", help="By default, every core.")
def command(
    experiments: tuple[str, ...],
    out: Path,
    quick: bool,
    data: Path | None,
    download: bool,
    streams: tuple[str, ...],
    label: str | None,
    ignore: tuple[str, ...],
    detectors: tuple[str, ...],
    classifier: str | None,
    jobs: int | None,
    **sizes: Any,
) -> None:
    """Repeat the experiments of the RRBM-DD paper, and say which of its claims reproduce.

    Runs all four unless some are named. Writes an HTML report, Markdown tables and CSV files.
    """
    from driftsieve.evaluation.paper.experiment import run_paper
    from driftsieve.evaluation.paper.plan import QUICK, Plan
    from driftsieve.evaluation.paper.sources import choose_sources
    from driftsieve.reports.study import Table

    reading = reading_options(sizes)
    own = {"label": label, "ignore": ignore, "file_options": reading}
    given = {name: value for name, value in sizes.items() if value not in (None, ())}
    plan = Plan(
        experiments or _EXPERIMENTS,
        choose_sources(streams, data, download=download, **own),
        detectors=[_imported(text) if _is_dotted(text) else text for text in detectors],
        classifier=None if classifier is None else _imported(classifier),
        **(QUICK if quick else {}) | given,
    )
    for part in run_paper(plan, out, jobs).sections[0].parts:
        click.echo(f"{part.markdown() if isinstance(part, Table) else part}\n")
    click.echo(f"The report is {out / 'paper.html'}")


def _is_dotted(text: str) -> bool:
    return "." in text.partition("(")[0]


def _imported(text: str) -> Any:
    """An instance, from `package.Class` or `package.Class(parameter=value, ...)`."""
    path, bracket, arguments = text.partition("(")
    _, parameters = parse_choice(f"{path.rpartition('.')[2]}{bracket}{arguments}")
    try:
        return pkgutil.resolve_name(path.strip())(**parameters)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"cannot make {text}: {error}") from error
