"""Everything besides the records that decides a monitor's output."""

import msgspec

from driftsieve.errors import InputError


class MonitorSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Which fields play which part, and the bounds of the threat model.

    Every field of a record that is not named here is a feature.
    """

    label: str = "label"
    prediction: str | None = None
    """The prediction of the user's model. Without it, the built-in network is watched."""
    source: str | None = None
    """Who sent or labelled the record. Poisoning verdicts name the suspected values."""
    id: str | None = None
    time: str | None = None
    ignore: tuple[str, ...] = ()
    warm_up: int = 2000
    """Records that are trusted, to learn the stream from, before any is judged."""
    longest_burst: int = 400
    """The longest run of records that an attacker can control whole."""
    epsilon_sample: int = 100
    """The most misclassified rows per thousand records that go to the verifier. 0 sends none."""

    def __post_init__(self) -> None:
        limits = {"warm_up": (500, 20_000), "longest_burst": (50, 5000)}
        for name, (least, most) in (limits | {"epsilon_sample": (0, 1000)}).items():
            value = getattr(self, name)
            if not least <= value <= most:
                raise InputError(f"{name} must be between {least} and {most}, got {value}")
        if self.warm_up % 100:
            raise InputError(f"warm_up must be a multiple of 100, got {self.warm_up}")
        named = self.non_features
        for field in named:
            if named.count(field) > 1:
                raise InputError(f"the field {field!r} is given more than one part to play")

    @property
    def non_features(self) -> list[str]:
        """The fields that the models never see as inputs."""
        parts = (self.label, self.prediction, self.source, self.id, self.time)
        return [field for field in parts if field is not None] + sorted(set(self.ignore))

    def changes_in(self, other: "MonitorSettings") -> list[str]:
        """The differences that would give other verdicts."""
        before, after = (
            msgspec.structs.asdict(settings) | {"ignore": sorted(set(settings.ignore))}
            for settings in (self, other)
        )
        return [
            f"{name} was {value!r} and is now {after[name]!r}"
            for name, value in before.items()
            if name != "epsilon_sample" and value != after[name]
        ]
