"""Epsilon* for networks that are no ReLU chain: a gradient attack, and proofs by auto_LiRPA.

auto_LiRPA (Xu et al., 2020) bounds any graph but does not branch. A value is exact only where its
proof reaches the radius just below the attack's.
"""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from driftsieve.errors import DriftsieveError, InputError
from driftsieve.networks.graph import Graph
from driftsieve.networks.ranges import Ranges
from driftsieve.verifier.balls import BEYOND_GRID, Balls, Bracket, radius_at, where_true
from driftsieve.verifier.graph_module import GraphModule
from driftsieve.verifier.solver import EpsilonStar, in_chunks

INSTALL_PAGE = "https://github.com/Verified-Intelligence/auto_LiRPA#installation"

_ARRAY_SIZE = 2**22
_ATTACKED_RIVALS = 9
# Attacks also start from this many corners of the ball, as the network may be flat at its centre.
_CORNERS = 8
# Each attack step, as a share of the radius. Long ones reach corners and short ones settle.
_STRIDES = (1.0, 1.0, 0.5, 0.5, 0.25, 0.25, 0.125, 0.125, 0.06, 0.06, 0.03, 0.03)
# auto_LiRPA does not bound its rounding, so a margin must clear this share of the logits' size.
_SLACK = 1e-9


class LirpaEngine:
    def __init__(self, graph: Graph, ranges: Ranges | None, device: torch.device) -> None:
        self._library, self._device = _import_library(), device
        widest = max(step.width for step in graph.steps)
        self._chunk_size = max(
            1, _ARRAY_SIZE // (widest * max(widest, _ATTACKED_RIVALS + _CORNERS))
        )
        with _as_the_library_needs():
            self._module = GraphModule(graph, ranges).to(device)
            example = torch.zeros(2, graph.inputs, device=device)
            self._bounded = self._library.BoundedModule(self._module, example, device=device)

    def predict(self, points: NDArray[np.floating]) -> NDArray[np.intp]:
        return np.asarray(self._module(self._rows(points)).argmax(1).cpu())

    def solve(
        self, points: NDArray[np.floating], *, clip: bool, budget: int, witnesses: bool
    ) -> EpsilonStar:
        """As `solver.solve`, except that any budget above 0 buys optimised slopes."""

        def bracket_of(chunk: slice) -> Bracket:
            search = _Search(self._module, self._rows(points[chunk]), clip)
            proved = torch.zeros_like(search.balls.predicted)
            _, broken = _bisect(proved, proved + BEYOND_GRID, search.withstands)
            for method in ("CROWN", "CROWN-Optimized") if budget else ("CROWN",):
                proved, _ = _bisect(proved, broken, partial(self._proves, search, method))
            return Bracket(proved, broken, search.witness)

        with _as_the_library_needs():
            return in_chunks(bracket_of, points.shape, self._chunk_size, witnesses=witnesses)

    def _rows(self, points: NDArray[np.floating]) -> Tensor:
        return torch.tensor(points, dtype=torch.float64, device=self._device)

    def _proves(self, search: "_Search", method: str, rows: Tensor, level: Tensor) -> Tensor:
        balls = search.balls.take(rows)
        low, high = balls.edges(level)
        ball = self._library.PerturbationLpNorm(x_L=low, x_U=high)
        with torch.set_grad_enabled(method != "CROWN"):
            least, _ = self._bounded.compute_bounds(
                x=(self._library.BoundedTensor(balls.x, ball),),
                C=search.margins[rows],
                method=method,
                bound_upper=False,
            )
        proved: Tensor = least.amin(1) > search.slack[rows]
        return proved


class _Search:
    """A chunk of points, with the nearest change of class seen so far for each."""

    def __init__(self, module: GraphModule, x: Tensor, clip: bool) -> None:
        self._module = module
        logits = module(x)
        if not logits.isfinite().all():
            raise InputError("the network's outputs overflow at some points")
        self.balls = Balls.around(x, logits.argmax(1), clip=clip)
        self.slack = _SLACK * (1 + logits.abs().amax(1))
        one_hot = torch.eye(logits.shape[1], device=x.device)
        rivals = logits.argsort(dim=1, descending=True, stable=True)[:, 1:]
        self.margins = one_hot[self.balls.predicted, None] - one_hot[rivals]
        """For each point and rival, nearest first, the weights of `own logit - rival's logit`."""
        self.witness = torch.full_like(x, torch.nan)
        attacked = min(rivals.shape[1], _ATTACKED_RIVALS)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_CORNERS // 2, x.shape[1]))
        signs[0] = 1.0
        starts = np.vstack([np.zeros((attacked, x.shape[1])), signs, -signs])
        self._starts = torch.tensor(starts, device=x.device)[:, None]
        self._rival_of_start = torch.arange(len(starts), device=x.device) % attacked

    def withstands(self, rows: Tensor, level: Tensor) -> Tensor:
        """Whether steps down each rival's margin find no change of class. Keeps those they find."""
        margins = self.margins[rows][:, self._rival_of_start].transpose(0, 1)
        balls, radius = self.balls.take(rows), radius_at(level)
        low, high = balls.edges(level)
        trial = (balls.x + radius * self._starts).clamp(low, high)
        holds = torch.ones_like(rows, dtype=torch.bool)
        for stride in (*_STRIDES, 0.0):
            logits = self._module(trial.requires_grad_().flatten(0, 1))
            margin = (logits.view_as(margins) * margins).sum(2)
            (slope,) = torch.autograd.grad(margin.sum(), trial)
            least, start = margin.detach().min(0)
            found = where_true(holds & (least < -self.slack[rows]))
            self.witness[rows[found]] = trial.detach()[start[found], found]
            holds[found] = False
            trial = (trial.detach() - stride * radius * slope.sign()).clamp(low, high)
        return holds


def _bisect(
    passed: Tensor, failed: Tensor, passes: Callable[[Tensor, Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """Narrow each pair of levels until they are neighbours."""
    passed, failed = passed.clone(), failed.clone()
    while len(rows := where_true(failed - passed > 1)):
        level = (passed[rows] + failed[rows]) // 2
        good = passes(rows, level)
        passed[rows[good]], failed[rows[~good]] = level[good], level[~good]
    return passed, failed


@contextmanager
def _as_the_library_needs() -> Iterator[None]:
    """auto_LiRPA makes tensors of torch's default type, needs gradients, and prints as it works."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with (
            warnings.catch_warnings(record=True),
            torch.inference_mode(False),
            redirect_stdout(io.StringIO()),
        ):
            yield
    finally:
        torch.set_default_dtype(before)


def _import_library() -> Any:
    try:
        with warnings.catch_warnings(record=True):
            return import_module("auto_LiRPA")
    # A release that does not fit this torch fails with an AttributeError.
    except (ImportError, AttributeError) as error:
        raise DriftsieveError(
            f"the auto_lirpa engine needs auto_LiRPA, which cannot be imported ({error}); "
            f"see {INSTALL_PAGE}"
        ) from error
