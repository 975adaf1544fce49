"""The outcomes of a plan, read as the tables need them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from driftsieve.evaluation.paper.plan import ALL_LABELS, Job, Plan
from driftsieve.evaluation.paper.published import ABLATED, ABLATIONS, RRBM_DD
from driftsieve.evaluation.paper.statistics import duel, relative_loss
from driftsieve.evaluation.paper.trials import Outcome, Score

Figures = NDArray[np.float64]


@dataclass(frozen=True)
class View:
    """The runs of one experiment under one attack."""

    plan: Plan
    outcomes: Mapping[Job, Outcome]
    kind: str
    """`poisoning`, `sparse` or `ablation`."""
    attack: str

    @property
    def streams(self) -> list[str]:
        return [source.name for source in self.plan.sources]

    @property
    def methods(self) -> list[str]:
        if self.kind == "ablation":
            return list(ABLATED)
        return list(self.outcomes[self.series(self.streams[0])[0][0]].scores)

    def series(self, stream: str) -> list[list[Job]]:
        plan, is_ablation = self.plan, self.kind == "ablation"
        budgets = {"sparse": plan.budgets, "ablation": plan.ablation_budgets}
        return [
            series
            for budget in budgets.get(self.kind, [ALL_LABELS])
            for series in plan.series(stream, self.attack, budget, is_ablation=is_ablation)
        ]

    def attacked(self) -> Iterator[Job]:
        for stream in self.streams:
            yield from (job for _, *attacked in self.series(stream) for job in attacked)

    def score(self, job: Job, method: str) -> Score:
        return self.outcomes[job._replace(is_ablation=method in ABLATIONS)].scores[method]

    def curves(self, methods: Sequence[str]) -> Figures:
        """Accuracy by stream, method, series and level. The first level is no attack."""
        return np.array(
            [
                [
                    [[self.score(job, method).accuracy for job in jobs] for jobs in every_series]
                    for method in methods
                ]
                for every_series in map(self.series, self.streams)
            ]
        )

    def accuracy(self, methods: Sequence[str]) -> Figures:
        """Under attack, by stream and method."""
        return np.asarray(self.curves(methods)[..., 1:].mean(axis=(2, 3)))

    def losses(self, methods: Sequence[str]) -> Figures:
        """RLR by stream, method and series."""

        def loss(curve: Figures) -> float:
            return relative_loss(curve[0], curve[1:], self.plan.weights)

        return np.apply_along_axis(loss, -1, self.curves(methods))

    def robustness(self, methods: Sequence[str]) -> Figures:
        """1 - RLR by stream and method."""
        return np.asarray(1 - self.losses(methods).mean(axis=2))

    def duels(self, rival: str) -> list[int]:
        """The runs under attack that RRBM-DD wins, ties and loses."""
        ends = [
            duel(self.score(job, RRBM_DD).stretches, self.score(job, rival).stretches)
            for job in self.attacked()
        ]
        return [ends.count(end) for end in (1, 0, -1)]


def views(plan: Plan, outcomes: Mapping[Job, Outcome]) -> list[View]:
    wanted = [
        (kind, attack)
        for kind in ("poisoning", "sparse", "ablation")
        for attack in ("instance", "concept")
        if (attack if kind == "poisoning" else kind) in plan.experiments
    ]
    return [View(plan, outcomes, *each) for each in wanted]
