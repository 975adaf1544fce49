"""Close in on each point's grid value with attacks from above and proofs from below.

The attack is usually right, so the first proof is tried one level under it, with half of the
budget, and for most points that is the end. Where the allowance runs out, what is left of the
grid is bisected with what is left of the budget, since smaller balls are much cheaper.
"""

from itertools import count

import torch
from torch import Tensor

from driftsieve.verifier.attack import Probe, attack
from driftsieve.verifier.balls import BEYOND_GRID, TOP_LEVEL, Balls, Bracket, margins, where_true
from driftsieve.verifier.branching import Proof
from driftsieve.verifier.network import Network


def search(
    network: Network, x: Tensor, *, clip: bool, budget: int, witnesses: bool, batch_size: int
) -> Bracket:
    """Bracket epsilon* for each row of `x`, making at most `budget` domains for each."""
    logits, outputs = network.forward(x)
    predicted = logits.argmax(1)
    bracket = Bracket(
        torch.zeros_like(predicted),
        torch.full_like(predicted, BEYOND_GRID),
        torch.full_like(x, torch.nan) if witnesses else None,
    )
    if network.classes == 1:
        bracket.safe.fill_(TOP_LEVEL)
        return bracket
    balls = Balls.around(x, predicted, clip=clip)
    attack(network, bracket, balls, Probe(x, margins(logits, predicted), outputs))

    failed, left = bracket.unsafe.clone(), torch.full_like(predicted, budget)
    for attempt in count():
        is_unsettled = failed - bracket.safe > 1
        rows = where_true(is_unsettled)
        if rows.numel() == 0:
            break
        level = (bracket.safe + failed) // 2 if attempt else failed - 1
        allowance = left // (3 if attempt else 2)
        left -= allowance
        proof = Proof(network, balls, bracket, level.clone(), allowance, batch_size)
        proof.run(rows)
        holds = allowance >= 0
        bracket.safe = proof.level.where(holds & is_unsettled, bracket.safe)
        failed = failed.where(holds, level).minimum(bracket.unsafe)
        left += allowance.relu_()
    return bracket
