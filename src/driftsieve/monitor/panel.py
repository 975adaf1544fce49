"""The detectors that watch one signal, the errors or epsilon*, as the settings choose them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from driftsieve.detectors import ScalarDetector, catalogue
from driftsieve.errors import InputError
from driftsieve.monitor.choices import parse_choice

Signal = Literal["errors", "epsilon"]

USUAL: dict[Signal, dict[str, dict[str, Any]]] = {
    "errors": {"DDM": {}, "EDDM": {}, "ADWIN": {}},
    "epsilon": {
        # The test is repeated after every value, so the thesis's 0.005 would fire all the time.
        "MannWhitneyU": {"alpha": 1e-5},
        # No fixed distance suits every stream, so the threshold comes from the first errors.
        "Threshold": {"threshold": None, "warm_up": 30, "margin": 2.0},
    },
}
"""The detectors of a monitor that names none, and their parameters unless others are given."""

QUIET_ROWS = 1000
_QUIET_VALUES = 100


@dataclass
class Seat:
    """A detector. One lasting change is one alarm, however often it makes the detector fire:
    the next needs `quiet_rows` records and `quiet_values` values without a firing before it.
    """

    detector: ScalarDetector
    quiet_rows: int = 0
    quiet_values: int = 0
    rearmed_at: int = 0
    values_to_go: int = 0

    @property
    def name(self) -> str:
        return type(self.detector).__name__

    def alarms(self, positions: Sequence[int], values: NDArray[np.float64]) -> list[int]:
        """Take in values, with NaN for none, and return the indices of those that alarm."""
        fired: list[int] = self.detector.update_many(values).tolist()
        if not (fired or self.values_to_go):
            return fired
        counts, rearming_count, alarms = np.cumsum(~np.isnan(values)), self.values_to_go, []
        for index in fired:
            if positions[index] >= self.rearmed_at and counts[index] >= rearming_count:
                alarms.append(index)
            self.rearmed_at = positions[index] + self.quiet_rows
            rearming_count = int(counts[index]) + self.quiet_values
        self.values_to_go = max(rearming_count - int(counts.max(initial=0)), 0)
        return alarms


def seats_for(
    signal: Signal, choices: Sequence[str] | None, earlier: Sequence[Seat] = ()
) -> list[Seat]:
    """A seat for each choice. One of `earlier` with the same parameters keeps its state."""
    kept = {repr(seat.detector): seat for seat in earlier}
    seats: list[Seat] = []
    for choice in USUAL[signal] if choices is None else choices:
        detector = _build(signal, choice)
        seat = kept.get(repr(detector)) or Seat(detector)
        if any(other.name == seat.name for other in seats):
            raise InputError(f"{seat.name} is named twice to watch {signal}")
        if choices is None:  # These alarm as published, which for Threshold is on every value.
            seat.quiet_rows, seat.quiet_values = QUIET_ROWS * (seat.name == "Threshold"), 0
        else:
            seat.quiet_rows, seat.quiet_values = QUIET_ROWS, _QUIET_VALUES
        if not seat.quiet_rows:
            seat.rearmed_at = seat.values_to_go = 0
        seats.append(seat)
    return seats


def names_for(signal: Signal, choices: Sequence[str] | None) -> tuple[str, ...]:
    return tuple(seat.name for seat in seats_for(signal, choices))


def _build(signal: Signal, choice: str) -> ScalarDetector:
    name, parameters = parse_choice(choice)
    entry = catalogue.find(name)
    if signal == "epsilon" and entry.takes == "errors":
        able = [each for each in catalogue.NAMES if catalogue.find(each).accepts_real_values]
        raise InputError(
            f"{entry.name} takes only 0 and 1, so it cannot watch epsilon*; choose from "
            + ", ".join(able)
        )
    return catalogue.build_scalar(name, USUAL[signal].get(entry.name, {}) | parameters)
