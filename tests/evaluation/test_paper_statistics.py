"""The tests between methods, against published figures and other libraries."""

import numpy as np
import pytest
from scipy import stats

from driftsieve.evaluation.paper.claims import NO, WEAKLY, YES, claims
from driftsieve.evaluation.paper.plan import Plan
from driftsieve.evaluation.paper.published import ABLATIONS, COMPARED, TABLES, published
from driftsieve.evaluation.paper.report import study
from driftsieve.evaluation.paper.results import views
from driftsieve.evaluation.paper.statistics import duel, rank, relative_loss
from driftsieve.evaluation.paper.streams import Source
from driftsieve.evaluation.paper.trials import Outcome, Score
from driftsieve.streams.benchmarks import BENCHMARKS

# Demsar 2006, Table 5(b): the two-tailed Bonferroni-Dunn test at 0.05, from 3 methods.
CRITICAL_VALUES = [2.241, 2.394, 2.498, 2.576, 2.638, 2.690]


@pytest.mark.parametrize(("methods", "value"), list(enumerate(CRITICAL_VALUES, 3)))
def test_critical_differences_equal_the_published_values(methods, value):
    found = rank(np.random.default_rng(0).random((14, methods))).critical_difference
    assert found / (methods * (methods + 1) / (6 * 14)) ** 0.5 == pytest.approx(value, abs=1e-3)


def test_friedmans_statistic_follows_from_the_mean_ranks():
    scores = np.random.default_rng(0).random((12, 6)) + np.arange(6) / 5
    ranking = rank(scores)
    ranks = 1 + (-scores).argsort(axis=1).argsort(axis=1).mean(axis=0)
    statistic = 12 * 12 / (6 * 7) * ((ranks**2).sum() - 6 * 7**2 / 4)
    assert ranking.mean_ranks == pytest.approx(ranks)
    assert ranking[1:3] == pytest.approx((statistic, stats.chi2.sf(statistic, 5)))


def test_equal_methods_share_a_rank():
    ranking = rank(np.ones((1, 4)))
    assert (ranking.mean_ranks.tolist(), ranking.p_value) == ([2.5] * 4, 1)


def test_a_duel_agrees_with_the_paired_t_test():
    first, second = np.random.default_rng(0).normal(size=(2, 200, 20))
    test = stats.ttest_rel(first, second, axis=1)
    expected = np.sign(test.statistic) * (test.pvalue < 0.05)
    assert list(map(duel, first, second)) == expected.tolist()
    assert set(expected) == {-1, 0, 1}
    assert duel(first[0], first[0]) == 0


def test_weights_need_not_sum_to_one():
    assert relative_loss(0.5, [0.5, 0.25]) == 0.25
    assert relative_loss(0.5, [0.5, 0.25], [0, 7]) == 0.5


def verdicts(accuracy, sources):
    """Of the claims, on made-up results."""
    plan = Plan(sources=sources, budgets=[10], repeats=5)
    outcomes = {}
    for job in plan.jobs():
        names = ABLATIONS if job.is_ablation else COMPARED
        scores = {name: Score(accuracy(job, name), 0, [], 0, [], {}) for name in names}
        outcomes[job] = Outcome(1, 1, 1, 2, 0, scores)
    return {(c.setting, c.claim): c.reproduces for c in claims(views(plan, outcomes))}


def test_the_papers_own_figures_bear_out_its_claims(tmp_path):
    def accuracy(job, method):
        if job.attack == "none":
            return 1.0
        kind = "ablation" if job.is_ablation else "poisoning" if job.budget == 100 else "sparse"
        return published(TABLES[kind, job.attack])[job.stream][method]

    found = verdicts(accuracy, [Source(name, tmp_path) for name in BENCHMARKS])
    assert len(found) == 22
    assert NO not in found.values()
    assert found["instance", "RRBM-DD has the best RLR on every stream"] == YES
    # With the paper's own ranks, WSTD is within the critical difference.
    assert found["instance", "RRBM-DD ranks first by RLR"] == WEAKLY


def test_the_floor_is_ranked_in_the_place_of_rrbm_dd_and_alarms_are_counted():
    plan = Plan(["instance"], [Source("SEA_G")])
    accuracies = dict.fromkeys(COMPARED, 0.7) | {"RRBM-DD": 0.6, "Never reset": 0.8}
    scores = {name: Score(value, 0, [], 5, [10, 30], {}) for name, value in accuracies.items()}
    outcomes = dict.fromkeys(plan.jobs(), Outcome(10**6, 10**6, 3, 2, 4, scores))
    verdicts, _, experiment = study(plan, outcomes).sections
    assert verdicts.parts[-1].shown == [
        ["instance", "RRBM-DD", "6.00", "3.00", "3.50", "3.50"],
        ["instance", "Never reset", "1.00", "4.00", "3.50", "3.50"],
    ]
    assert experiment.parts[0].shown[0][-3:] == ["50%", "20", "3.0"]


def test_equal_results_bear_out_none():
    assert set(verdicts(lambda *_: 0.9, [Source("HYP_I"), Source("SEA_G")]).values()) == {NO}
