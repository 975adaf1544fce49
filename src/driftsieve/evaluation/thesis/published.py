"""The figures that Laanen's thesis reports, from its Tables 3 to 10 and Appendices C and E."""

from typing import NamedTuple

from driftsieve.evaluation.thesis.networks import Recipe

SEEDS = range(100, 105)


class Figures(NamedTuple):
    """Means and standard deviations over the seeds, rounded up, and the number of misses."""

    delay: int
    delay_spread: int
    false_alarms: int
    false_alarms_spread: int
    missed: int


_SEA_FEATURES = {
    "KSWIN, features": (445, 295, 3, 3, 1),
    "Mann-Whitney, features": (511, 82, 22, 16, 2),
}
_PAIRS = (
    "DDM, error",
    "DDM, epsilon*",
    "EDDM, error",
    "ADWIN, error",
    "Mann-Whitney, error",
    "Mann-Whitney, epsilon*",
    "Threshold, epsilon*",
)

# fmt: off
_ROWS = {
    "SEA 8 to 9": [
        (37, 27, 3, 4, 0), (57, 89, 2, 2, 0), (239, 52, 1, 1, 0), (394, 80, 0, 0, 0),
        (167, 131, 0, 0, 0), (165, 132, 0, 0, 0), (15, 14, 0, 0, 0),
    ],
    "SEA 8 to 7": [
        (69, 62, 3, 4, 0), (92, 168, 2, 2, 0), (303, 88, 1, 1, 0), (539, 127, 0, 0, 1),
        (456, 243, 0, 0, 1), (251, 129, 0, 0, 1), (29, 35, 0, 0, 0),
    ],
    "SEA 8 to 9.5": [
        (28, 24, 3, 4, 0), (22, 34, 2, 2, 0), (167, 30, 1, 1, 0), (272, 72, 0, 0, 0),
        (89, 12, 0, 0, 0), (81, 11, 0, 0, 0), (5, 4, 0, 0, 0),
    ],
    "SEA 9 to 7": [
        (11, 7, 7, 3, 1), (5, 3, 5, 3, 1), (117, 46, 0, 0, 0), (221, 90, 0, 0, 0),
        (55, 15, 0, 0, 0), (47, 11, 0, 0, 0), (4, 3, 0, 0, 0),
    ],
    "SEA 9 to 9.5": [
        (67, 57, 7, 3, 0), (29, 30, 5, 3, 0), (379, 89, 0, 0, 0), (707, 180, 0, 0, 1),
        (355, 159, 0, 0, 1), (353, 153, 0, 0, 1), (65, 56, 0, 0, 0),
    ],
    "SEA 7 to 9.5": [
        (18, 24, 5, 2, 0), (10, 15, 3, 2, 0), (121, 22, 1, 1, 0), (183, 48, 0, 0, 0),
        (32, 10, 0, 0, 0), (32, 10, 0, 0, 0), (2, 3, 0, 0, 0),
    ],
    "Hyperplane": [
        (382, 238, 6, 5, 0), (357, 130, 4, 4, 0), (309, 173, 1, 1, 0), (720, 159, 0, 0, 0),
        (387, 112, 0, 0, 0), (374, 94, 0, 0, 0), (209, 43, 0, 0, 0),
    ],
}
_OTHERS = dict.fromkeys(_ROWS, _SEA_FEATURES) | {
    "SEA 7 to 9.5": _SEA_FEATURES | {"ADWIN, epsilon*": (876, 0, 0, 0, 4)},
    "Hyperplane": {
        "KSWIN, features": (222, 127, 11, 2, 1), "Mann-Whitney, features": (367, 159, 110, 84, 1),
    },
}

_RECIPES = {
    "SEA 8": [
        (16, 100, "Adam", 0.005), (16, 100, "Adam", 0.005), (64, 100, "RMSprop", 0.005),
        (32, 100, "RMSprop", 0.01), (128, 100, "Adam", 0.01),
    ],
    "SEA 9": [
        (128, 100, "Adam", 0.01), (32, 100, "Adam", 0.005), (64, 50, "Adam", 0.01),
        (16, 100, "Adam", 0.005), (64, 100, "Adam", 0.005),
    ],
    "SEA 7": [
        (32, 100, "RMSprop", 0.005), (64, 100, "RMSprop", 0.01), (64, 100, "Adam", 0.01),
        (128, 100, "RMSprop", 0.01), (32, 100, "Adam", 0.005),
    ],
    "Hyperplane": [
        (16, 100, "SGD", 0.01), (16, 100, "SGD", 0.01), (16, 100, "Adam", 0.001),
        (16, 100, "SGD", 0.01), (16, 100, "SGD", 0.001),
    ],
}
# fmt: on

FIGURES = {
    stream: {
        pair: Figures(*cells)
        for pair, cells in (dict(zip(_PAIRS, rows, strict=True)) | _OTHERS[stream]).items()
    }
    for stream, rows in _ROWS.items()
}
"""By stream and pair. A pair that is absent caught no drift, and has a dash in the thesis."""

RECIPES = {
    (context, seed): Recipe(*recipe)
    for context, recipes in _RECIPES.items()
    for seed, recipe in zip(SEEDS, recipes, strict=True)
}
TRAINING_ERRORS = {
    "SEA 8": (6, 5, 9, 30, 7),
    "SEA 9": (9, 5, 11, 10, 6),
    "SEA 7": (6, 19, 8, 6, 9),
    "Hyperplane": (10, 13, 12, 5, 32),
}
PREDICTION_MILLISECONDS = {"SEA": (0.05, 15.67, 0.10), "Hyperplane": (0.05, 15.78, 0.14)}
EPSILON_SECONDS = {"SEA": (48.20, 93.79, 60.50), "Hyperplane": (52.54, 2021.86, 166.85)}
"""The least, the most and the mean."""
