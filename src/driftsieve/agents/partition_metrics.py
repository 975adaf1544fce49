"""The gauges that belong to whichever agent has a partition, and go when it moves."""

from collections.abc import Callable

from prometheus_client import Gauge

from driftsieve.agents.standing import Standing
from driftsieve.monitor.core import Monitor
from driftsieve.monitor.output import Reading

CAUSES = ("drift", "poisoning")

_STATES = ("warming_up", "quiet", "warning", "attack")
_GAUGES = {
    "error_ratio": ("The watched model's errors in the latest records.",),
    "reconstruction_error": ("RRBM-DD's, in the latest records.",),
    "label_noise_ratio": ("The estimated share of random labels.",),
    "held_records": ("Records that wait for their route.",),
    "partition_state": ("1 for the state that it is in.", "state"),
    "warm_up_ratio": ("The share of its warm-up that it has had.",),
    "open_attacks": ("Attacks that have not ended, or 0 while it reads history.",),
    "reading_history": ("1 while its records are those that were old when it began.",),
    "last_verdict_timestamp_seconds": ("When it last gave this verdict, or 0.", "type"),
    "lag_offsets": ("What the monitor has yet to read.",),
    "consumed_offset": ("The next offset that the monitor reads.",),
    "snapshot_timestamp_seconds": ("When its saved state was last up to date.",),
    "snapshot_bytes": ("The size of its last checkpoint.",),
    "join_waiting_rows": ("Rows that wait for a partner.", "kind"),
    "join_backlog_offsets": ("What the join has yet to read.", "kind"),
}
_OF_THE_MONITOR = {
    "last_page_timestamp_seconds": ("When an incident last paged for this, or 0.", "type"),
    "open_paged_incidents": ("Incidents that paged for an attack that has not ended.",),
}
"""The owner of partition 0 makes the incidents of them all."""


class PartitionMetrics:
    def __init__(self, family: Callable[..., Gauge], monitor: str, partition: int) -> None:
        self._family, self._monitor, self._partition = family, monitor, partition
        self._series: dict[tuple[str, ...], Gauge] = {}
        self._state = ""

    def set(self, name: str, value: float, *labels: str) -> None:
        if (series := self._series.get((name, *labels))) is None:
            gauge, place = self._find(name)
            series = self._series[name, *labels] = gauge.labels(*place, *labels)
        series.set(value)

    def close(self) -> None:
        for name, *labels in self._series:
            gauge, place = self._find(name)
            gauge.remove(*place, *labels)

    def note_readings(self, readings: list[Reading]) -> None:
        if latest := readings[-10:]:
            _, errors, reconstruction, noise = (
                sum(each) / len(each) for each in zip(*latest, strict=True)
            )
            self.set("error_ratio", errors)
            self.set("reconstruction_error", reconstruction)
            self.set("label_noise_ratio", noise)

    def note_standing(self, monitor: Monitor, standing: Standing) -> None:
        warmed, attacks = min(monitor.position / monitor.settings.warm_up, 1), monitor.open_attacks
        self.set("warm_up_ratio", warmed)
        self.set("open_attacks", 0 if standing.is_in_history else attacks)
        self.set("reading_history", standing.is_in_history)
        for cause in CAUSES:
            self.set("last_verdict_timestamp_seconds", standing.verdict_times.get(cause, 0), cause)
        state = "attack" if attacks else "warning" if monitor.has_open_warning else "quiet"
        if (state := state if warmed == 1 else "warming_up") != self._state:
            self._state = state
            for each in _STATES:
                self.set("partition_state", each == state, each)

    def _find(self, name: str) -> tuple[Gauge, tuple[str | int, ...]]:
        if name in _OF_THE_MONITOR:
            return self._family(name, *_OF_THE_MONITOR[name]), (self._monitor,)
        meaning, *labels = _GAUGES[name]
        return self._family(name, meaning, "partition", *labels), (self._monitor, self._partition)
