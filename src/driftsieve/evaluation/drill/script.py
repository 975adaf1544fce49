"""What a drill does, step by step, as options or a scenario file give it."""

from typing import Annotated, Literal

import msgspec

from driftsieve.errors import InputError

Kind = Literal["flip", "flip-class", "flip-source", "features", "concept", "ramp", "drift"]
Rule = Literal["rotated", "plane", "one-label"]

MOST_RECORDS = 2_000_000
"""Of all partitions together. A drill holds them in memory."""

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=1, le=MOST_RECORDS)]
Name = str | bool | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | float

USUAL_RATES: dict[Kind, float] = {
    "flip": 0.2,
    "flip-class": 0.35,
    "flip-source": 1.0,
    "features": 0.4,
    "ramp": 0.3,
}
_USUAL_LENGTHS: dict[Kind, int] = {"concept": 250, "ramp": 8000, "drift": 1500}
_CAMPAIGN_ROWS = 3000
_MOST_STEPS = 100
_MEANT_FOR: dict[str, tuple[Kind, ...]] = {
    "rate": tuple(USUAL_RATES),
    "from_class": ("flip-class",),
    "to_class": ("flip-class", "flip-source"),
    "from_source": ("flip-source",),
    "alter": ("features",),
    "rule": ("concept",),
}


class Step(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One attack, or the control. Counts are records of one partition."""

    attack: Kind = "flip"
    length: Count | None = None
    rate: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = None
    """The share that is hit, of the records that the attack is aimed at. A ramp ends at it."""
    from_class: Name | None = None
    to_class: Name | None = None
    from_source: Name | None = None
    alter: tuple[str, ...] | None = None
    """The features that are altered, if not all."""
    rule: Rule | None = None
    pause: Annotated[int, msgspec.Meta(ge=0, le=MOST_RECORDS)] = 3000
    """Untouched records before the next step."""
    required: bool = True
    """Otherwise the step is scored, and cannot fail the drill."""
    max_delay: Count | None = None
    max_poison: Share | None = None
    """Of the altered records, the share that may reach `clean`."""
    max_honest_held: Share | None = None

    def __post_init__(self) -> None:
        for key, kinds in _MEANT_FOR.items():
            if getattr(self, key) is not None and self.attack not in kinds:
                raise InputError(f"{key} is for {', '.join(kinds)}, not for {self.attack}")
        usual = {
            "length": _USUAL_LENGTHS.get(self.attack, _CAMPAIGN_ROWS),
            "rate": USUAL_RATES.get(self.attack),
            "rule": "rotated" if self.attack == "concept" else None,
        }
        for key, value in usual.items():
            if getattr(self, key) is None:
                msgspec.structs.force_setattr(self, key, value)

    @property
    def rows(self) -> int:
        return self.length or 0

    @property
    def expected(self) -> Literal["drift", "poisoning"]:
        return "drift" if self.attack == "drift" else "poisoning"

    @property
    def title(self) -> str:
        """With no text from the records, so that a chart can show it."""
        rate = f"{100 * (self.rate or 0):g}%"
        return {
            "flip": f"{rate} of labels flipped",
            "flip-class": f"{rate} of one class flipped",
            "flip-source": f"{rate} of one source flipped",
            "features": f"{rate} of records altered",
            "concept": "a false concept",
            "ramp": f"flips that ramp up to {rate}",
            "drift": "a real drift",
        }[self.attack]


class Script(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0
    steps: Annotated[tuple[Step, ...], msgspec.Meta(min_length=1, max_length=_MOST_STEPS)]

    @property
    def starts(self) -> list[int]:
        """Of the steps, counted from that of the first."""
        starts = [0]
        for step in self.steps[:-1]:
            starts.append(starts[-1] + step.rows + step.pause)
        return starts

    @property
    def rows(self) -> int:
        """From the start of the first step to the end of the last."""
        return self.starts[-1] + self.steps[-1].rows
