"""The verifier's entry points: check the arguments, then search the points a chunk at a time."""

import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from driftsieve.errors import InputError
from driftsieve.networks.graph import Graph
from driftsieve.networks.ranges import Ranges, columns_named, default_names, first_unscaled
from driftsieve.verifier.arguments import (
    checked_budget,
    checked_device,
    checked_layers,
    real_array,
    rows_of,
)
from driftsieve.verifier.engines import Engine, Verifier
from driftsieve.verifier.extraction import read_module
from driftsieve.verifier.network import Network
from driftsieve.verifier.solver import DEFAULT_BUDGET, EpsilonStar, solve
from driftsieve.verifier.versions import Versions

FilePath = str | os.PathLike[str]


def epsilon_star(
    model: nn.Module | FilePath,
    x: ArrayLike | Tensor,
    *,
    ranges: Ranges | Mapping[Any, ArrayLike] | ArrayLike | FilePath | None = None,
    engine: Engine = "driftsieve",
    device: str | torch.device | None = None,
    clip: bool = True,
    budget: int = DEFAULT_BUDGET,
    witnesses: bool = False,
) -> EpsilonStar:
    """For each row of `x`, the largest radius in `GRID` within which `model` keeps its class.

    This is the epsilon*-drift value of the thesis, under the L-infinity norm. `model` is a torch
    module, which is neither changed nor moved, or the path of an ONNX file. It ends in one logit a
    class, or in a single logit whose sign is the class.

    `ranges` gives each feature's `(low, high)`, in the order of the model's inputs. Then `x` and
    the witnesses are in the units that the model takes, and a radius is a share of each range.
    Without it, every range is [0, 1]. `clip` keeps each ball in the ranges, widened to hold its
    point; the thesis does not clip.

    A point that needs more than `budget` branches gets a bracket, and `exact` is false. The engine
    `"auto_lirpa"` also takes tanh, sigmoid, LeakyReLU and skip connections. `device` defaults to
    CUDA when there is one.

    >>> model = nn.Linear(2, 1, bias=False)
    >>> model.weight.data = torch.tensor([[1.0, -1.0]])  # the boundary is the diagonal
    >>> result = epsilon_star(model, [[0.6, 0.4], [1.0, 0.0]])
    >>> result.epsilon.round(3), result.upper.round(3), result.exact
    (array([0.099, 0.399]), array([0.101,   inf]), array([ True,  True]))
    >>> epsilon_star(model, [[60, 40]], ranges=[(0, 100), (0, 300)]).epsilon.round(3)
    array([0.049])
    """
    known = None if ranges is None else _ranges(ranges)
    if known is not None and isinstance(ranges, Ranges | Mapping | str | os.PathLike):
        x = _in_order(x, known.names)
    points = real_array(x, "x")
    if points.ndim != 2:
        raise InputError(f"x must have shape (n, features), got {points.shape}")
    graph = _graph(model, points.shape[1])
    verifier = Verifier(graph, known, engine=engine, device=device, clip=clip, budget=budget)
    result = verifier.measure(rows_of(points, graph.inputs), witnesses=witnesses)
    if known is None and clip and (place := first_unscaled(points)):
        warnings.warn(
            f"x has {points[place]:g} at {list(place)}, but radii are for inputs in [0, 1]; "
            "pass ranges, or clip=False for radii in the inputs' own units",
            stacklevel=2,
        )
    return result


def epsilon_star_of_layers(
    layers: Sequence[tuple[ArrayLike, ArrayLike]],
    x: ArrayLike | Tensor,
    *,
    device: str | torch.device | None = None,
    clip: bool = True,
    single_logit: bool = False,
    budget: int = DEFAULT_BUDGET,
    witnesses: bool = False,
) -> EpsilonStar:
    """`epsilon_star` for `(weight, bias)` pairs, outputs by inputs, with a ReLU between each two.

    A last layer with one output is a network that knows one class, so every value is the top of
    the grid. Pass `single_logit=True` if the sign of that output chooses between two classes.

    >>> layers = [(torch.eye(2), torch.zeros(2))] * 2
    >>> epsilon_star_of_layers(layers, [[0.75, 0.25]]).epsilon.round(3)
    array([0.249])
    """
    arrays = checked_layers(layers, single_logit)
    place, budget = checked_device(device), checked_budget(budget)
    points = rows_of(real_array(x, "x"), arrays[0][0].shape[1])
    return solve(Network(arrays, place), points, clip=clip, budget=budget, witnesses=witnesses)


def epsilon_star_of_versions(
    versions: Sequence[Sequence[tuple[ArrayLike, ArrayLike]]],
    xs: Sequence[ArrayLike],
    *,
    device: str,
    budget: int,
) -> EpsilonStar:
    """`epsilon_star_of_layers` for each version and its points, with the results end to end.

    The versions have one shape, with one hidden layer.
    """
    networks = [checked_layers(layers, single_logit=False) for layers in versions]
    each = [rows_of(real_array(x, "x"), networks[0][0][0].shape[1]) for x in xs]
    version = np.repeat(np.arange(len(each)), [len(x) for x in each])
    network = Versions(networks, version, checked_device(device))
    return solve(network, np.concatenate(each), clip=True, budget=checked_budget(budget))


def _graph(model: nn.Module | FilePath, inputs: int) -> Graph:
    if isinstance(model, nn.Module):
        return read_module(model, inputs)
    if not isinstance(model, str | os.PathLike):
        kind = type(model).__name__
        raise InputError(f"the model must be a torch module or an ONNX file's path, got {kind}")
    # The readers of files are loaded on use: the verifier itself needs neither onnx nor pyarrow.
    from driftsieve.networks.onnx_file import read_onnx_graph

    return read_onnx_graph(Path(model))


def _ranges(ranges: Ranges | Mapping[Any, ArrayLike] | ArrayLike | FilePath) -> Ranges:
    if not isinstance(ranges, str | os.PathLike):
        return Ranges.of(ranges)
    from driftsieve.networks.ranges_file import read_ranges

    return read_ranges(Path(ranges))


def _in_order(x: Any, names: tuple[str, ...]) -> Any:
    """The columns of a pandas, polars or Arrow table that have these names, in either case."""
    is_arrow = hasattr(x, "column_names")
    labels = list(x.column_names if is_arrow else getattr(x, "columns", ()))
    counts = Counter(label for label in labels if isinstance(label, str))
    wanted = columns_named(names, counts)
    if not counts or (counts.keys().isdisjoint(wanted) and names == default_names(len(names))):
        return x  # One side has no names of its own, so the order counts.
    for name in wanted:
        if counts[name] != 1:
            raise InputError(
                f"x has {'more than one' if counts[name] else 'no'} column {name!r}, which the "
                "ranges name; rename the columns, or pass an array to go by position"
            )
    return x.select(wanted) if is_arrow else x[wanted]
