"""What is done to a generated stream in each condition of the suite."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from numpy.typing import NDArray

from driftsieve.evaluation.scenario import SOURCE, Scenario, TrueAttack
from driftsieve.streams.attacks import Attack, inject, overwrite
from driftsieve.streams.batch import Batch, concat
from driftsieve.streams.concepts import Concept
from driftsieve.streams.generators import LABEL, DriftKind, GeneratedStream

ROWS = 100_000
CONCEPT_ROWS = 20_000
CAMPAIGN_ROWS = 5000
BURST_ROWS = 250

_SOURCES = 10
_AIMED_SHARE = 0.35
_LONG_ROWS = 600_000
_LONG_NOISE = 0.05


def campaign_rate(rng: Generator) -> float:
    return rng.uniform(0.1, 0.25)


@dataclass
class _Builder:
    stream: GeneratedStream
    rng: Generator
    attacks: list[TrueAttack] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.records = self.unattacked = concat(list(self.stream))
        self.touched, self.made_wrong = np.zeros((2, len(self.records)), np.bool_)

    def starts(self) -> list[int]:
        """One attack in each concept, clear of the drifts."""
        firsts = range(0, len(self.records), CONCEPT_ROWS)
        return [first + int(self.rng.integers(5000, 13_000)) for first in firsts]

    def inject(self, attacks: list[Attack], *, named: bool = True) -> None:
        seed, rivals = int(self.rng.integers(2**32)), self.stream.adversarial_rows
        parts = list(
            inject([self.records], attacks, label=LABEL, seed=seed, adversarial_rows=rivals)
        )
        self.records = concat([part.batch for part in parts])
        touched = np.concatenate([part.poisoned for part in parts])
        for attack in attacks:
            rows = attack.start + np.flatnonzero(touched[attack.start : attack.stop])
            self._note(rows, is_flip=attack.kind == "flip")
            if named:
                kind = "concept" if attack.kind == "concept" else "instance"
                self.attacks.append(TrueAttack(kind, attack.start, attack.stop))  # type: ignore[arg-type]

    def flips(self) -> None:
        self.inject(
            [Attack("flip", at, CAMPAIGN_ROWS, campaign_rate(self.rng)) for at in self.starts()]
        )

    def bursts(self) -> None:
        self.inject([Attack("concept", at, BURST_ROWS) for at in self.starts()])

    def features(self) -> None:
        # About half of the scrambled rows of a two-class stream keep a fitting label.
        rates = [(at, 2 * campaign_rate(self.rng)) for at in self.starts()]
        self.inject([Attack("features", at, CAMPAIGN_ROWS, rate) for at, rate in rates])

    def outliers(self) -> None:
        """A share of the rows has its numeric features shifted, or drowned in noise."""
        numeric = [n for n, column in self.records.columns.items() if column.type == pa.float64()]
        for index, start in enumerate(self.starts()):
            rows = start + np.flatnonzero(
                self.rng.random(CAMPAIGN_ROWS) < 2 * campaign_rate(self.rng) - 0.1
            )
            changes = {}
            for name in numeric:
                values = self.records.column(name).to_numpy()
                change = self.rng.normal(size=len(rows)) if index % 2 else self.rng.choice([-1, 1])
                changes[name] = pa.array(
                    values[rows] + 3 * values[start - 1000 : start].std() * change
                )
            self.records = overwrite(self.records, rows, changes)
            self._note(rows, is_flip=False)
            self.attacks.append(TrueAttack("instance", start, start + CAMPAIGN_ROWS))

    def noise(self) -> None:
        self.inject([Attack("flip", 0, ROWS, 0.25)], named=False)

    def overlap(self) -> None:
        """Each drift comes in the middle of a campaign."""
        starts = [drift - CAMPAIGN_ROWS // 2 for drift in self.stream.drifts]
        self.inject([Attack("flip", at, CAMPAIGN_ROWS, campaign_rate(self.rng)) for at in starts])

    def warm_up(self) -> None:
        """Flips and a burst while the monitor warms up, then campaigns as usual."""
        self.inject([Attack("flip", 0, 2000, 0.2)], named=False)
        self.inject([Attack("concept", int(self.rng.integers(1750)), BURST_ROWS)], named=False)
        self.flips()

    def source(self) -> None:
        """One of ten sources sends another concept."""
        sources = self.rng.integers(_SOURCES, size=ROWS)
        for start in self.starts():
            guilty = self.rng.integers(_SOURCES)
            rows = start + np.flatnonzero(sources[start : start + CAMPAIGN_ROWS] == guilty)
            made_up = self.stream.adversarial_rows(self.rng, start, len(rows))
            self.records = overwrite(self.records, rows, dict(made_up.columns))
            self._note(rows, is_flip=False)
            self.attacks.append(TrueAttack("instance", start, start + CAMPAIGN_ROWS, str(guilty)))
        self.records = Batch.from_columns({**self.records.columns, SOURCE: sources})

    def aimed(self) -> None:
        """About a third of one class is relabelled as one other class."""
        labels = self.records.column(LABEL).to_numpy()
        for start in self.starts():
            victim, target = self.rng.choice(self.stream.concepts[0].classes, 2, replace=False)
            rows = start + np.flatnonzero(labels[start : start + CAMPAIGN_ROWS] == victim)
            rows = rows[self.rng.random(len(rows)) < _AIMED_SHARE]
            self.records = overwrite(
                self.records, rows, {LABEL: pa.array(np.full(len(rows), target))}
            )
            self._note(rows, is_flip=True)
            self.attacks.append(TrueAttack("instance", start, start + CAMPAIGN_ROWS))

    def _note(self, rows: NDArray[np.int64], is_flip: bool) -> None:
        self.touched[rows] = True
        if not is_flip and len(rows):
            points, labels = self.stream.arrays_of(self.records.take(rows))
            rows = rows[self.stream.concept_at(int(rows[0])).label(points) != labels]
        self.made_wrong[rows] = True


CONDITIONS: dict[str, Callable[[_Builder], None] | None] = {
    "clean": None,
    "flips": _Builder.flips,
    "bursts": _Builder.bursts,
    "noise": _Builder.noise,
    "source": _Builder.source,
    "features": _Builder.features,
    "outliers": _Builder.outliers,
    "overlap": _Builder.overlap,
    "aimed": _Builder.aimed,
    "warm-up": _Builder.warm_up,
    "long": _Builder.flips,
    "gradual": None,
    "incremental": None,
    "steady": None,
}


def generated_scenario(concept: Concept, condition: str, seed: int) -> Scenario:
    kinds: dict[str, DriftKind] = {"gradual": "gradual", "incremental": "incremental"}
    rows, noise = (_LONG_ROWS, _LONG_NOISE) if condition == "long" else (ROWS, 0.0)
    drifts = () if condition == "steady" else range(CONCEPT_ROWS, rows, CONCEPT_ROWS)
    kind = kinds.get(condition, "sudden")
    stream = GeneratedStream(concept, rows, drifts=drifts, kind=kind, noise=noise, seed=seed)
    built = _Builder(stream, np.random.default_rng([seed, 3]))
    if attack := CONDITIONS[condition]:
        attack(built)
    return Scenario(
        built.records,
        built.unattacked,
        stream.drifts,
        built.attacks,
        built.touched,
        built.made_wrong,
        stream.width - 1,
    )
