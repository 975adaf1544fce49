"""`driftsieve evaluate verdicts`."""

from functools import partial
from pathlib import Path

import click

from driftsieve.errors import InputError

_EXPERIMENTS = ("suite", "hard", "real", "ablation", "calibration")


@click.command("verdicts")
@click.argument("experiments", nargs=-1, type=click.Choice(_EXPERIMENTS))
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with the public data sets. Without it, only generated streams are used.",
)
@click.option("--seeds", type=click.IntRange(1, 1000), default=9, metavar="N", help="How many.")
@click.option(
    "--first-seed",
    type=click.IntRange(min=0),
    default=1000,
    metavar="N",
    help="The defaults were tuned on seeds below 100.",
)
@click.option("--stream", "streams", multiple=True, metavar="NAME", help="Only this. Repeatable.")
@click.option("--jobs", type=click.IntRange(1, 512), metavar="N", help="By default, every core.")
def command(
    experiments: tuple[str, ...],
    data: Path | None,
    seeds: int,
    first_seed: int,
    streams: tuple[str, ...],
    jobs: int | None,
) -> None:
    """Measure the verdicts on streams with a known truth, beside River's detectors.

    Runs all the experiments unless some are named, and prints Markdown tables.
    """
    from driftsieve.evaluation.real_streams import DATA_SETS
    from driftsieve.evaluation.runner import run_jobs
    from driftsieve.evaluation.suite import run_trial, trials
    from driftsieve.evaluation.tables import Result, tables

    if data is None and "real" in experiments:
        raise click.UsageError("The experiment 'real' needs --data.")
    for file, _ in DATA_SETS.values():
        if data and not (data / file).is_file():
            raise InputError(f"{data} has no {file}")
    wanted = range(first_seed, first_seed + seeds)
    planned = list(trials(experiments or _EXPERIMENTS, wanted, with_data=data is not None))
    known = list(dict.fromkeys(trial.stream for trial in planned))
    for stream in set(streams) - set(known):
        raise click.UsageError(f"No stream {stream!r} here; choose from {', '.join(known)}.")
    planned = [trial for trial in planned if trial.stream in (streams or known)]

    scored = run_jobs(partial(run_trial, data=data), planned, jobs, activity="Running trials")
    results = [
        Result(trial, method, score)
        for trial, scores in zip(planned, scored, strict=True)
        for method, score in scores.items()
    ]
    click.echo("\n\n".join(tables(results)))
