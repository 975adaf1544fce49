"""Other ways to get epsilon*, for `verifier.py` to time.

Each takes layers and a device, does its one-off set-up, and returns a function from points to
grid values. One that needs a missing package raises ImportError.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from driftsieve.verifier import GRID

Layers = list[tuple[np.ndarray, np.ndarray]]
Solver = Callable[[np.ndarray], np.ndarray]

VALUES = np.append(0.0, GRID)
SECONDS_A_QUERY = 2


def as_module(layers: Layers) -> nn.Sequential:
    modules = []
    for weight, bias in layers:
        linear = nn.Linear(*weight.shape[::-1])
        linear.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        modules += [linear, nn.ReLU()]
    return nn.Sequential(*modules[:-1]).eval().requires_grad_(False)


def auto_lirpa(layers: Layers, device: str) -> Solver:
    """CROWN in float32, with all points bisecting the grid together."""
    from auto_LiRPA import BoundedModule, BoundedTensor, PerturbationLpNorm

    model = as_module(layers).to(device)
    example = torch.zeros(1, layers[0][0].shape[1], device=device)
    bounded = BoundedModule(model, example, device=device)
    radii = torch.tensor(VALUES, dtype=torch.float32, device=device)
    one_hot = torch.eye(len(layers[-1][1]), device=device)
    margins_of = torch.stack([own - one_hot[own == 0] for own in one_hot])

    @torch.no_grad()
    def solve(points: np.ndarray) -> np.ndarray:
        x = torch.tensor(points, dtype=torch.float32, device=device)
        margins = margins_of[model(x).argmax(1)]
        safe = torch.zeros(len(x), dtype=torch.long, device=device)
        failed = torch.full_like(safe, len(VALUES))
        for _ in range(len(GRID).bit_length()):
            level = (safe + failed) // 2
            radius = radii[level, None]
            ball = PerturbationLpNorm(x_L=(x - radius).clamp(0, 1), x_U=(x + radius).clamp(0, 1))
            least, _ = bounded.compute_bounds(
                x=(BoundedTensor(x, ball),), C=margins, method="CROWN", bound_upper=False
            )
            holds = least.amin(1) > 0
            safe, failed = level.where(holds, safe), failed.where(holds, level)
        return VALUES[safe.cpu().numpy()]

    return solve


def marabou(layers: Layers, device: str) -> Solver:
    """Bisection with one complete query for each radius and rival. A time-out is not a proof."""
    from maraboupy import MarabouCore

    options = MarabouCore.Options()
    options._verbosity, options._timeoutInSeconds, options._numBlasThreads = 0, SECONDS_A_QUERY, 1

    def is_safe(x: np.ndarray, radius: float, own: int, rival: int) -> bool:
        query = MarabouCore.InputQuery()
        query.setNumberOfVariables(len(x) + 2 * sum(len(bias) for _, bias in layers[:-1]) + 1)
        inputs = range(len(x))
        for index, low, high in zip(inputs, *_ball(x, radius), strict=True):
            query.markInputVariable(index, index)
            query.setLowerBound(index, low)
            query.setUpperBound(index, high)
        for depth, (weight, bias) in enumerate(_margin_network(layers, own, rival)):
            sums = range(inputs.stop, inputs.stop + len(bias))
            for total, row, offset in zip(sums, weight.tolist(), bias.tolist(), strict=True):
                equation = MarabouCore.Equation()
                for factor, variable in zip([*row, -1.0], [*inputs, total], strict=True):
                    equation.addAddend(factor, variable)
                equation.setScalar(-offset)
                query.addEquation(equation)
            if depth < len(layers) - 1:
                inputs = range(sums.stop, sums.stop + len(bias))
                for total, output in zip(sums, inputs, strict=True):
                    MarabouCore.addReluConstraint(query, total, output)
        query.markOutputVariable(sums[0], 0)
        query.setUpperBound(sums[0], 0.0)
        return MarabouCore.solve(query, options)[0] == "unsat"

    def one(x: np.ndarray) -> float:
        own, *rivals = np.argsort(-_linear_piece(layers, x)[0])
        safe, failed = 0, len(VALUES)
        while failed - safe > 1:
            level = (safe + failed) // 2
            holds = all(is_safe(x, VALUES[level], own, rival) for rival in rivals)
            safe, failed = (level, failed) if holds else (safe, level)
        return VALUES[safe]

    return lambda points: np.array([one(x) for x in points.astype(float)])


def highs(layers: Layers, device: str) -> Solver:
    """An attack, then a big-M MILP a rival for a nearer class change under the attack's radius."""
    import highspy

    def distance(x: np.ndarray, radius: float, own: int, rival: int) -> float:
        solver = highspy.Highs()
        solver.silent()
        solver.setOptionValue("threads", 1)
        solver.setOptionValue("mip_rel_gap", 0.0)
        network = _margin_network(layers, own, rival)
        *hidden, (least_margin, _) = _unit_ranges(network, *_ball(x, radius))
        if least_margin[0] > 0:
            return np.inf

        def columns(low, high) -> np.ndarray:
            first = solver.getNumCol()
            solver.addVars(len(low), np.asarray(low, float), np.asarray(high, float))
            return np.arange(first, first + len(low))

        def row(low: float, high: float, variables, factors) -> None:
            solver.addRow(low, high, len(factors), np.int32(variables), np.float64(factors))

        (reach,), inputs = columns([0], [radius]), columns(*_ball(x, radius))
        solver.changeColCost(reach, 1.0)
        for variable, centre in zip(inputs, x, strict=True):
            row(-np.inf, centre, [variable, reach], [1, -1])
            row(centre, np.inf, [variable, reach], [1, 1])
        for (weight, bias), (low, high) in zip(network, hidden, strict=False):
            outputs = columns(low.clip(min=0), high.clip(min=0))
            for unit in np.flatnonzero(high > 0):
                variables, factors = [outputs[unit], *inputs], [1, *-weight[unit]]
                row(bias[unit], bias[unit] if low[unit] >= 0 else np.inf, variables, factors)
                if low[unit] < 0:
                    (on,) = columns([0], [1])
                    solver.changeColIntegrality(on, highspy.HighsVarType.kInteger)
                    row(-np.inf, bias[unit] - low[unit], [*variables, on], [*factors, -low[unit]])
                    row(-np.inf, 0, [outputs[unit], on], [1, -high[unit]])
            inputs = outputs
        row(-np.inf, -network[-1][1][0], inputs, network[-1][0][0])
        solver.run()
        if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            return np.inf
        return solver.getObjectiveValue()

    def one(x: np.ndarray) -> float:
        own, *rivals = np.argsort(-_linear_piece(layers, x)[0])
        level = _attacked_level(layers, x, own) - 1
        for rival in rivals:
            if level > 0:
                level = min(level, np.searchsorted(GRID, distance(x, VALUES[level], own, rival)))
        return VALUES[level]

    return lambda points: np.array([one(x) for x in points.astype(float)])


