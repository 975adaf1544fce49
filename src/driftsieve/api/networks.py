"""A user's network from a torch module or an ONNX file."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from driftsieve.errors import InputError
from driftsieve.monitor.user_network import UserNetwork
from driftsieve.networks.chain import chain_of

if TYPE_CHECKING:
    from torch import nn


def read_network(
    model: "nn.Module | str | PathLike[str]",
    ranges: Mapping[Any, Any] | str | PathLike[str],
    classes: Sequence[Any] | None = None,
) -> UserNetwork:
    """A frozen copy of a torch module or an ONNX file, for the epsilon* of its errors.

    `ranges` maps the field of each input to its `(low, high)`, in the order of the inputs, or is
    the path of a ranges file. `classes` names the outputs, which by default are 0, 1 and so on.
    """
    if isinstance(model, str | PathLike):
        return UserNetwork.read(model, ranges, classes)

    from torch import nn

    from driftsieve.verifier.extraction import read_module

    if not isinstance(model, nn.Module):
        kind = type(model).__name__
        raise InputError(f"the model must be a torch module or an ONNX file's path, got {kind}")
    known = UserNetwork.ranges_of(ranges)
    return UserNetwork.of(chain_of(read_module(model, len(known.names))), known, classes)
