"""Decides which rows of a leaving block are quarantined, and under which verdict."""

from dataclasses import dataclass, field

import numpy as np

from driftsieve.monitor.blocks import BLOCK_ROWS, Block, Flags, Stretch
from driftsieve.monitor.campaigns import Lens
from driftsieve.monitor.findings import Finding, Kind
from driftsieve.monitor.output import Route

_EDGE_ROWS = BLOCK_ROWS
"""How far outside its estimated edges an attack is still looked for."""


@dataclass
class NamedAttack:
    event_id: str
    onset: int
    stop: int | None
    lens: Lens
    whole_run: bool
    """Every row from onset to stop is the attacker's, not only those with a doubtful label."""

    def rows_in(self, block: Block) -> Flags:
        positions = np.arange(block.start, block.stop)
        stop = block.stop if self.stop is None else self.stop
        near = (positions >= self.onset - _EDGE_ROWS) & (positions < stop + _EDGE_ROWS)
        inside = (positions >= self.onset) & (positions < stop)
        return (near & self.lens.hits(Stretch([block]))) | (inside & self.whole_run)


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

    def route(self, block: Block, routes: list[Route]) -> Flags | slice:
        """Append the block's routes, and return an index of its clean rows."""
        self.attacks = [
            attack
            for attack in self.attacks
            if attack.stop is None or attack.stop + _EDGE_ROWS > block.start
        ]
        if not self.attacks:
            _append(routes, Route(block.start, block.stop))
            return slice(None)
        holders = np.zeros(len(block.labels), np.int64)
        for number, attack in enumerate(self.attacks, 1):
            holders[attack.rows_in(block)] = number
        event_ids = [None, *(attack.event_id for attack in self.attacks)]
        starts = np.flatnonzero(np.diff(holders, prepend=-1)).tolist()
        for start, stop in zip(starts, [*starts[1:], len(holders)], strict=True):
            event_id = event_ids[holders[start]]
            _append(routes, Route(block.start + start, block.start + stop, event_id))
        return np.asarray(holders == 0)


def _append(routes: list[Route], route: Route) -> None:
    if routes and routes[-1].event_id == route.event_id:
        route = route._replace(start=routes.pop().start)
    routes.append(route)
