"""What the judge concludes, before it is put into words."""

from dataclasses import dataclass, field
from enum import StrEnum, auto

from driftsieve.monitor.campaigns import Lens
from driftsieve.monitor.events import Attack


class Kind(StrEnum):
    ERRORS_ROSE = auto()
    LABELS_CONTRADICT = auto()
    DATA_MOVED = auto()
    DRIFT = auto()
    OUT_OF_RANGE = auto()
    CAMPAIGN = auto()
    CLASS_CAMPAIGN = auto()
    SOURCE_CAMPAIGN = auto()
    STRANGER_CAMPAIGN = auto()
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
    stop: int | None = None
    """The position after an attack's last row, once that is known."""
    attack: Attack | None = None
    sources: tuple[str, ...] = ()
    inputs: tuple[int, ...] = ()
    classes: tuple[int, ...] = ()
    """The inputs and the classes that moved, most first."""
    quarantine: Lens | None = None
    """Its hits are kept out of the clean records."""
