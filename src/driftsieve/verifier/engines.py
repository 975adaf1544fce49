"""A user's network, with its ranges and its engine, ready for one batch of points after another."""

from dataclasses import replace
from functools import partial
from typing import Literal, get_args

import numpy as np
import torch
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.networks.chain import chain_of
from driftsieve.networks.graph import Graph
from driftsieve.networks.ranges import Ranges
from driftsieve.networks.steps import Points
from driftsieve.verifier.arguments import checked_budget, checked_device
from driftsieve.verifier.lirpa import LirpaEngine
from driftsieve.verifier.network import Network
from driftsieve.verifier.solver import DEFAULT_BUDGET, EpsilonStar, solve

Engine = Literal["driftsieve", "auto_lirpa"]


class Verifier:
    """Takes finite points in the user's units. The engines see only shares of the ranges."""

    def __init__(
        self,
        graph: Graph,
        ranges: Ranges | None,
        *,
        engine: Engine = "driftsieve",
        device: str | torch.device | None = None,
        clip: bool = True,
        budget: int = DEFAULT_BUDGET,
    ) -> None:
        if engine not in get_args(Engine):
            raise InputError(f"the engine must be {' or '.join(get_args(Engine))}, got {engine!r}")
        self._ranges, self.device, budget = ranges, checked_device(device), checked_budget(budget)
        if ranges is not None:
            ranges.check_count(graph.inputs)
        if engine == "auto_lirpa":
            lirpa = LirpaEngine(graph, ranges, self.device)
            self._predict = lirpa.predict
            self._solve = partial(lirpa.solve, clip=clip, budget=budget)
        else:
            chain = chain_of(graph) if ranges is None else chain_of(graph).on_unit_box(ranges)
            self._predict = chain.predict
            self._solve = partial(
                solve, Network(chain.layers, self.device), clip=clip, budget=budget
            )

    def measure(self, points: Points, *, witnesses: bool = False) -> EpsilonStar:
        result = self._solve(self._shares(points), witnesses=witnesses)
        if self._ranges is None or result.witness is None:
            return result
        return replace(result, witness=self._ranges.moved(points, result.witness))

    def predict(self, points: Points) -> NDArray[np.intp]:
        """The number of each point's class."""
        return self._predict(self._shares(points))

    def _shares(self, points: Points) -> Points:
        if self._ranges is None:
            return points
        if fault := self._ranges.first_misfit(points):
            row, cause = fault
            raise InputError(f"in row {row} of x, {cause}")
        return self._ranges.to_unit(points)
