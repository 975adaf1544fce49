"""Drift detectors: arrays in, the indices of drifts out, and state that can be stored."""

from driftsieve.detectors.adwin import ADWIN
from driftsieve.detectors.base import ScalarDetector, WarningDetector
from driftsieve.detectors.ddm import DDM
from driftsieve.detectors.eddm import EDDM
from driftsieve.detectors.mann_whitney import MannWhitneyU
from driftsieve.detectors.rrbm.detector import RRBMDD
from driftsieve.detectors.state import Snapshot
from driftsieve.detectors.threshold import Threshold

__all__ = [
    "ADWIN",
    "DDM",
    "EDDM",
    "RRBMDD",
    "MannWhitneyU",
    "ScalarDetector",
    "Snapshot",
    "Threshold",
    "WarningDetector",
]
