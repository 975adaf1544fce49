"""The scorecard: one JSON object. `docs/drills.md` describes each field."""

from typing import Literal

import msgspec

from driftsieve.evaluation.drill.script import Step

SCORECARD_FORMAT = 1

Mode = Literal["shadow", "in-memory", "live"]
Result = Literal["passed", "failed", "inconclusive"]
Outcome = Literal["noticed", "missed", "mistaken", "masked", "untested"]


class Accuracy(msgspec.Struct, frozen=True, kw_only=True):
    """Of a plain network on the true labels, by what it learns from."""

    unattacked: float
    with_sieve: float
    without_sieve: float


class Routes(msgspec.Struct, frozen=True, kw_only=True):
    """Counts of records."""

    poison_in_clean: int
    poison_held: int
    poison_waiting: int
    honest: int
    honest_held: int


class DetectorScore(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    alarms: int
    baseline_alarms: int
    """On the same records, untouched."""
    delay: int | None
    """Until its first alarm."""


class Score(msgspec.Struct, frozen=True, kw_only=True):
    """The figures that a partition and a whole step both have."""

    outcome: Outcome
    verdict: str | None
    verdict_attack: str | None
    delay: int | None
    sources: list[str]
    poisoned: int
    routes: Routes | None
    accuracy: Accuracy | None
    detectors: list[DetectorScore]


class PartitionScore(Score, frozen=True, kw_only=True):
    partition: int
    start: int
    stop: int
    event: str | None


class StepScore(Score, frozen=True, kw_only=True):
    step: Step
    result: Result
    summary: str
    partitions: list[PartitionScore]


class Stretch(msgspec.Struct, frozen=True, kw_only=True):
    """What was read of one partition, and what a monitor says of it untouched."""

    partition: int
    first_offset: int
    last_offset: int
    records: int
    baseline_drifts: list[int]
    baseline_poisonings: list[int]


class Level(msgspec.Struct, frozen=True, kw_only=True):
    strength: float
    trials: int
    noticed: int
    mistaken: int
    delay: int | None
    poisoned: int
    poison_in_clean: int
    """With any that still waited."""


class Sweep(msgspec.Struct, frozen=True, kw_only=True):
    varies: Literal["rate", "length"]
    weakest: float | None
    """The least strength that was noticed in every trial."""
    levels: list[Level]


class Scorecard(msgspec.Struct, frozen=True, kw_only=True):
    format: int = SCORECARD_FORMAT
    id: str
    time: str
    mode: Mode
    topic: str
    monitor: str
    shadow_monitor: str | None = None
    seed: int
    result: Result = "inconclusive"
    summary: str = ""
    notes: list[str] = []
    traffic: list[Stretch] = []
    steps: list[StepScore] = []
    sweep: Sweep | None = None

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"