def _ball(x: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    return (x - radius).clip(0, 1), (x + radius).clip(0, 1)


def _margin_network(layers: Layers, own: int, rival: int) -> Layers:
    *hidden, (weight, bias) = [
        (weight.astype(float), bias.astype(float)) for weight, bias in layers
    ]
    return [*hidden, (weight[[own]] - weight[[rival]], bias[[own]] - bias[[rival]])]


def _linear_piece(layers: Layers, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logits at `x` and their gradients."""
    slope = np.eye(len(x))
    for weight, bias in layers[:-1]:
        x = (weight @ x + bias).clip(min=0)
        slope = (x > 0)[:, None] * (weight @ slope)
    return layers[-1][0] @ x + layers[-1][1], layers[-1][0] @ slope


def _attacked_level(layers: Layers, x: np.ndarray, own: int) -> int:
    """The least index into VALUES at which a gradient-sign step changes the class."""
    best, start = len(VALUES), x
    for _ in range(2):
        slope = _linear_piece(layers, start)[1]
        directions = np.sign(np.delete(slope, own, 0) - slope[own])
        values = tried = (x + VALUES[:best, None, None] * directions).clip(0, 1)
        for weight, bias in layers[:-1]:
            values = (values @ weight.T + bias).clip(min=0)
        changed = np.argwhere((values @ layers[-1][0].T + layers[-1][1]).argmax(2) != own)
        if len(changed) == 0:
            break
        best, start = changed[0, 0], tried[tuple(changed[0])]
    return max(best, 1)


def _unit_ranges(layers: Layers, low: np.ndarray, high: np.ndarray) -> Layers:
    """Ranges of every layer's sums by zonotopes: tight big-M constants make the MILP fast."""
    centre, spread = (low + high) / 2, np.diag((high - low) / 2)
    ranges = []
    for weight, bias in layers:
        centre, spread = weight @ centre + bias, weight @ spread
        low, high = centre - abs(spread).sum(1), centre + abs(spread).sum(1)
        ranges.append((low, high))
        chord = high.clip(min=0) / np.maximum(high.clip(min=0) - low.clip(max=0), 1e-300)
        gap = -chord * low.clip(max=0) / 2
        centre, spread = chord * centre + gap, np.hstack([chord[:, None] * spread, np.diag(gap)])
    return ranges
