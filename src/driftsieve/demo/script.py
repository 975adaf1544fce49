"""What happens in the demo's stream. Only `replay` and the report are told."""

from driftsieve.reports.report import Injection
from driftsieve.streams.attacks import Attack

# Compressed, these rows fit in what the embedded broker keeps, so none can be dropped unread.
ROWS = 24_000
GENERATOR = "hyperplane"
DRIFT = 6000
FLIPS = Attack("flip", start=11_000, length=4000, rate=0.2)
BURST = Attack("concept", start=20_000, length=250)

INJECTIONS = (
    Injection("real change", DRIFT, DRIFT),
    Injection(f"flipped {FLIPS.rate:.0%} of labels", FLIPS.start, FLIPS.stop - 1),
    Injection(f"injected {BURST.length} false records", BURST.start, BURST.stop - 1),
)


def replay_arguments(seed: int) -> list[str]:
    attacks = [f"--attack={a.kind}:{a.start}:{a.length}:{a.rate}" for a in (FLIPS, BURST)]
    return [GENERATOR, f"--rows={ROWS}", f"--drift-at={DRIFT}", f"--seed={seed}", *attacks]
