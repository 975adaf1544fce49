"""A worker's Prometheus metrics."""

from collections import Counter as Tally
from collections.abc import Iterable, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge

from driftsieve.monitor.user_network import Outcome
from driftsieve.topics.names import MonitorTopics, Place

WORKER_PORT = 9472


class WorkerMetrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, "driftsieve_verifier", registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "driftsieve_verifier", registry=registry)

        self._rows = counter("rows", "Misclassified rows, by their fate.", "monitor", "outcome")
        self.busy = counter("busy_seconds", "Time spent verifying.")
        self._backlog = gauge("backlog_rows", "About how many rows wait.", "monitor", "partition")
        self._work = gauge("backlog_seconds", "How long it would take to verify them all.")
        self.share = gauge("sampled_ratio", "The share of rows verified: under 1 while behind.")
        self.share.set(1)
        self._places: set[Place] = set()

    def note_outcomes(self, monitor: str, outcomes: Iterable[Outcome]) -> None:
        tally = Tally(outcomes)
        for outcome in Outcome:
            self._rows.labels(monitor, outcome).inc(tally[outcome])

    def note_backlog(self, rows: Mapping[Place, int], seconds: float) -> None:
        if self._places != rows.keys():
            self._places = set(rows)
            self._backlog.clear()
        for (topic, partition), count in rows.items():
            monitor = MonitorTopics.owning(topic).monitor
            self._backlog.labels(monitor, partition).set(count)
            # A counter that first appears above 0 shows Prometheus no increase.
            self.note_outcomes(monitor, ())
        self._work.set(seconds)
