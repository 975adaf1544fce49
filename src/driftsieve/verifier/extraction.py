"""Follows a torch module from its input to its output, as it would predict in eval mode."""

import copy
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, fx, nn

from driftsieve.errors import InputError
from driftsieve.networks import steps
from driftsieve.networks.graph import Graph, graph_of
from driftsieve.networks.steps import SOME_ROWS, Step
from driftsieve.verifier.torch_calls import DROPOUTS, LAYERS, call, works_in_place

_TORCH_PACKAGES = ("torch.nn", "torch.ao.nn", "torch.jit", "torch._dynamo")


def read_module(model: nn.Module, inputs: int) -> Graph:
    """What `model` computes from rows of `inputs` numbers. The module is not changed."""
    for name, module in model.named_modules(prefix="model"):
        if module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module):
            raise InputError(f"{name} has a hook or a replaced forward, which may alter its output")
    return graph_of([_Reader().through(model, "model", steps.start((SOME_ROWS, inputs)))])


class _Reader:
    def __init__(self) -> None:
        self._overwritten: dict[Step, str] = {}
        """Results that were changed in place, and by what. Their old values are gone."""

    def through(self, module: nn.Module, name: str, step: Step) -> Step:
        # Exact types, because a subclass may compute anything.
        kind = type(module)
        place = f"{name} ({kind.__name__})"
        if type(module) is nn.Sequential:
            for index, child in enumerate(module):
                step = self.through(child, f"{name}[{index}]", step)
            return step
        if kind in LAYERS:
            result = LAYERS[kind](module, step, place)
            if getattr(module, "inplace", False) and kind not in DROPOUTS:
                self._overwritten[step.origin] = place
            return result
        if kind.__module__.startswith(_TORCH_PACKAGES):
            raise InputError(f"{place} is not a supported layer")
        return self._through_forward(module, name, step)

    def _through_forward(self, module: nn.Module, name: str, step: Step) -> Step:
        twin, traced = _trace(module, name)
        values: dict[fx.Node, Any] = {}
        for node in traced.graph.nodes:
            args: Any = fx.node.map_arg(node.args, values.__getitem__)
            keywords: Any = fx.node.map_arg(node.kwargs, values.__getitem__)
            for used in _steps_in([args, list(keywords.values())]):
                if culprit := self._overwritten.get(used.origin):
                    raise InputError(f"{culprit} overwrites a result that {name} uses again")
            if node.op == "placeholder":
                values[node] = step
            elif node.op == "get_attr":
                values[node] = attrgetter(node.target)(traced)
            elif node.op in ("call_module", "output"):
                given = [*args, *keywords.values()]
                path = name if node.op == "output" else f"{name}.{node.target.removeprefix('0.')}"
                if len(given) != 1 or not isinstance(given[0], Step):
                    verb = "return" if node.op == "output" else "take"
                    raise InputError(f"{path} must {verb} one tensor, computed from the input")
                values[node] = result = given[0]
                if node.op == "call_module":
                    values[node] = self.through(traced.get_submodule(node.target), path, result)
            else:
                place = f"{node.name} in the forward of {name}"
                values[node] = call(node.target, args, keywords, place)
                if works_in_place(node.target, keywords):
                    changed = next(_steps_in([args, list(keywords.values())]))
                    self._overwritten[changed.origin] = place
        _check_trace(twin, traced, name, step.shape)
        return result


def _steps_in(values: Any) -> Iterator[Step]:
    if isinstance(values, Step):
        yield values
    elif isinstance(values, list | tuple):
        for value in values:
            yield from _steps_in(value)


def _trace(module: nn.Module, name: str) -> tuple[nn.Module, fx.GraphModule]:
    """A copy in eval mode, because `forward` may write to its module, and the copy's trace."""
    # Activations kept from an earlier call cannot be copied, and are shared.
    shared = {
        id(value): value
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    try:
        # The wrapper leaves optional arguments at their defaults, as `module(x)` would.
        twin = nn.Sequential(copy.deepcopy(module, shared)).eval()
        traced = fx.symbolic_trace(twin)
    except Exception as error:
        kind = type(module).__name__
        raise InputError(f"cannot follow the forward of {name} ({kind}): {error}") from error
    for path, part in twin[0].named_modules(prefix=name):
        if part.training and isinstance(part, (nn.BatchNorm1d, *DROPOUTS)):
            raise InputError(f"{path} ({type(part).__name__}) stays in training mode after eval()")
    return twin, traced


@torch.no_grad()
def _check_trace(
    twin: nn.Module, traced: fx.GraphModule, name: str, shape: tuple[int, ...]
) -> None:
    """A trace misses random numbers, `isinstance`, and a `+=` on a tensor that has two names.

    A faithful one runs the module's very operations, so their results agree to the last bit.
    """
    stored = (*twin.parameters(), *twin.buffers(), torch.zeros(0))
    like = next(tensor for tensor in stored if tensor.is_floating_point())
    generator = torch.Generator().manual_seed(0)
    for size in (1.0, 1e3):
        probe = torch.randn(shape, generator=generator, device="cpu").mul(size).to(like)
        try:
            expected, got = twin(probe.clone()), traced(probe)
        except Exception as error:
            raise InputError(f"the forward of {name} fails on shape {shape}: {error}") from error
        if not torch.allclose(got, expected, rtol=0, atol=0, equal_nan=True):
            raise InputError(
                f"the forward of {name} is random, keeps state or hides a step from torch.fx; "
                "if it is repeatable, export it to ONNX"
            )
