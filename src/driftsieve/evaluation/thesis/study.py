"""Runs the chosen experiments, and puts their sections together."""

from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from driftsieve.evaluation.results_file import open_results
from driftsieve.evaluation.runner import run_jobs
from driftsieve.evaluation.thesis import plan
from driftsieve.evaluation.thesis.experiments import run_job
from driftsieve.evaluation.thesis.further_sections import classes_section, noise_sections
from driftsieve.evaluation.thesis.plots import distributions_section
from driftsieve.evaluation.thesis.rerun_sections import rerun_sections
from driftsieve.evaluation.thesis.search_section import search_section
from driftsieve.reports.study import Section, Study

RESULTS = "thesis-results.jsonl"

_QUICK = (
    "This is the quick preset: one seed, few starts, and only the shortest trainings of the grid. "
    "It shows that the study runs. Its figures cannot be compared with the thesis's."
)


def run_study(
    experiments: Sequence[str], folder: Path, further_seeds: range, cores: int | None, quick: bool
) -> Study:
    """Finished jobs are kept in `folder`, and a later call runs only the others."""
    jobs = plan.jobs(experiments, further_seeds, quick=quick)
    settings = {"release": version("driftsieve"), "preset": "quick" if quick else "full"}
    outcome_type: Any = plan.Outcome
    with open_results(folder / RESULTS, outcome_type, settings) as results:
        work = partial(run_job, quick=quick)
        outcomes = run_jobs(work, jobs, cores, activity="Rerunning the thesis", results=results)
    return study_of(dict(zip(jobs, outcomes, strict=True)), quick)


def study_of(outcomes: dict[plan.Job, Any], quick: bool) -> Study:
    def of(experiment: str) -> dict[plan.Job, Any]:
        return {job: found for job, found in outcomes.items() if job.experiment == experiment}

    source = (
        "Rodi Laanen, 'Concept Drift Detection Using the Distance to the Decision Boundary', "
        "Master's thesis, Leiden University, 2024. Epsilon* is how far a row's features can move "
        "before the network's prediction changes. The thesis watches it on the rows that the "
        "network gets wrong."
    )
    sections = [Section("About", [source, *[_QUICK] * quick])]
    if found := of("tables"):
        sections += rerun_sections(found)
    if found := of("search"):
        sections.append(search_section(found))
    if found := of("distributions"):
        sections.append(distributions_section(found))
    if found := of("noise"):
        sections += noise_sections(found)
    if found := of("classes"):
        sections.append(classes_section(found))
    return Study("thesis", "Drift detection by distance to the decision boundary", sections)
