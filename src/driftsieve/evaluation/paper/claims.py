"""The paper's claims, each held against the results."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from driftsieve.evaluation.paper.published import (
    ABLATED,
    BASELINES,
    COMPARED,
    ENERGY_ONLY,
    GRADIENT_ONLY,
    MEAN_RANK,
    TABLES,
    published,
)
from driftsieve.evaluation.paper.results import Figures, View
from driftsieve.evaluation.paper.statistics import ALPHA, mean_ranks, rank

YES, WEAKLY, NO = "yes", "in rank, but not significantly", "no"


class Claim(NamedTuple):
    setting: str
    claim: str
    found: str
    reproduces: str


def claims(views: Sequence[View]) -> Iterator[Claim]:
    for view in views:
        if view.kind == "ablation":
            yield _leads(view, "RLR", ABLATED, view.robustness(ABLATED))
            yield _better_part(view)
            continue
        yield _leads(view, "accuracy", COMPARED, view.accuracy(COMPARED))
        yield _leads(view, "RLR", COMPARED, view.robustness(COMPARED))
        yield _best_everywhere(view)
        yield _baselines_collapse(view)
        if (view.kind, view.attack) == ("poisoning", "concept"):
            yield _worse_than_guessing(view)
    poisoning = [view for view in views if view.kind == "poisoning"]
    if len(poisoning) == 2:
        flips, concepts = (view.losses(BASELINES).mean() for view in poisoning)
        found = f"they lose {concepts:.1%} to concepts and {flips:.1%} to flips"
        claim = "Concepts harm the baselines more than flips do"
        yield Claim("both attacks", claim, found, YES if concepts > flips else NO)


def setting(view: View) -> str:
    return view.attack + {"sparse": ", sparse labels", "ablation": ", ablation"}.get(view.kind, "")


def _leads(view: View, measure: str, methods: Sequence[str], scores: Figures) -> Claim:
    """RRBM-DD is the last of `methods`."""
    ranking = rank(scores)
    *others, ours = ranking.mean_ranks
    gaps, rival = np.array(others) - ours, int(np.argmin(others))
    beaten = int((gaps >= ranking.critical_difference).sum()) * (ranking.p_value < ALPHA)
    found = (
        f"mean rank {ours:.2f}, beside {others[rival]:.2f} for {methods[rival]}; "
        f"significantly ahead of {beaten} of {len(others)}"
    )
    is_generated = np.array([source.path is None for source in view.plan.sources])
    if is_generated.any() and not is_generated.all():
        *rest, ours = mean_ranks(scores[is_generated])
        found += f"; on the generated streams {ours:.2f}, beside {min(rest):.2f} for the best other"
    verdict = YES if beaten == len(others) else WEAKLY if gaps.min() > 0 else NO
    return Claim(setting(view), f"RRBM-DD ranks first by {measure}", found, verdict)


def _best_everywhere(view: View) -> Claim:
    scores = view.robustness(COMPARED)
    wins = int((scores[:, -1] > scores[:, :-1].max(axis=1)).sum())
    claim, found = "RRBM-DD has the best RLR on every stream", f"on {wins} of {len(scores)}"
    return Claim(setting(view), claim, found, YES if wins == len(scores) else NO)


def _baselines_collapse(view: View) -> Claim:
    """It counts as reproduced from half the paper's loss."""
    table = published(TABLES[view.kind, view.attack])
    cells = [row[name] for key, row in table.items() if key != MEAN_RANK for name in BASELINES]
    theirs, ours = 1 - np.mean(cells), view.losses(BASELINES).mean()
    claim = f"The baselines lose {theirs:.0%} of their accuracy"
    return Claim(setting(view), claim, f"they lose {ours:.1%}", YES if ours >= theirs / 2 else NO)


def _worse_than_guessing(view: View) -> Claim:
    chance = [1 / view.outcomes[view.series(stream)[0][0]].classes for stream in view.streams]
    below = view.curves(BASELINES)[:, :, 0, -1] < np.array(chance)[:, None]
    claim = "At the strongest attack the baselines are worse than a random guess"
    found = f"in {below.sum()} of {below.size} runs"
    return Claim(setting(view), claim, found, YES if below.mean() > 0.5 else NO)


def _better_part(view: View) -> Claim:
    parts = {GRADIENT_ONLY: "gradient", ENERGY_ONLY: "energy"}
    pair = list(parts)[:: 1 if view.attack == "instance" else -1]
    methods = [*pair, *(name for name in ABLATED if name not in pair)]
    ranking = rank(view.robustness(methods))
    first, second = ranking.mean_ranks[:2]
    is_clear = ranking.p_value < ALPHA and second - first >= ranking.critical_difference
    claim = f"The robust {parts[pair[0]]} helps more than the robust {parts[pair[1]]}"
    found = f"mean ranks {first:.2f} and {second:.2f}"
    return Claim(setting(view), claim, found, YES if is_clear else WEAKLY if first < second else NO)
