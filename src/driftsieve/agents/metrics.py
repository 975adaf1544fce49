"""The agent's Prometheus metrics. No label ever holds text from a record."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from driftsieve.agents.partition_metrics import CAUSES, PartitionMetrics
from driftsieve.monitor.alarms import RRBM_DD, signal_of
from driftsieve.monitor.events import Event
from driftsieve.monitor.output import Output
from driftsieve.monitor.panel import names_for
from driftsieve.monitor.settings import MonitorSettings

AGENT_PORT = 9471

Family = TypeVar("Family", Counter, Gauge, Histogram)

_EPSILON_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3)
_EVENTS = (
    *((kind, "") for kind in ("warning", "drift", "undecided")),
    *((kind, attack) for kind in ("poisoning", "ended") for attack in ("instance", "concept")),
)


class Families:
    """One process's metrics, which all its monitors share."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._made: dict[str, Any] = {}
        self._lock = threading.Lock()

    def get(self, kind: type[Family], name: str, meaning: str, *labels: str, **more: Any) -> Family:
        with self._lock:
            if name not in self._made:
                names, more["registry"] = ("monitor", *labels), self.registry
                self._made[name] = kind(name, meaning, names, namespace="driftsieve", **more)
        return cast(Family, self._made[name])


class AgentMetrics:
    def __init__(
        self,
        monitor: str,
        settings: MonitorSettings | None = None,
        families: Families | None = None,
    ) -> None:
        settings, families = settings or MonitorSettings(), families or Families()
        self.monitor, self.registry = monitor, families.registry
        self.counter = counter = partial(families.get, Counter)
        self.gauge = partial(families.get, Gauge)

        self._up = self.gauge("monitor_up", "1 from joining until a fault.").labels(monitor)
        self._stalled = self.gauge("stalled_partitions", "Those that need an operator.", "cause")
        self._recoveries = counter("recoveries", "Resumptions without the last checkpoint.", "by")
        self._lost = counter("lost_records", "Deleted before they had a route.").labels(monitor)
        self._records = counter("records", "Usable records taken in.").labels(monitor)
        self._routed = counter("routed_records", "Records written on, by topic.", "route")
        self._events = counter("events", "Warnings, verdicts and ends.", "type", "attack")
        self._alarms = counter("alarms", "Alarms of single detectors.", "detector", "signal")
        self._pages = counter("pages", "Incidents that someone should be paged for.", "type")
        self._unlabelled = counter("unlabelled_records", "Those with no label.").labels(monitor)
        self._sampled = counter("sampled_errors", "Rows sent to the workers.").labels(monitor)
        self._partitions: dict[int, PartitionMetrics] = {}
        self._epsilon = families.get(
            Histogram,
            "epsilon",
            "Verified distances of misclassified rows from the decision boundary.",
            buckets=_EPSILON_BUCKETS,
        ).labels(monitor)
        # A counter that first appears at 1 shows Prometheus no increase, and so fires no alert.
        for route in ("clean", "quarantine", "dead-letter"):
            self._routed.labels(monitor, route)
        for way in ("older-checkpoint", "reset"):
            self._recoveries.labels(monitor, way)
        self.note_halted(0)
        self.note_waiting(0)
        for kind in CAUSES:
            self._pages.labels(monitor, kind)
        for labels in _EVENTS:
            self._events.labels(monitor, *labels)
        for signal, detectors in (
            ("errors", names_for("errors", settings.error_detectors)),
            ("epsilon", names_for("epsilon", settings.epsilon_detectors)),
            ("records", [RRBM_DD]),
        ):
            for detector in detectors:
                self._alarms.labels(monitor, detector, signal)

    def of(self, partition: int) -> PartitionMetrics:
        if partition not in self._partitions:
            self._partitions[partition] = PartitionMetrics(self.gauge, self.monitor, partition)
        return self._partitions[partition]

    def forget_partition(self, partition: int) -> None:
        if gauges := self._partitions.pop(partition, None):
            gauges.close()

    def describe(self, checkpoint_seconds: float, is_connected: Callable[[], bool]) -> None:
        interval = self.gauge("checkpoint_interval_seconds", "How often state is to be saved.")
        interval.labels(self.monitor).set(checkpoint_seconds)
        connected = self.gauge("connected", "0 while it waits for a broker, topic or registry.")
        connected.labels(self.monitor).set_function(is_connected)

    def note_output(self, output: Output, taken: int, unlabelled: int) -> None:
        self._records.inc(taken)
        self._unlabelled.inc(unlabelled)
        for groups in (output.misclassified, output.user_errors):
            for group in groups:
                self._sampled.inc(len(group.positions))

    def note_page(self, kind: str) -> None:
        self._pages.labels(self.monitor, kind).inc()

    def note_routed(self, route: str, records: int) -> None:
        self._routed.labels(self.monitor, route).inc(records)

    def note_event(self, event: Event) -> None:
        if event.detector:
            self._alarms.labels(self.monitor, event.detector, signal_of(event)).inc()
        else:
            self._events.labels(self.monitor, event.type, event.attack or "").inc()

    def note_epsilon(self, values: list[float]) -> None:
        for value in values:
            self._epsilon.observe(value)

    def note_up(self, is_up: bool) -> None:
        self._up.set(is_up)

    def note_halted(self, partitions: int) -> None:
        self._stalled.labels(self.monitor, "state").set(partitions)

    def note_waiting(self, partitions: int) -> None:
        self._stalled.labels(self.monitor, "added").set(partitions)

    def note_recovery(self, way: str) -> None:
        self._recoveries.labels(self.monitor, way).inc()

    def note_lost(self, records: int) -> None:
        self._lost.inc(records)
