"""A graph as a plain float64 torch module, for an engine that follows modules."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from driftsieve.networks.chain import with_two_logits
from driftsieve.networks.graph import Graph, check_size
from driftsieve.networks.ranges import Ranges
from driftsieve.networks.steps import Numbers, Step

_PLAIN: dict[str, type[nn.Module]] = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}


class GraphModule(nn.Module):
    """Takes shares of the ranges, and gives one logit a class.

    Every affine step is a `Linear`, since bounds pass through those without loss.
    """

    def __init__(self, graph: Graph, ranges: Ranges | None) -> None:
        super().__init__()
        first, *rest = graph.steps
        if ranges is not None:
            first = replace(first, kind="scale", weight=ranges.span, bias=ranges.low)
        matrices = (
            s.width**2 if s.kind in ("scale", "leaky_relu") else s.weight.size
            for s in (first, *rest)
        )
        check_size(sum(matrices))
        number = {step: index for index, step in enumerate(graph.steps, 1)}
        self._wiring = [("input", [0])]
        self._wiring += [(step.kind, [number[source] for source in step.sources]) for step in rest]
        self.layers = nn.ModuleList(map(_layer, (first, *rest)))
        if rest[-1].width == 1:
            self._wiring.append(("affine", [len(self.layers)]))
            self.layers.append(_linear(*with_two_logits((np.eye(1), np.zeros(1)))))
        self.requires_grad_(False).eval()

    def forward(self, x: Tensor) -> Tensor:
        results = [x]
        for layer, (kind, sources) in zip(self.layers, self._wiring, strict=True):
            given = [results[source] for source in sources]
            if kind == "sum":
                results.append(given[0] + given[1])
            else:
                results.append(torch.cat(given, 1) if kind == "concat" else layer(given[0]))
        return results[-1]


def _layer(step: Step) -> nn.Module:
    match step.kind:
        case "affine":
            return _linear(step.weight, step.bias)
        case "scale":
            return _linear(np.diag(step.weight), step.bias)
        case "leaky_relu":
            return _LeakyRelu(step.weight.item(), step.width)
        case kind:
            return _PLAIN.get(kind, nn.Identity)()


class _LeakyRelu(nn.Module):
    """Written with a ReLU, whose bounds hold for any slope, and which keeps the slope's digits."""

    def __init__(self, slope: float, width: int) -> None:
        super().__init__()
        self.whole = _linear(slope * np.eye(width), np.zeros(width))
        self.positive = _linear((1 - slope) * np.eye(width), np.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.whole(x) + self.positive(x.relu())
        return result


def _linear(weight: Numbers, bias: Numbers) -> nn.Linear:
    # On no device at first, so that no random numbers are drawn.
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight, layer.bias = nn.Parameter(torch.tensor(weight)), nn.Parameter(torch.tensor(bias))
    return layer
