"""The grid search's winners, beside the thesis's."""

from collections.abc import Mapping
from statistics import median

from driftsieve.evaluation.thesis.networks import Recipe
from driftsieve.evaluation.thesis.plan import Job, Search
from driftsieve.evaluation.thesis.published import RECIPES
from driftsieve.evaluation.thesis.streams import BINARY
from driftsieve.reports.study import Cell, Section, Table

_HEADER = [
    *("Rows", "Seed", "Our best", "Score", "Rank from another start"),
    *("The thesis's best", "Score here", "Rank here"),
]


def search_section(searches: Mapping[Job, Search]) -> Section:
    rows: list[list[Cell]] = []
    ranks = []
    for job, search in searches.items():
        context = BINARY[job.stream].first_context
        scores = {recipe: first for recipe, first, _ in search.scores}
        again = {recipe: second for recipe, _, second in search.scores}
        best, theirs = max(scores, key=scores.__getitem__), RECIPES[context, job.seed]
        ranks.append(_rank(best, again))
        their_rank = _rank(theirs, scores) if theirs in scores else None
        our_cells: list[Cell] = [str(best), scores[best], ranks[-1]]
        rows.append(
            [context, str(job.seed), *our_cells, str(theirs), scores.get(theirs), their_rank]
        )
    return Section(
        "The grid search",
        [
            "Batch size, epochs, optimiser and learning rate, scored by the mean Matthews "
            "correlation over five folds of the training rows. One more error in all five folds "
            "costs about 0.001, so the winner depends on the random start: from another start, our "
            f"own winners have a median rank of {median(ranks):g}.",
            Table("grid search", f"The best of {len(scores)} settings", _HEADER, rows),
        ],
    )


def _rank(recipe: Recipe, scores: Mapping[Recipe, float]) -> int:
    return 1 + sum(other > scores[recipe] for other in scores.values())
