"""A detector as one of River's own classes. Only this module imports River."""

from river import base

from driftsieve.detectors.base import ScalarDetector


class InRiver(base.DriftAndWarningDetector):
    """Runs a fresh clone of `detector`.

    When River clones a model, it renews the parts that are its own classes and copies the others
    with all that they have seen. A detector needs this wrapper only to be renewed there.

    >>> from driftsieve.detectors import Threshold
    >>> detector = InRiver(Threshold(0.5))
    >>> detector.update(0.7)
    >>> detector.drift_detected, detector.clone().drift_detected
    (True, False)
    """

    def __init__(self, detector: ScalarDetector) -> None:
        super().__init__()
        self.detector = detector.clone()

    def update(self, x: float) -> None:
        self.detector.update(x)

    @property
    def drift_detected(self) -> bool:
        return self.detector.drift_detected

    @property
    def warning_detected(self) -> bool:
        return self.detector.warning_detected
