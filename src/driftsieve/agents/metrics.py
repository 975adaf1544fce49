"""The agent's Prometheus metrics. No label ever holds text from a record."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from driftsieve.monitor.alarms import RRBM_DD, signal_of
from driftsieve.monitor.events import Event
from driftsieve.monitor.output import Output
from driftsieve.monitor.panel import names_for
from driftsieve.monitor.settings import MonitorSettings

AGENT_PORT = 9471

_EPSILON_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3)
_EVENTS = (
    *((kind, "") for kind in ("warning", "drift", "undecided")),
    *((kind, attack) for kind in ("poisoning", "ended") for attack in ("instance", "concept")),
)


class AgentMetrics:
    def __init__(self, monitor: str, settings: MonitorSettings | None = None) -> None:
        settings = settings or MonitorSettings()
        self.registry = CollectorRegistry()
        self._monitor = monitor

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            names = ("monitor", *labels)
            return Counter(name, meaning, names, namespace="driftsieve", registry=self.registry)

        def gauge(name: str, meaning: str) -> Gauge:
            names = ("monitor", "partition")
            return Gauge(name, meaning, names, namespace="driftsieve", registry=self.registry)

        self._records = counter("records", "Usable records taken in.").labels(monitor)
        self._routed = counter("routed_records", "Records written on, by topic.", "route")
        self._events = counter("events", "Warnings, verdicts and ends.", "type", "attack")
        self._alarms = counter("alarms", "Alarms of single detectors.", "detector", "signal")
        self._pages = counter("pages", "Incidents that someone should be paged for.", "type")
        self._error_rate = gauge("error_ratio", "The watched model's errors in the latest records.")
        self._reconstruction = gauge("reconstruction_error", "RRBM-DD's, in the latest records.")
        self._noise = gauge("label_noise_ratio", "The estimated share of random labels.")
        self._held = gauge("held_records", "Records that wait for their route.")
        self._epsilon = Histogram(
            "driftsieve_epsilon",
            "Verified distances of misclassified rows from the decision boundary.",
            ("monitor",),
            buckets=_EPSILON_BUCKETS,
            registry=self.registry,
        ).labels(monitor)
        # A counter that first appears at 1 shows Prometheus no increase, and so fires no alert.
        for route in ("clean", "quarantine", "dead-letter"):
            self._routed.labels(monitor, route)
        for kind in ("drift", "poisoning"):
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

    def note_output(self, partition: int, output: Output, taken: int, held: int) -> None:
        self._records.inc(taken)
        self._held.labels(self._monitor, partition).set(held)
        if readings := output.readings[-10:]:
            _, errors, reconstruction, noise = (
                sum(each) / len(each) for each in zip(*readings, strict=True)
            )
            self._error_rate.labels(self._monitor, partition).set(errors)
            self._reconstruction.labels(self._monitor, partition).set(reconstruction)
            self._noise.labels(self._monitor, partition).set(noise)

    def note_page(self, kind: str) -> None:
        self._pages.labels(self._monitor, kind).inc()

    def note_routed(self, route: str, records: int) -> None:
        self._routed.labels(self._monitor, route).inc(records)

    def note_event(self, event: Event) -> None:
        if event.detector:
            self._alarms.labels(self._monitor, event.detector, signal_of(event)).inc()
        else:
            self._events.labels(self._monitor, event.type, event.attack or "").inc()

    def note_epsilon(self, values: list[float]) -> None:
        for value in values:
            self._epsilon.observe(value)

    def forget_partitions(self) -> None:
        """Drop the gauges, which belong to whichever agent has a partition next."""
        for gauge in (self._error_rate, self._reconstruction, self._noise, self._held):
            gauge.clear()
