"""Drift detectors: arrays in, the indices of drifts out, and state that can be stored."""

from driftsieve.detectors.adwin import ADWIN
from driftsieve.detectors.base import ScalarDetector, WarningDetector
from driftsieve.detectors.crowding import Crowding
from driftsieve.detectors.ddm import DDM
from driftsieve.detectors.ecdd import ECDD
from driftsieve.detectors.eddm import EDDM
from driftsieve.detectors.fhddm import FHDDM
from driftsieve.detectors.hddm_a import HDDMA
from driftsieve.detectors.hddm_w import HDDMW
from driftsieve.detectors.kswin import KSWIN
from driftsieve.detectors.mann_whitney import MannWhitneyU
from driftsieve.detectors.page_hinkley import PageHinkley
from driftsieve.detectors.rddm import RDDM
from driftsieve.detectors.rrbm.detector import RRBMDD
from driftsieve.detectors.state import Snapshot
from driftsieve.detectors.threshold import Threshold
from driftsieve.detectors.wstd import WSTD

__all__ = [
    "ADWIN",
    "DDM",
    "ECDD",
    "EDDM",
    "FHDDM",
    "HDDMA",
    "HDDMW",
    "KSWIN",
    "RDDM",
    "RRBMDD",
    "WSTD",
    "Crowding",
    "MannWhitneyU",
    "PageHinkley",
    "ScalarDetector",
    "Snapshot",
    "Threshold",
    "WarningDetector",
]
