"""The published detectors that run beside the judge. Each of their drifts is an `alarm` event."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from driftsieve import detectors
from driftsieve.detectors import RRBMDD, ScalarDetector
from driftsieve.learners.network import Classes, Floats
from driftsieve.monitor.events import Event, Origin

RRBM_DD = "RRBMDD"
DETECTORS_ON_ERRORS = ("DDM", "EDDM", "ADWIN")
DETECTORS = (*DETECTORS_ON_ERRORS, RRBM_DD)


def alarm(origin: Origin, detector: str, position: int, subject: str, **evidence: float) -> Event:
    """One detector's alarm. These detectors do not date a change, so the onset is the position."""
    summary = (
        f"{detector} saw {subject} change at record {position:,}; it cannot tell drift from "
        "poisoning, so act on verdicts only."
    )
    figures = {name: float(f"{value:.4g}") for name, value in evidence.items()}
    return origin.event(
        "alarm", position, onset=position, detector=detector, evidence=figures, summary=summary
    )


@dataclass
class Alarms:
    on_errors: list[ScalarDetector] = field(
        default_factory=lambda: [getattr(detectors, name)() for name in DETECTORS_ON_ERRORS]
    )
    on_records: RRBMDD = field(default_factory=lambda: RRBMDD(standardize=False))

    def watch_errors(self, origin: Origin, start: int, errors: NDArray[np.float64]) -> list[Event]:
        return [
            alarm(
                origin,
                type(detector).__name__,
                start + row,
                "the error rate",
                error_rate=float(np.nanmean(errors)),
            )
            for detector in self.on_errors
            for row in detector.update_many(errors).tolist()
        ]

    def watch_records(
        self, origin: Origin, start: int, points: Floats, labels: Classes
    ) -> list[Event]:
        return [
            alarm(
                origin,
                RRBM_DD,
                start + row,
                "the records' distribution",
                reconstruction_error=self.reconstruction_error,
            )
            for row in self.learn_records(points, labels)
        ]

    def learn_records(self, points: Floats, labels: Classes) -> list[int]:
        """The rows at which RRBM-DD fired. It sits out for as long as there is no feature."""
        return self.on_records.update_many(points, labels).tolist() if points.size else []

    @property
    def reconstruction_error(self) -> float:
        """The mean over the mini-batches of the latest records; NaN if they completed none."""
        errors = self.on_records.reconstruction_errors.tolist()
        return float(sum(errors) / len(errors)) if errors else np.nan
