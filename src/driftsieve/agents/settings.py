"""An agent's settings, from options or from a TOML file."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from driftsieve.errors import InputError
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.topics.connection import Connection
from driftsieve.topics.names import MonitorTopics, Role, check_name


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

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.topic)
        for name, most in (("false_pages_per_day", 1000), ("incident_seconds", 86_400)):
            if not 0 < (value := getattr(self, name)) <= most:
                raise InputError(f"{name} must be above 0 and at most {most}, got {value}")
        if self.topic in (self.topics[role] for role in Role):
            raise InputError(f"a monitor cannot watch its own topic {self.topic!r}")

    @property
    def topics(self) -> MonitorTopics:
        return MonitorTopics(self.name or self.topic)

    @property
    def monitor_settings(self) -> MonitorSettings:
        fields = MonitorSettings.__struct_fields__
        return MonitorSettings(**{name: getattr(self, name) for name in fields})


class Metrics(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] | None = None


class AgentSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    kafka: Connection
    monitor: Watch
    metrics: Metrics = Metrics()
    checkpoint_seconds: Annotated[float, msgspec.Meta(ge=0.1, le=3600)] = 5.0

    @staticmethod
    def read(path: Path) -> "AgentSettings":
        try:
            return msgspec.toml.decode(path.read_bytes(), type=AgentSettings)
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error
