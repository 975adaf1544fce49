"""Branch and bound: prove a ball safe for each of many points, all their domains in one batch.

A round bounds every open domain and cuts in two those that stay open. The corner at which a
bound is least is also tried as a witness. When one succeeds, the point's ball shrinks to the
next level that may be safe and the proof carries on, since what was proved holds there too.

What happens to a point depends on its own domains alone, so batching changes no result.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from driftsieve.verifier.attack import Probe, pull_in
from driftsieve.verifier.balls import Balls, Bracket, where_true
from driftsieve.verifier.bounds import Box, lower_bound
from driftsieve.verifier.domains import Domains, losses, split, trim
from driftsieve.verifier.intervals import relax
from driftsieve.verifier.leaves import MOST_SWITCHING, price_in_domains, solve_exactly
from driftsieve.verifier.multipliers import tune
from driftsieve.verifier.network import Network

# CROWN on the inner layers costs as much as twenty bounds, and its result is inherited.
_THOROUGH_EVERY = 3
# The most numbers in one array of one point's domains, of which about twenty are alive.
_MOST_NUMBERS_A_POINT = 2**22


class _Open(NamedTuple):
    """Domains whose bounds are not positive, with those bounds."""

    domains: Domains
    value: Tensor
    slope: Tensor
    pull: Tensor

    def take(self, rows: Tensor) -> "_Open":
        if rows.numel() == self.domains.size:
            return self
        return _Open(self.domains.take(rows), *[part.index_select(0, rows) for part in self[1:]])


@dataclass
class Proof:
    """One attempt for some points of a chunk. The tensors have an entry for each point."""

    network: Network
    balls: Balls
    bracket: Bracket
    level: Tensor
    """The level to prove. It falls when a witness turns up."""
    allowance: Tensor
    """The domains that may still be made. Negative once the attempt has been given up."""
    batch_size: int
    """The most domains of different points to work on at once."""

    def run(self, rows: Tensor) -> None:
        """Try the points at `rows`, which are ascending."""
        roots = self._roots(rows)
        waiting = [(roots, 1)] if roots else []
        while waiting:
            batch, depth = waiting.pop()
            owner = batch.domains.owner
            if owner.numel() > self.batch_size and owner.min() < owner.max():
                is_early = owner < (owner.min() + owner.max() + 1) // 2
                waiting += [(batch.take(where_true(half)), depth) for half in (~is_early, is_early)]
            elif (children := self._branch(batch)) and (still_open := self._bound(children, depth)):
                waiting.append((still_open, depth + 1))

    def _roots(self, rows: Tensor) -> _Open | None:
        """A domain for each rival that plain CROWN cannot rule out."""
        network, balls, level = self.network, self.balls, self.level
        if rows.numel() < level.numel():
            network, balls = network.take(rows), balls.take(rows)
            level = level.index_select(0, rows)
        padding = (0, network.units - network.inputs)
        low, high = balls.edges(level)
        low = torch.constant_pad_nd(low, padding, -torch.inf)
        high = torch.constant_pad_nd(high, padding, torch.inf)
        relaxation = relax(network, low, high, thorough=True)
        predicted = balls.predicted
        if network.classes == 2:
            place, rival = torch.arange(rows.numel(), device=rows.device), 1 - predicted
        else:
            classes = torch.arange(network.classes, device=rows.device)
            place, rival = (classes != predicted.unsqueeze(1)).nonzero(as_tuple=True)
            network, relaxation = network.take(place), relaxation.take(place)
            predicted = predicted.index_select(0, place)
        margin = network.margin_layer(predicted, rival)
        bound = lower_bound(network, relaxation, margin)
        kept = where_true(bound.value <= 0)
        if kept.numel() == 0:
            return None
        no_relus = bound.slope[:, :0]
        place, weight, bias, value, slope, pull, alpha = [
            part.index_select(0, kept)
            for part in (
                *(place, *margin, bound.value, bound.slope),
                torch.cat([no_relus, *bound.pulls], 1),
                torch.cat([no_relus, *[lines.floor for lines in relaxation.layers]], 1),
            )
        ]
        owner, low, high = [part.index_select(0, place) for part in (rows, low, high)]
        domains = Domains(owner, weight, bias, low, high, alpha, torch.zeros_like(alpha))
        return _Open(domains, value, slope, pull)

    def _bound(self, domains: Domains, depth: int) -> _Open | None:
        network, thorough = self.network.take(domains.owner), depth % _THOROUGH_EVERY == 0
        relaxation = relax(network, domains.low, domains.high, thorough=thorough)
        value, slope, pull, alpha, beta = tune(network, domains, relaxation)
        kept = where_true((value <= 0) & ~domains.is_empty)
        if kept.numel() == 0:
            return None
        return _Open(domains._replace(alpha=alpha, beta=beta), value, slope, pull).take(kept)

    def _branch(self, batch: _Open) -> Domains | None:
        """Look for witnesses, decide the leaves, and return the children of what is left."""
        network, domains = self.network, batch.domains
        low, high = domains.input_edges(network)
        worst = Box.between(low, high).corner(batch.slope).clamp_(low, high)
        refuted = self._try(domains.owner, worst)
        if not network.hidden:  # The bound was exact, and there is nothing to split.
            self.allowance[domains.owner] = -1
            return None
        loss = losses(network, domains, batch.pull)
        is_open = torch.ones_like(domains.owner, dtype=torch.bool)
        switching = loss.sign().sum(1)
        if (rows := self._worth_solving(domains.owner, switching, refuted)).numel():
            is_open[rows], refuted = self._solve(domains, rows, switching[rows] == 0, refuted)
        trim(network, domains, batch.value, batch.slope)

        # A domain whose ball has just shrunk is bounded again before it is cut.
        is_cut = is_open if refuted is None else is_open & ~refuted
        made = torch.zeros_like(self.allowance).index_add_(0, domains.owner, is_cut * 2)
        self.allowance.sub_(made).masked_fill_(made > _MOST_NUMBERS_A_POINT // network.units, -1)
        is_open &= self.allowance.index_select(0, domains.owner) >= 0
        if refuted is not None:
            level = self.level.index_select(0, domains.owner)
            is_open &= level > self.bracket.safe.index_select(0, domains.owner)
            least, most = self.balls.take(domains.owner).edges(level)
            low.clamp_(min=least)
            high.clamp_(max=most)
        kept = where_true(is_open)
        if kept.numel() == 0:
            return None
        if kept.numel() < domains.size:
            domains, loss = domains.take(kept), loss.index_select(0, kept)
            refuted = None if refuted is None else refuted.index_select(0, kept)
        return split(network.take(domains.owner), domains, loss, refuted)

    def _worth_solving(self, owner: Tensor, switching: Tensor, refuted: Tensor | None) -> Tensor:
        """The domains that get a linear program, which is charged to their points' allowances.

        Leaves need one. For others it pays where subgradient steps stall, which shows as a crowd
        of domains that is large for the cost of a program.
        """
        price = price_in_domains(self.network)
        crowd = self.network.units * max(price or 0, 1) // 2
        is_crowded = owner.bincount().index_select(0, owner) > crowd
        is_due = switching <= is_crowded * MOST_SWITCHING
        rows = where_true(is_due if refuted is None else is_due & ~refuted)
        if rows.numel() == 0:
            return rows
        if price is None:
            self.allowance[owner[rows[switching[rows] == 0]]] = -1
            return rows[:0]
        self.allowance.index_add_(0, owner[rows], torch.full_like(rows, -price))
        return rows[self.allowance[owner[rows]] >= 0]

    def _solve(
        self, domains: Domains, rows: Tensor, is_leaf: Tensor, refuted: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """Solve the domains at `rows`: which of them stay open, and the new `refuted`."""
        solved = solve_exactly(self.network.take(domains.owner[rows]), domains.take(rows))
        is_open = ~solved.is_proved
        if not is_open.any():
            return is_open, refuted
        domains.alpha[rows], domains.beta[rows] = solved.alpha, solved.beta
        owner, is_leaf = domains.owner[rows[is_open]], is_leaf[is_open]
        if (found := self._try(owner, solved.worst[is_open])) is not None:
            is_leaf &= ~found
            is_new = torch.isin(domains.owner, owner[found])
            refuted = is_new if refuted is None else refuted | is_new
        # A margin within rounding of zero can be neither proved nor refuted.
        self.allowance[owner[is_leaf]] = -1
        return is_open, refuted

    def _try(self, owner: Tensor, inputs: Tensor) -> Tensor | None:
        """Try an input of each domain as a witness. Which domains' points were refuted, if any."""
        network = self.network
        probe = Probe.at(network.take(owner), inputs, self.balls.predicted.index_select(0, owner))
        hits = where_true(probe.changed)
        if hits.numel() == 0:
            return None
        first = torch.full_like(self.level, owner.numel())
        first.scatter_reduce_(0, owner.index_select(0, hits), hits, "amin")
        is_refuted = first < owner.numel()
        rows = where_true(is_refuted)
        balls, inputs = self.balls.take(rows), inputs.index_select(0, first.index_select(0, rows))
        pull_in(network, self.bracket, rows, balls, inputs, self.level.index_select(0, rows))
        torch.minimum(self.level, self.bracket.unsafe - 1, out=self.level)
        return is_refuted.index_select(0, owner)
