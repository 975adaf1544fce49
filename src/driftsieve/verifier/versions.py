"""Several versions of one small network in one batch.

A stream gives each version some fifty points, and a search of so few spends its time on the calls
to torch, whose number does not depend on the rows.
"""

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from driftsieve.verifier.network import Arrays, Layer, Network


class Versions(Network):
    """Networks of one shape, with one hidden layer. `version` says which of them each row meets."""

    def __init__(
        self, networks: Sequence[Sequence[Arrays]], version: NDArray[np.intp], device: torch.device
    ) -> None:
        hidden, last = (zip(*layers, strict=True) for layers in zip(*networks, strict=True))
        super().__init__([(np.stack(w), np.stack(b)) for w, b in (hidden, last)], device)
        self._count, self._version = len(networks), torch.tensor(version, device=device)

    def take(self, rows: Tensor) -> "Versions":
        taken = copy.copy(self)
        taken._version = self._version.index_select(0, rows)
        vars(taken).pop("_seating", None)
        return taken

    def sums(self, layer: Layer, inputs: Tensor) -> Tensor:
        return self.times(inputs, layer.weight.mT).add_(self.own(layer.bias))

    def times(self, rows: Tensor, weight: Tensor) -> Tensor:
        """One batched product, of a table for each version that is filled up with zeros."""
        seats, length = self._seating
        tables = rows.new_zeros(self._count * length, *rows.shape[1:]).index_copy_(0, seats, rows)
        products = torch.bmm(tables.view(self._count, -1, rows.shape[-1]), weight)
        return products.view(*tables.shape[:-1], -1).index_select(0, seats)

    def own(self, parameter: Tensor) -> Tensor:
        return parameter.index_select(0, self._version)

    def margin_layer(self, predicted: Tensor, rival: Tensor) -> Layer:
        first = self._version * self.classes
        return super().margin_layer(first + predicted, first + rival)

    @cached_property
    def _seating(self) -> tuple[Tensor, int]:
        """Each row's place in the tables, and the length of a table."""
        own = self._version.unsqueeze(0)
        rank = (own == torch.arange(self._count, device=own.device).unsqueeze(1)).cumsum(1)
        length = int(rank[:, -1].max())
        return rank.gather(0, own)[0].add_(self._version, alpha=length).sub_(1), length
