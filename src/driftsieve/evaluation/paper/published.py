"""The figures of the paper's Tables 3 to 8, which call 1 - RLR by the name RLR."""

import csv
from functools import cache
from importlib.resources import files

BASELINES = ("EDDM", "ECDD", "FHDDM", "RDDM", "WSTD")
RRBM_DD = "RRBM-DD"
PLAIN, GRADIENT_ONLY, ENERGY_ONLY = ABLATIONS = ("RBM-DD", "RBM-DD RG", "RBM-DD RE")
COMPARED = (*BASELINES, RRBM_DD)
ABLATED = (*ABLATIONS, RRBM_DD)
MEAN_RANK = "rank"

TABLES = {
    ("poisoning", "instance"): 3,
    ("poisoning", "concept"): 4,
    ("sparse", "instance"): 5,
    ("sparse", "concept"): 6,
    ("ablation", "instance"): 7,
    ("ablation", "concept"): 8,
}


@cache
def published(table: int) -> dict[str, dict[str, float]]:
    """By stream, or `MEAN_RANK`, and then by method."""
    lines = (files(__package__) / "published.csv").read_text().splitlines()
    methods = ABLATED if table >= TABLES["ablation", "instance"] else COMPARED
    return {
        row["stream"]: dict(zip(methods, map(float, row["values"].split()), strict=True))
        for row in csv.DictReader(lines)
        if int(row["table"]) == table
    }
