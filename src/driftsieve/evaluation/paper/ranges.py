"""The parameters that are tuned, and their ranges."""

import math

from driftsieve.evaluation.paper.tuning import Range

MOST_HIDDEN_UNITS = 256

_WINDOW, _WARM_START = Range(25, 100), Range(10, 70)
_CONFIDENCE = Range(1e-5, 1e-2, is_logarithmic=True)

# The paper's Table 2. For RDDM's two thresholds it repeats those of EDDM, which are no numbers of
# standard deviations and put the warning above the alarm. They keep their authors' values.
_PAPER = {
    "EDDM": {"alpha": Range(0.90, 0.98), "beta": Range(0.80, 0.95), "warm_start": _WARM_START},
    "ECDD": {"lambda_val": Range(0.1, 0.4), "min_instances": _WARM_START},
    "FHDDM": {
        "sliding_window_size": _WINDOW,
        "confidence_level": Range(1e-6, 1e-3, is_logarithmic=True),
    },
    "RDDM": {
        "min_instances": _WARM_START,
        "min_concept_size": Range(3000, 9000),
        "max_concept_size": Range(10_000, 40_000),
        "warning_limit": Range(800, 1400),
    },
    "WSTD": {
        "window_size": _WINDOW,
        "warning_significance": Range(0.01, 0.07),
        "drift_significance": Range(0.001, 0.007),
        "max_old_size": Range(1000, 4000),
    },
}
_OTHERS = {
    "ADWIN": {"delta": _CONFIDENCE},
    "Crowding": {"threshold": Range(6.0, 14.0)},
    "DDM": {"warm_start": _WARM_START, "drift_threshold": Range(2.5, 4.0)},
    "HDDMA": {"drift_confidence": Range(1e-5, 4e-3, is_logarithmic=True)},
    "HDDMW": {
        "drift_confidence": Range(1e-5, 4e-3, is_logarithmic=True),
        "lambda_val": Range(0.01, 0.1),
    },
    "KSWIN": {"alpha": _CONFIDENCE, "window_size": Range(100, 400)},
    "MannWhitneyU": {"alpha": _CONFIDENCE, "window_size": Range(50, 400)},
    "PageHinkley": {"delta": Range(0.001, 0.05, is_logarithmic=True), "threshold": Range(20, 200)},
}


def ranges_of(detector: str, visible_units: int, *, is_literal: bool = False) -> dict[str, Range]:
    """By the detector's name in the catalogue."""
    if detector != "RRBMDD":
        return (_PAPER | _OTHERS).get(detector, {})
    most_units = min(visible_units, MOST_HIDDEN_UNITS)
    return {
        "batch_size": _WINDOW,
        "hidden_units": Range(math.ceil(most_units / 4), most_units),
        "learning_rate": Range(0.01, 0.07),
        "gibbs_steps": Range(1, 4),
        # The paper gives a confidence, where the source of Eq. 40 takes the chance of failure.
        "delta": Range(0.90, 0.98) if is_literal else Range(0.02, 0.10),
    }
