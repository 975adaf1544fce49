"""What the judge concludes, before it is put into words."""

from dataclasses import dataclass, field
from enum import StrEnum, auto

from driftsieve.monitor.events import Attack


class Kind(StrEnum):
    ERRORS_ROSE = auto()
    LABELS_CONTRADICT = auto()
    DATA_MOVED = auto()
    DRIFT = auto()
    CAMPAIGN = auto()
    SHORT_CAMPAIGN = auto()
    BURST = auto()
    PASSED = auto()
    UNEXPLAINED = auto()
    MODEL_STILL_RIGHT = auto()
    CUT_SHORT = auto()
    ATTACK_ENDED = auto()


@dataclass(frozen=True)
class Finding:
    kind: Kind
    onset: int
    evidence: dict[str, float] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    stop: int | None = None
    """The position after an attack's last row, once that is known."""
    attack: Attack | None = None
