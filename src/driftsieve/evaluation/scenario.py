"""A stream as a method sees it, and beside it the truth that only the scoring sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from driftsieve.monitor.events import Attack
from driftsieve.streams.batch import Batch

SOURCE = "source"


@dataclass(frozen=True)
class TrueAttack:
    kind: Attack
    start: int
    stop: int
    source: str | None = None


@dataclass(frozen=True)
class Scenario:
    records: Batch
    unattacked: Batch
    drifts: Sequence[int]
    attacks: Sequence[TrueAttack]
    """Those with an onset, which should be named."""
    touched: NDArray[np.bool_]
    made_wrong: NDArray[np.bool_]
    """The touched rows whose label now contradicts the real concept."""
    drift_width: int = 0
