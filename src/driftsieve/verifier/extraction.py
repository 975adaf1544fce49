"""Read the layers out of a torch module, in the order in which its `forward` applies them."""

import copy
from collections.abc import Iterator
from operator import attrgetter

import numpy as np
import torch
from torch import Tensor, fx, nn

from driftsieve.errors import InputError
from driftsieve.verifier.network import Arrays, check_fit, checked_layer

# A named affine map, or None for a ReLU.
_Step = tuple[str, Arrays] | None

_RELUS = (nn.functional.relu, torch.relu, torch.relu_, "relu", "relu_")
_SUPPORTED = "only a chain of Linear and ReLU is supported"


def layers_of(model: nn.Module) -> list[Arrays]:
    """The affine maps that, with a ReLU between each two, compute what `model` does."""
    if not isinstance(model, nn.Module):
        raise InputError(f"the model must be a torch module, got {type(model).__name__}")
    for name, module in model.named_modules(prefix="model"):
        if module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module):
            raise InputError(f"{name} has a hook or a replaced forward, which may alter its output")
    layers: list[Arrays] = []
    after_relu = False
    for step in _steps(model, "model"):
        if step is None:
            after_relu = True
            continue
        name, (weight, bias) = step
        if layers:
            check_fit(layers[-1], (weight, bias), name)
        elif after_relu:
            layers.append(_identity(weight.shape[1]))
        if layers and not after_relu:
            inner_weight, inner_bias = layers.pop()
            weight, bias = weight @ inner_weight, weight @ inner_bias + bias
        layers.append((weight, bias))
        after_relu = False
    if not layers:
        raise InputError("the model applies no Linear layer")
    return [*layers, _identity(len(layers[-1][1]))] if after_relu else layers


def _identity(width: int) -> Arrays:
    return np.eye(width), np.zeros(width)


def _steps(module: nn.Module, name: str) -> Iterator[_Step]:
    # Exact types, because a subclass may compute anything.
    if type(module) is nn.Linear:
        yield name, checked_layer(module.weight, module.bias, name)
    elif type(module) is nn.ReLU:
        yield None
    elif type(module) is nn.Sequential:
        for index, child in enumerate(module):
            yield from _steps(child, f"{name}[{index}]")
    elif type(module).__module__.startswith(("torch.nn", "torch.ao.nn", "torch.jit")):
        raise InputError(f"{name} is a {type(module).__name__}: {_SUPPORTED}")
    else:
        yield from _traced_steps(module, name)


def _traced_steps(module: nn.Module, name: str) -> Iterator[_Step]:
    traced = _trace(module, name)
    latest = None
    for node in traced.graph.nodes:
        if node.op == "get_attr":
            continue
        if node.op == "call_module":
            path = node.target.removeprefix("0.")
            yield from _steps(traced.get_submodule(node.target), f"{name}.{path}")
        elif node.target is nn.functional.linear:
            yield name, _functional_layer(traced, node, name)
        elif node.target in _RELUS:
            yield None
        elif node.op not in ("placeholder", "output"):
            called = node.args[1] if node.target is getattr else node.target
            raise InputError(f"{name} uses {getattr(called, '__name__', called)}: {_SUPPORTED}")
    # Second, so that a skip connection is reported by the operation that joins it.
    for node in traced.graph.nodes:
        if node.op == "get_attr":
            continue
        if latest is not None and _argument(node, 0, "input") is not latest:
            raise InputError(
                f"in {name}, {node.name} does not take just the result before it: {_SUPPORTED}"
            )
        latest = node


def _trace(module: nn.Module, name: str) -> fx.GraphModule:
    # Tracing runs `forward`, which may write to its module, so it gets a copy. Activations kept
    # from an earlier call cannot be copied, and are shared.
    shared = {
        id(value): value
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    try:
        # The wrapper leaves optional arguments at their defaults, as `module(x)` would.
        return fx.symbolic_trace(nn.Sequential(copy.deepcopy(module, shared)))
    except Exception as error:
        kind = type(module).__name__
        raise InputError(f"cannot follow the forward of {name} ({kind}): {error}") from error


def _argument(node: fx.Node, index: int, keyword: str) -> object:
    return node.args[index] if index < len(node.args) else node.kwargs.get(keyword)


def _functional_layer(traced: fx.GraphModule, node: fx.Node, name: str) -> Arrays:
    def stored(argument: object) -> Tensor:
        if not isinstance(argument, fx.Node) or argument.op != "get_attr":
            raise InputError(f"{name} calls linear with computed weights: {_SUPPORTED}")
        tensor: Tensor = attrgetter(str(argument.target))(traced)
        return tensor

    weight, bias = _argument(node, 1, "weight"), _argument(node, 2, "bias")
    return checked_layer(stored(weight), None if bias is None else stored(bias), name)
