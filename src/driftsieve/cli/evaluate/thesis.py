"""`driftsieve evaluate thesis`."""

from pathlib import Path

import click

_EXPERIMENTS = ("tables", "search", "distributions", "noise", "classes")


@click.command("thesis")
@click.argument("experiments", nargs=-1, type=click.Choice(_EXPERIMENTS))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="For the page, tables and results. By default thesis-study, or thesis-study-quick.",
)
@click.option("--quick", is_flag=True, help="One seed and few streams, to see that it runs.")
@click.option(
    "--seeds",
    type=click.IntRange(1, 1000),
    default=10,
    metavar="N",
    help="How many, for noise and classes. The others have the thesis's five.",
)
@click.option(
    "--first-seed",
    type=click.IntRange(min=0),
    default=1000,
    metavar="N",
    help="Crowding was tuned on seeds below 100.",
)
@click.option("--jobs", type=click.IntRange(1, 512), metavar="N", help="By default, every core.")
def command(
    experiments: tuple[str, ...],
    out: Path | None,
    quick: bool,
    seeds: int,
    first_seed: int,
    jobs: int | None,
) -> None:
    """Rerun the epsilon*-drift thesis beside its tables, then add noise and classes.

    Runs all the experiments unless some are named, prints Markdown, and writes a page and CSV
    files. A run that was stopped carries on from the results in its folder.
    """
    from driftsieve.evaluation.thesis.plan import SEED_STEP
    from driftsieve.evaluation.thesis.study import run_study

    folder = out or Path("thesis-study-quick" if quick else "thesis-study")
    further_seeds = range(first_seed, first_seed + SEED_STEP * seeds, SEED_STEP)
    study = run_study(experiments or _EXPERIMENTS, folder, further_seeds, jobs, quick)
    page = study.write(folder)
    click.echo(study.markdown(with_plots=False), nl=False)
    click.echo(f"Report: {page}", err=True)
