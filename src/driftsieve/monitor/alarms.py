"""The published detectors that run beside the judge. Each of their drifts is an `alarm` event."""

from dataclasses import dataclass, field

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftsieve.detectors import RRBMDD
from driftsieve.learners.network import Classes, Floats
from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.monitor.events import Event, Origin
from driftsieve.monitor.panel import USUAL, Seat, Signal

RRBM_DD = "RRBMDD"
FEATURE_SHIFT = "FeatureShift"


def alarm(
    origin: Origin,
    detector: str,
    position: int,
    subject: str,
    signal: Signal | None = None,
    **evidence: float,
) -> Event:
    """One detector's alarm. These detectors do not date a change, so the onset is the position."""
    summary = (
        f"{detector} saw {subject} change at record {position:,}; it cannot tell drift from "
        "poisoning, so act on verdicts only."
    )
    figures = {name: float(f"{value:.4g}") for name, value in evidence.items()}
    event = origin.event(
        "alarm", position, onset=position, detector=detector, evidence=figures, summary=summary
    )
    if signal is None or detector in USUAL[signal]:
        return event
    # One kind of detector can watch both signals, and fire on both at one record.
    return msgspec.structs.replace(event, id=f"{event.id}:{signal}")


def signal_of(event: Event) -> str:
    """What an alarm's detector watches: `errors`, `epsilon` or `records`."""
    if event.detector in (RRBM_DD, FEATURE_SHIFT):
        return "records"
    return "epsilon" if "epsilon" in event.evidence else "errors"


@dataclass
class Alarms:
    on_errors: list[Seat]
    on_records: RRBMDD = field(default_factory=lambda: RRBMDD(standardize=False))

    def watch_errors(self, origin: Origin, start: int, errors: NDArray[np.float64]) -> list[Event]:
        """Take in the errors of one block or many. Each alarm gives the rate in its own block."""
        positions, events = range(start, start + len(errors)), []
        for seat in self.on_errors:
            for row in seat.alarms(positions, errors):
                block = errors[row - row % BLOCK_ROWS :][:BLOCK_ROWS]
                known = block[~np.isnan(block)]
                rate = float(known.sum() / len(known))
                events.append(
                    alarm(
                        origin, seat.name, start + row, "the error rate", "errors", error_rate=rate
                    )
                )
        return events

    def watch_records(
        self, origin: Origin, start: int, points: Floats, labels: Classes
    ) -> list[Event]:
        if not (rows := self.learn_records(points, labels)):
            return []
        subject, error = "the records' distribution", self.reconstruction_error
        return [
            alarm(origin, RRBM_DD, start + row, subject, reconstruction_error=error) for row in rows
        ]

    def learn_records(self, points: Floats, labels: Classes) -> list[int]:
        """The rows at which RRBM-DD fired. It sits out for as long as there is no feature."""
        return self.on_records.take_scores(points, labels).tolist() if points.size else []

    @property
    def reconstruction_error(self) -> float:
        """The mean over the mini-batches of the latest records; NaN if they completed none."""
        errors = self.on_records.reconstruction_errors.tolist()
        return float(sum(errors) / len(errors)) if errors else np.nan
