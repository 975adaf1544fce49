"""The twelve benchmarks of Korycki and Krawczyk's Table 1, by their names there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path

import numpy as np
from numpy.random import Generator

from driftsieve.errors import InputError
from driftsieve.streams.concepts import LED, SEA, Concept, Hyperplane, RandomRBF, RandomTree
from driftsieve.streams.generators import DriftKind, GeneratedStream
from driftsieve.streams.intel_lab import read_intel_lab
from driftsieve.streams.n_baiot import read_n_baiot
from driftsieve.streams.recorded import Reader, RecordedStream, Source, read_table

FEWEST_ROWS = 100

# The paper gives neither the number of drifts nor their widths.
_DRIFTS = 3
_WIDTHS = {"sudden": 0.0, "gradual": 0.2, "incremental": 0.8}
"""As shares of the rows from one drift to the next."""
_UCI = "https://archive.ics.uci.edu"


@dataclass(frozen=True)
class Benchmark:
    """A row of the paper's table."""

    name: str
    rows: int
    features: int
    classes: int

    def _whole(self, what: str, value: object, least: int) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise InputError(
                f"{self.name} needs {what} from {least}, as a whole number, got {value!r}"
            )
        return int(value)


@dataclass(frozen=True)
class Synthetic(Benchmark):
    drift: DriftKind
    first_concept: Callable[[Generator], Concept]
    noise: float = 0.0
    nominal: Sequence[int] = ()
    """The features that are categories."""

    def open(self, rows: int | None = None, seed: int = 0) -> GeneratedStream:
        """Four concepts in `rows` rows, the paper's number by default."""
        rows = self._whole("rows", self.rows if rows is None else rows, FEWEST_ROWS)
        seed = self._whole("a seed", seed, 0)
        spacing = rows // (_DRIFTS + 1)
        return GeneratedStream(
            self.first_concept(np.random.default_rng([seed, 5])),
            rows,
            drifts=[spacing * (number + 1) for number in range(_DRIFTS)],
            kind=self.drift,
            width=max(round(_WIDTHS[self.drift] * spacing), 1),
            noise=self.noise,
            seed=seed,
        )


@dataclass(frozen=True)
class Real(Benchmark):
    drift: str
    source: Source
    read: Reader

    def open(
        self, rows: int | None = None, data: Path | None = None, *, download: bool = False
    ) -> RecordedStream:
        """The first `rows` rows, the paper's number by default, or all of a shorter file.

        `data` is the file, or a folder that holds it; by default, the user's cache folder.
        """
        rows = self._whole("rows", self.rows if rows is None else rows, 1)
        path = self.source.locate(self.name, data, download=download)
        return RecordedStream(partial(self.read, path, self.features), rows)


def _four_class_sea(rng: Generator) -> SEA:
    return SEA(SEA.THRESHOLDS[0], classes=4)


def _rbf(features: int, classes: int) -> Callable[[Generator], Concept]:
    return partial(RandomRBF.random, features=features, classes=classes)


_six_class_tree = partial(RandomTree.random, classes=6)
_label_first = partial(read_table, label=0)
_label_last = partial(read_table, label=-1)

SYNTHETIC = {
    each.name: each
    for each in (
        Synthetic("HYP_I", 1_000_000, 10, 2, "incremental", Hyperplane.random, noise=0.05),
        Synthetic("LED_S", 1_000_000, 24, 10, "sudden", LED.random, nominal=range(24)),
        Synthetic("RBF_G", 1_000_000, 40, 20, "gradual", _rbf(40, 20)),
        Synthetic("RBF_S", 1_000_000, 20, 10, "sudden", _rbf(20, 10)),
        Synthetic("SEA_G", 3_000_000, 3, 4, "gradual", _four_class_sea, noise=0.1),
        Synthetic("TRE_S", 2_000_000, 10, 6, "sudden", _six_class_tree, nominal=range(5, 10)),
    )
}

_ECBDL14 = Source("ecbdl14.arff.gz", "http://cruncher.ncl.ac.uk/bdcomp/", direct=False)
_HIGGS = Source("HIGGS.csv.gz", f"{_UCI}/ml/machine-learning-databases/00280/HIGGS.csv.gz")
_INTEL_LAB = Source("data.txt.gz", "https://db.csail.mit.edu/labdata/data.txt.gz")
_N_BAIOT_FILE = "detection+of+iot+botnet+attacks+n+baiot.zip"
_N_BAIOT = Source(_N_BAIOT_FILE, f"{_UCI}/static/public/442/{_N_BAIOT_FILE}")
_KDD99 = Source("kddcup.data.gz", "https://kdd.ics.uci.edu/databases/kddcup99/kddcup.data.gz")
_SUSY = Source("SUSY.csv.gz", f"{_UCI}/ml/machine-learning-databases/00279/SUSY.csv.gz")

REAL = {
    each.name: each
    for each in (
        Real("ecbdl14", 9_600_000, 631, 2, "mixed", _ECBDL14, _label_last),
        Real("higgs", 4_954_752, 28, 2, "unknown", _HIGGS, _label_first),
        Real("IntelLab", 2_313_153, 6, 58, "mixed", _INTEL_LAB, read_intel_lab),
        Real("iot", 7_062_606, 115, 11, "mixed", _N_BAIOT, read_n_baiot),
        Real("kddcup", 3_107_709, 41, 24, "mixed", _KDD99, _label_last),
        Real("susy", 2_305_347, 18, 2, "unknown", _SUSY, _label_first),
    )
}

BENCHMARKS: dict[str, Synthetic | Real] = {**SYNTHETIC, **REAL}


def find_benchmark(name: str) -> Synthetic | Real | None:
    """The benchmark of this name, in capitals or not."""
    return next((each for key, each in BENCHMARKS.items() if key.lower() == name.lower()), None)


def open_benchmark(
    name: str,
    rows: int | None = None,
    *,
    seed: int = 0,
    data: Path | None = None,
    download: bool = False,
) -> GeneratedStream | RecordedStream:
    """Batches whose last column is `label`, with `rows`, `drifts` and `adversarial_rows`.

    `seed` is for the synthetic benchmarks, and `data` and `download` for the real ones.

    >>> open_benchmark("RBF_S", rows=20_000).drifts
    [5000, 10000, 15000]
    """
    benchmark = find_benchmark(str(name))
    if benchmark is None:
        raise InputError(f"no benchmark {name!r}; choose from {', '.join(BENCHMARKS)}")
    if isinstance(benchmark, Synthetic):
        return benchmark.open(rows, seed)
    return benchmark.open(rows, data, download=download)
