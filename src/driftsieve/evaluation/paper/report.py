"""The report: our tables and figures beside the paper's."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from driftsieve.evaluation.paper import figures
from driftsieve.evaluation.paper.claims import NO, WEAKLY, YES, claims, setting
from driftsieve.evaluation.paper.methods import HASTY, LITERAL, NEVER, WAIT, described
from driftsieve.evaluation.paper.plan import Job, Plan
from driftsieve.evaluation.paper.published import (
    ABLATED,
    BASELINES,
    COMPARED,
    MEAN_RANK,
    RRBM_DD,
    TABLES,
    published,
)
from driftsieve.evaluation.paper.results import View, views
from driftsieve.evaluation.paper.statistics import mean_ranks, rank
from driftsieve.evaluation.paper.streams import FULL_ATTACK_ROWS
from driftsieve.evaluation.paper.trials import STRETCHES, Outcome
from driftsieve.evaluation.scoring import DRIFT_WINDOW
from driftsieve.reports.study import Cell, Number, Plot, Section, Study, Table
from driftsieve.streams.benchmarks import BENCHMARKS

Outcomes = Mapping[Job, Outcome]

_TITLES = {"poisoning": "", "sparse": " with sparse labels", "ablation": ", ablation"}


def study(plan: Plan, outcomes: Outcomes) -> Study:
    every = views(plan, outcomes)
    sections = [_verdicts(every, outcomes), _set_up(plan, outcomes), *map(_experiment, every)]
    return Study("paper", "The experiments of the RRBM-DD paper", sections)


def _verdicts(every: Sequence[View], outcomes: Outcomes) -> Section:
    found = list(claims(every))
    yes, weakly, no = ([c.reproduces for c in found].count(word) for word in (YES, WEAKLY, NO))
    summary = (
        f"Of {len(found)} claims by Korycki and Krawczyk, {yes} reproduce, {weakly} hold in mean "
        f"rank but not by the Bonferroni-Dunn test, and {no} do not reproduce."
    )
    header = ["Attack", "The paper's claim", "Found here", "Reproduces"]
    caption = "A loss of accuracy reproduces if it is at least half the paper's."
    notes = {f"Note on {job.stream}: {text}" for job, it in outcomes.items() for text in it.remarks}
    ours = (
        f"{RRBM_DD} here is driftsieve's, which departs from the paper's text. It also waits out "
        f"bursts of up to {WAIT} rows, which is longer than an adversarial concept, and no "
        f"baseline has such a wait. '{HASTY}' is the same without it, and '{LITERAL}' follows "
        f"the text. Where '{NEVER}' ranks as well as {RRBM_DD}, the rank comes from raising few "
        "alarms, and not from detecting drifts."
    )
    stand_ins = [table] if (table := _stand_ins(every)).rows else []
    table = Table("claims", caption, header, found)
    return Section("What reproduces", [*sorted(notes), summary, table, ours, *stand_ins])


def _stand_ins(every: Sequence[View]) -> Table:
    rows: list[list[Cell]] = []
    for view in (view for view in every if view.kind != "ablation"):
        for method in (name for name in (RRBM_DD, HASTY, LITERAL, NEVER) if name in view.methods):
            row: list[Cell] = [setting(view), method]
            for measure in view.accuracy, view.robustness:
                *baselines, its = mean_ranks(measure([*BASELINES, method]))
                row += [Number(its, ".2f"), Number(min(baselines), ".2f")]
            rows.append(row)
    header = ["Attack", "Method", "By accuracy", "Best baseline by accuracy"]
    header += ["By RLR", "Best baseline by RLR"]
    return Table("stand-ins", "The mean rank of each among the five baselines.", header, rows)


def _set_up(plan: Plan, outcomes: Outcomes) -> Section:
    sizes = {name: benchmark.rows for name, benchmark in BENCHMARKS.items()}
    rows: list[list[Cell]] = [
        [name, it.rows, sizes.get(name), it.features, it.classes, it.drifts or None]
        for name, it in {job.stream: outcome for job, outcome in outcomes.items()}.items()
    ]
    header = ["Stream", "Rows", "Rows in the paper", "Features", "Classes", "Known drifts"]
    classifier = "a Hoeffding adaptive tree" if plan.classifier is None else str(plan.classifier)
    text = (
        f"The classifier is {classifier}. Accuracy is prequential, against the true labels, and "
        "leaves out the rows of adversarial concepts. RLR is the share of a method's own clean "
        "accuracy that it loses, so a method that is poor without any attack can have a good RLR. "
        f"The attack levels weigh {', '.join(f'{weight:g}' for weight in plan.weights)}. Each "
        f"detector had up to {plan.tuning_trials} tuning trials in each run. "
        f"The seed is {plan.seed}."
    )
    if any(outcome.rows < FULL_ATTACK_ROWS for outcome in outcomes.values()):
        text += (
            f" A stream under {FULL_ATTACK_ROWS:,} rows gets fewer adversarial concepts than its "
            "level says, in proportion."
        )
    if plan.detectors:
        text += f" Your detectors, in order: {'; '.join(map(described, plan.detectors))}."
    return Section("Set-up", [text, Table("streams", "The streams.", header, rows)])


def _experiment(view: View) -> Section:
    name, methods = setting(view), ABLATED if view.kind == "ablation" else COMPARED
    parts: list[str | Table | Plot] = [_by_method(view)]
    if view.kind == "poisoning":
        height = 0.8 + 2.6 * math.ceil(len(view.streams) / figures.PANELS_ACROSS)
        draw = partial(figures.accuracy_curves, view)
        parts.append(
            Plot(f"{name} curves", "Accuracy against attack strength.", draw, (11, height))
        )
    parts += [_accuracy(view), _beside_the_paper(view, methods)]
    if view.kind == "sparse":
        duels = {rival: view.duels(rival) for rival in BASELINES}
        caption = f"Runs won, tied and lost, by a paired F test on {STRETCHES} stretches of each."
        parts.append(Plot(f"{name} duels", caption, partial(figures.win_tie_loss, duels), (11, 3)))
        rows: list[list[Cell]] = [[rival, *ends] for rival, ends in duels.items()]
        header = ["RRBM-DD against", "Wins", "Ties", "Losses"]
        parts.append(Table(f"{name} duels", "The same runs, counted.", header, rows))
    rankings = {"accuracy": rank(view.accuracy(methods)), "RLR": rank(view.robustness(methods))}
    caption = (
        "Bonferroni-Dunn tests. Where Friedman's p is below 0.05, methods outside the band differ "
        "from RRBM-DD."
    )
    draw_ranks = partial(figures.critical_difference, methods, rankings)
    parts.append(Plot(f"{name} ranks", caption, draw_ranks, (11, 2.8)))
    return Section(f"{view.attack.capitalize()}-based poisoning{_TITLES[view.kind]}", parts)


def _by_method(view: View) -> Table:
    methods, jobs = view.methods, list(view.attacked())
    known = [job for job in jobs if _has_separate_drifts(view.outcomes[job])]
    drifts = sum(view.outcomes[job].drifts for job in known)
    millions = sum(view.outcomes[job].labelled_rows for job in known) / 1e6
    clean = view.curves(methods)[..., 0].mean(axis=(0, 2))
    accuracy, robustness = view.accuracy(methods), view.robustness(methods)
    rows: list[list[Cell]] = []
    for index, method in enumerate(methods):
        scores = [view.score(job, method) for job in known]
        delays = [delay for score in scores for delay in score.delays]
        false_alarms = sum(max(score.alarms - len(score.delays), 0) for score in scores)
        rows.append(
            [
                method,
                Number(clean[index], ".1%"),
                Number(accuracy[:, index].mean(), ".1%"),
                Number(mean_ranks(accuracy)[index], ".2f"),
                Number(1 - robustness[:, index].mean(), ".3f"),
                Number(mean_ranks(robustness)[index], ".2f"),
                Number(len(delays) / drifts, ".0%") if known else None,
                Number(float(np.median(delays)), ",.0f") if delays else None,
                Number(false_alarms / millions, ",.1f") if known else None,
            ]
        )
    header = ["Method", "Clean accuracy", "Under attack", "Rank by accuracy", "RLR", "Rank by RLR"]
    header += ["Drifts caught", "Median delay", "False alarms a million rows"]
    caption = (
        "Means over the streams, with ranks among all these methods. The last three columns cover "
        f"the attacked runs whose drifts are known and at least {DRIFT_WINDOW:,} labelled rows "
        "apart, and count such rows."
    )
    return Table(f"{setting(view)} methods", caption, header, rows)


def _has_separate_drifts(outcome: Outcome) -> bool:
    """Otherwise one alarm would count as the catch of several."""
    return outcome.drifts > 0 and outcome.labelled_rows / (outcome.drifts + 1) >= DRIFT_WINDOW


def _accuracy(view: View) -> Table:
    rows: list[list[Cell]] = [
        [stream, *(Number(value, ".1%") for value in values)]
        for stream, values in zip(view.streams, view.accuracy(view.methods), strict=True)
    ]
    caption = "Accuracy under attack, as the mean over the levels."
    return Table(f"{setting(view)} accuracy", caption, ["Stream", *view.methods], rows)


def _beside_the_paper(view: View, methods: Sequence[str]) -> Table:
    number = TABLES[view.kind, view.attack]

    def row(title: str, key: str, ours: Sequence[str]) -> list[str]:
        theirs = published(number).get(key)
        pairs = zip(ours, methods, strict=True)
        return [
            title,
            *(f"{cell} ({theirs[name]:.2f})" if theirs else cell for cell, name in pairs),
        ]

    rows = []
    for stream, values in zip(view.streams, 1 - view.losses(methods), strict=True):
        cells = [
            f"{v.mean():.3f}" + (f" ± {v.std(ddof=1):.3f}" if len(v) > 1 else "") for v in values
        ]
        rows.append(row(stream, stream if stream in BENCHMARKS else "", cells))
    ranks = [f"{value:.2f}" for value in mean_ranks(view.robustness(methods))]
    rows.append(row("Mean rank", MEAN_RANK, ranks))
    spread = "" if view.kind == "poisoning" else ", with its deviation over the label budgets"
    caption = f"1 - RLR{spread}. In brackets, the paper's Table {number}"
    caption += ", whose mean ranks cover its twelve streams."
    return Table(f"{setting(view)} robustness", caption, ["Stream", *methods], rows)


def every_run(outcomes: Outcomes) -> Table:
    header = ["stream", "attack", "level", "label_budget", "draw", "method", "labelled_rows"]
    header += [
        "accuracy",
        "seen_accuracy",
        "alarms",
        "drifts",
        "caught",
        "mean_delay",
        "parameters",
    ]
    rows: list[list[Cell]] = [
        [
            *(job.stream, job.attack, job.level, job.budget, job.draw, method),
            *(outcome.labelled_rows, score.accuracy, score.seen_accuracy, score.alarms),
            *((outcome.drifts, len(score.delays)) if outcome.drifts else (None, None)),
            float(np.mean(score.delays)) if score.delays else None,
            json.dumps(score.parameters),
        ]
        for job, outcome in outcomes.items()
        for method, score in outcome.scores.items()
    ]
    return Table("runs", "Every run.", header, rows)
