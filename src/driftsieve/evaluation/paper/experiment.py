"""Runs a plan, and writes its results and its report."""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

from driftsieve.errors import InputError
from driftsieve.evaluation.paper.classifiers import classifier_maker
from driftsieve.evaluation.paper.methods import described, name_of
from driftsieve.evaluation.paper.plan import Plan
from driftsieve.evaluation.paper.report import every_run, study
from driftsieve.evaluation.paper.streams import expose, opening_rows
from driftsieve.evaluation.paper.trials import Outcome, run_job
from driftsieve.evaluation.results_file import open_results
from driftsieve.evaluation.runner import run_jobs
from driftsieve.reports.outputs import check_distinct
from driftsieve.reports.study import Study
from driftsieve.streams.writers import atomic_output

PROTOCOL = 1
"""Raised when a job's outcome changes, so that a run never resumes from another protocol's."""


def run_paper(plan: Plan, folder: Path | str, cores: int | None = None) -> Study:
    """Run what `folder` does not hold yet, and write `paper.html`, `paper.md` and `runs.csv`.

    The experiments, generated streams, budgets, repeats and weights may change between calls.
    """
    folder = Path(folder)
    inputs = {s.name: s.path for s in plan.sources if s.path and s.path.is_file()}
    _check(plan)
    for name, path in inputs.items():
        check_distinct({name: path, "an output": folder / "runs.csv"})
    settings = {
        "protocol": PROTOCOL,
        "rows": plan.rows,
        "seed": plan.seed,
        "tuning trials": plan.tuning_trials,
        "detectors": [described(detector) for detector in plan.detectors],
        "classifier": None if plan.classifier is None else described(plan.classifier),
        "files": {
            s.name: (s.label, s.ignore, _stored(s.file_options)) for s in plan.sources if s.path
        },
    }
    jobs, work = plan.jobs(), partial(run_job, plan=plan)
    with open_results(folder / "results.jsonl", Outcome, settings, inputs) as results:
        ended = run_jobs(work, jobs, cores, activity="The paper's experiments", results=results)
    outcomes = dict(zip(jobs, ended, strict=True))
    report = study(plan, outcomes)
    report.write(folder, inputs)
    with atomic_output(folder / "runs.csv") as file:
        file.write(every_run(outcomes).csv())
    return report


def _stored(file_options: dict[str, Any]) -> dict[str, Any]:
    """Options that were not given are stored as the first release did, whose runs must resume."""
    later = ("skip_lines", "decimal")
    return {
        name: value is not False if name == "header" else value
        for name, value in file_options.items()
        if value is not None or name not in later
    }


def _check(plan: Plan) -> None:
    """Mistakes should show at once, and not when their stream's turn comes."""
    for detector in plan.detectors:
        name_of(detector)
    model = plan.classifier
    is_classifier = hasattr(model, "learn_one") and hasattr(model, "predict_proba_one")
    if model is not None and (inspect.isclass(model) or not is_classifier):
        raise InputError(f"{model!r} is no classifier: one has `learn_one` and `predict_proba_one`")
    for source in plan.sources:
        if model is not None:
            classifier_maker(expose(opening_rows(source), seed=[0])[0], model)
        elif source.path:
            opening_rows(source)
