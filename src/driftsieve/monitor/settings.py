"""Everything besides the records that decides a monitor's output."""

import math
from typing import Any, Literal, get_args

import msgspec

from driftsieve.errors import InputError
from driftsieve.monitor.choices import spell_choices

Evidence = Literal["challenger", "distance", "witness", "rrbm-dd", "groups"]
EVIDENCE: tuple[Evidence, ...] = get_args(Evidence)

STREAM_BUDGET = 200
"""The verifier's budget for a row of a stream, where one hard row must not hold up the rest."""

_LIMITS = {
    "warm_up": (500, 20_000),
    "longest_burst": (50, 5000),
    "false_verdicts_per_million": (1e-6, 1000),
    "epsilon_sample": (0, 1000),
}
_LOOKS_PER_MILLION = 10_000
_NO_PART_IN_VERDICTS = ("epsilon_sample", "epsilon_of", "error_detectors", "epsilon_detectors")


class MonitorSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Which fields play which part, and the bounds of the threat model.

    Every field of a record that is not named here is a feature.
    """

    label: str = "label"
    prediction: str | None = None
    """The prediction of the user's model. Without it, the `learner` is watched."""
    source: str | None = None
    """Who sent or labelled the record. Poisoning verdicts name the suspected values."""
    model_version: str | None = None
    """The version of the user's model. A new value restarts the baseline of its errors."""
    id: str | None = None
    time: str | None = None
    ignore: tuple[str, ...] = ()
    keep_features: tuple[str, ...] = ()
    """Fields that stay features, though the warm-up shows them to look like ids or times."""
    warm_up: int = 2000
    """Records that are trusted, to learn the stream from, before any is judged."""
    longest_burst: int = 400
    """The longest run of records that an attacker can control whole."""
    false_verdicts_per_million: float = 1.0
    """The tolerated false `drift` verdicts per million records, and as many false `poisoning`."""
    without: tuple[Evidence, ...] = ()
    """Evidence that verdicts must do without, to measure what each part earns."""
    epsilon_sample: int = 100
    """The most misclassified rows per thousand records that go to the verifier. 0 sends none."""
    epsilon_of: Literal["built-in", "user"] = "built-in"
    """Whose errors get an epsilon*: the built-in network's, or those in the prediction field."""
    learner: Literal["network", "tree"] = "network"
    """The built-in model that is watched where there is no prediction field."""
    error_detectors: tuple[Any, ...] | None = None
    """Those on the watched model's errors, such as `"ADWIN(delta=0.001)"`. None for the usual."""
    epsilon_detectors: tuple[Any, ...] | None = None
    """Likewise on epsilon*."""

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            value = getattr(self, name)
            if not least <= value <= most:
                raise InputError(f"{name} must be between {least} and {most}, got {value}")
        if self.warm_up % 100:
            raise InputError(f"warm_up must be a multiple of 100, got {self.warm_up}")
        if self.model_version is not None and self.prediction is None:
            raise InputError("a model version field needs a prediction field")
        if self.epsilon_of == "user" and self.prediction is None:
            raise InputError("epsilon* of your network needs a prediction field")
        if self.learner == "tree" and self.prediction is not None:
            raise InputError("either the tree or a prediction field can be watched, not both")
        self._check_detectors("error_detectors", "errors")
        self._check_detectors("epsilon_detectors", "epsilon")
        named = self.non_features
        for field in named:
            if named.count(field) > 1 or field in self.keep_features:
                raise InputError(f"the field {field!r} is given more than one part to play")

    def _check_detectors(self, name: str, signal: Literal["errors", "epsilon"]) -> None:
        if (choices := getattr(self, name)) is not None:
            # The detectors bring in numba, which the command line starts without.
            from driftsieve.monitor.panel import seats_for

            msgspec.structs.force_setattr(self, name, spell_choices(choices))
            seats_for(signal, getattr(self, name))

    @property
    def proof(self) -> float:
        """The log-likelihood ratio that a verdict needs.

        Evidence is looked at after each hundred records, and by chance alone a cumulative sum
        reaches this level at most once in as many looks as its exponential.
        """
        return math.log(_LOOKS_PER_MILLION / self.false_verdicts_per_million)

    @property
    def non_features(self) -> list[str]:
        """The fields that the models never see as inputs."""
        parts = (self.label, self.prediction, self.model_version, self.source, self.id, self.time)
        return [field for field in parts if field is not None] + sorted(set(self.ignore))

    def changes_in(self, other: "MonitorSettings") -> list[str]:
        """The differences that would give other verdicts."""
        before, after = (
            msgspec.structs.asdict(settings)
            | {name: sorted(set(getattr(settings, name))) for name in ("ignore", "keep_features")}
            for settings in (self, other)
        )
        return [
            f"{name} was {value!r} and is now {after[name]!r}"
            for name, value in before.items()
            if name not in _NO_PART_IN_VERDICTS and value != after[name]
        ]
