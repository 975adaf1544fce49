"""The settings of a deployment, which all of its components can share."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from driftsieve.agents.join_settings import LateLabels
from driftsieve.agents.settings_sources import read_settings
from driftsieve.errors import InputError
from driftsieve.logs import LogFormat, LogLevel
from driftsieve.monitor.settings import STREAM_BUDGET, MonitorSettings
from driftsieve.topics.connection import Connection
from driftsieve.topics.formats import SCHEMA_TYPES, Format, Registry
from driftsieve.topics.layout import USUAL_ROLES
from driftsieve.topics.names import VERIFIER_GROUP, MonitorTopics, Role, check_name

Port = Annotated[int, msgspec.Meta(ge=0, le=65535)]


class Watch(MonitorSettings, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A monitor's settings, and the topic that it watches."""

    topic: str
    label: str
    name: str | None = None
    start: Literal["earliest", "latest"] = "earliest"
    """Where a new monitor begins. One that has run before always carries on."""
    false_pages_per_day: float = 0.1
    incident_seconds: float = 60.0
    """Verdicts of different partitions that lie this near in time can be one incident."""
    format: Format = "json"
    features: tuple[str, ...] = ()
    """The paths of the features. Without any, every field outside lists is one."""
    registry: Registry | None = None
    """By default the deployment's."""
    watch_only: bool = False
    """Write no record to `clean` or `quarantine`."""
    labels: LateLabels | None = None
    """For labels that come on another topic, and are joined by `id`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.topic)
        for name, most in (("false_pages_per_day", 1000), ("incident_seconds", 86_400)):
            if not 0 < (value := getattr(self, name)) <= most:
                raise InputError(f"{name} must be above 0 and at most {most}, got {value}")
        for topic in set(self.inputs) & {self.topics[role] for role in Role}:
            raise InputError(f"a monitor cannot watch its own topic {topic!r}")
        if self.labels:
            self.labels.check_beside(self.topic, self.id, self.label)

    @property
    def topics(self) -> MonitorTopics:
        return MonitorTopics(self.name or self.topic)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The user's topics that it reads."""
        return (self.topic, self.labels.topic) if self.labels else (self.topic,)

    @property
    def named(self) -> tuple[str, ...]:
        """The fields with a part to play, such as the label."""
        return tuple(name for name in self.non_features if name not in self.ignore)

    @property
    def of_joined_rows(self) -> "Watch":
        """With late labels, the plain monitor that watches what the join writes."""
        plain = msgspec.structs.replace(self, name=self.topics.monitor, labels=None, format="json")
        msgspec.structs.force_setattr(plain, "topic", self.topics[Role.JOINED])
        if self.features and self.labels:
            ignored = tuple(f"{path}." for path in self.ignore)
            added = (name for name in self.labels.fields if not f"{name}.".startswith(ignored))
            msgspec.structs.force_setattr(plain, "features", (*self.features, *added))
        return plain

    @property
    def roles(self) -> tuple[Role, ...]:
        """Those of its own topics that it uses."""
        roles = USUAL_ROLES
        if self.watch_only:
            roles = tuple(role for role in roles if role not in (Role.CLEAN, Role.QUARANTINE))
        if self.epsilon_of == "user":
            roles += (Role.NETWORKS,)
        if self.labels:
            roles += (Role.JOINED, Role.JOIN_STEPS)
        return roles

    @property
    def monitor_settings(self) -> MonitorSettings:
        fields = MonitorSettings.__struct_fields__
        return MonitorSettings(**{name: getattr(self, name) for name in fields})


class Metrics(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    host: str = "127.0.0.1"
    port: Port | None = None
    stuck_seconds: Annotated[float, msgspec.Meta(ge=1, le=86_400)] = 300.0
    """How long one piece of work may take before liveness fails."""


class Logs(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: LogFormat = "text"
    level: LogLevel = "info"


class Verifiers(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    device: Literal["cpu", "cuda"] | None = None
    group: str = VERIFIER_GROUP
    batch_rows: Annotated[int, msgspec.Meta(ge=1, le=2**20)] | None = None
    max_lag: Annotated[float, msgspec.Meta(ge=0.1, le=86_400)] = 60.0
    epsilon_budget: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] = STREAM_BUDGET
    metrics_port: Port | None = None


class AgentSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    kafka: Connection
    registry: Registry | None = None
    monitor: Watch | None = None
    monitors: tuple[Watch, ...] = ()
    verifier: Verifiers = Verifiers()
    metrics: Metrics = Metrics()
    logs: Logs = Logs()
    wait_at_start: bool = False
    checkpoint_seconds: Annotated[float, msgspec.Meta(ge=0.1, le=3600)] = 5.0

    def __post_init__(self) -> None:
        if self.monitor is not None and self.monitors:
            raise InputError("give either one [monitor] or a list of [[monitors]], not both")
        for watch in self.watches:
            msgspec.structs.force_setattr(watch, "registry", watch.registry or self.registry)
            if watch.format in SCHEMA_TYPES and watch.registry is None:
                raise InputError(f"the format {watch.format} needs --registry, or [registry]")
        _check_names(self.watches)
        _feeding_order(self.watches)

    @property
    def watches(self) -> tuple[Watch, ...]:
        """Every monitor of the deployment."""
        return self.monitors if self.monitor is None else (self.monitor,)

    @property
    def in_feeding_order(self) -> list[Watch]:
        """Each monitor comes after those whose topics it reads."""
        return _feeding_order(self.watches)

    @staticmethod
    def read(
        path: Path | str | None = None, options: Mapping[str, Any] | None = None
    ) -> "AgentSettings":
        """From a TOML file, with `DRIFTSIEVE_` variables on top, and `options` on top of those."""
        return read_settings(AgentSettings, Path(path) if path else None, options or {})


def _check_names(watches: tuple[Watch, ...]) -> None:
    first: dict[str, int] = {}
    for number, watch in enumerate(watches):
        name = watch.topics.monitor
        # Kafka refuses two topics whose names differ only in dots and underscores.
        if (other := first.setdefault(name.replace(".", "_"), number)) != number:
            raise InputError(
                f"`monitors[{other}]` and `monitors[{number}]` would share the topics of the name "
                f"{name!r}; give one another `name`"
            )


def _feeding_order(watches: tuple[Watch, ...]) -> list[Watch]:
    by_name = {watch.topics.monitor: watch for watch in watches}
    writers = {watch.topics[role]: watch.topics.monitor for watch in watches for role in Role}
    feeders = {
        watch.topics.monitor: [writers[topic] for topic in watch.inputs if topic in writers]
        for watch in watches
    }
    try:
        return [by_name[name] for name in TopologicalSorter(feeders).static_order()]
    except CycleError as error:
        loop = " -> ".join(error.args[1])
        raise InputError(f"monitors feed each other in a loop: {loop}") from None
