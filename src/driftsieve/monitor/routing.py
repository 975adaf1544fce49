"""Decides which rows of a leaving block are quarantined, and under which verdict."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from driftsieve.monitor.blocks import BLOCK_ROWS, Block, Flags, Stretch
from driftsieve.monitor.campaigns import Lens
from driftsieve.monitor.findings import Finding, Kind
from driftsieve.monitor.output import Route

_EDGE_ROWS = BLOCK_ROWS
"""How far outside its estimated edges an attack is still looked for."""
# A campaign has dozens of routes a block, and this makes each without a call into Python.
_route_of = partial(tuple.__new__, Route)


@dataclass
class NamedAttack:
    event_id: str
    onset: int
    stop: int | None
    lens: Lens
    whole_run: bool
    """Every row from onset to stop is the attacker's, not only those with a doubtful label."""

    def rows_in(self, block: Block) -> Flags:
        first = self.onset - block.start
        last = block.rows if self.stop is None else self.stop - block.start
        rows = self.lens.hits(Stretch([block]))
        rows[: max(first - _EDGE_ROWS, 0)] = rows[max(last + _EDGE_ROWS, 0) :] = False
        if self.whole_run:
            rows[max(first, 0) : max(last, 0)] = True
        return rows


@dataclass
class Router:
    attacks: list[NamedAttack] = field(default_factory=list)

    def note(self, finding: Finding, event_id: str) -> None:
        """Start or stop quarantining, if the finding calls for it."""
        if lens := finding.quarantine:
            whole_run = finding.kind is Kind.BURST
            self.attacks.append(NamedAttack(event_id, finding.onset, finding.stop, lens, whole_run))
        elif finding.kind is Kind.ATTACK_ENDED:
            for attack in self.attacks:
                if attack.stop is None and attack.onset == finding.onset:
                    attack.stop = finding.stop

    def route(self, block: Block, routes: list[Route]) -> Flags | None:
        """Append the block's routes, and return its clean rows, or None for all."""
        if self.attacks:
            self.attacks = [
                attack
                for attack in self.attacks
                if attack.stop is None or attack.stop + _EDGE_ROWS > block.start
            ]
        if not self.attacks:
            routes.append(_route_of((_start_after(routes, block.start, None), block.stop, None)))
            return None
        holders = self.attacks[0].rows_in(block).astype(np.int64)
        for number, attack in enumerate(self.attacks[1:], 2):
            holders[attack.rows_in(block)] = number
        event_ids = [None, *(attack.event_id for attack in self.attacks)]
        changes = (holders[1:] != holders[:-1]).nonzero()[0] + 1
        held_by = [event_ids[each] for each in (holders.item(0), *holders[changes].tolist())]
        cuts = (block.start + changes).tolist()
        starts = [_start_after(routes, block.start, held_by[0]), *cuts]
        routes += map(_route_of, zip(starts, [*cuts, block.stop], held_by, strict=True))
        return np.asarray(holders == 0)


def _start_after(routes: list[Route], start: int, event_id: str | None) -> int:
    """Where the next route starts. It swallows the last one if that goes the same way."""
    return routes.pop().start if routes and routes[-1].event_id == event_id else start
