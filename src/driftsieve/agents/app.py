"""An agent's process: each monitor in a thread of its own, so that none holds up another."""

import gc
import logging
import threading
import time
from dataclasses import dataclass

from driftsieve.agents.metrics import AGENT_PORT, AgentMetrics, Families
from driftsieve.agents.settings import AgentSettings, Watch
from driftsieve.agents.watcher import Watcher
from driftsieve.errors import DriftsieveError
from driftsieve.metrics_server import serve_metrics
from driftsieve.topics.creation import Cluster
from driftsieve.topics.patience import Patience

RETRY_SECONDS = 60.0
"""How soon a monitor that has stopped is tried again, while others run."""

log = logging.getLogger(__name__)


def run_agent(settings: AgentSettings) -> None:
    """Run the monitors until SIGINT or SIGTERM, or until every one has stopped with a fault."""
    cluster, families, patience = Cluster(settings.kafka), Families(), Patience(endless=True)
    runs = [
        _Run(settings, watch, cluster, AgentMetrics(watch.topics.monitor, watch, families))
        for watch in settings.in_feeding_order
    ]
    for run in runs:
        run.prepare()
    _raise_if_all_failed(runs)
    serve_metrics(families.registry, settings.metrics.host, settings.metrics.port, AGENT_PORT)
    # Each fetch makes thousands of objects that die together, which the collector need not see.
    gc.set_threshold(100_000)
    patience.stop_on_signals()
    while not patience.is_stopping:
        _raise_if_all_failed(runs)
        for run in runs:
            run.keep_going()
        time.sleep(0.1)
    running = [run for run in runs if run.is_running]
    for run in running:
        run.patience.stop()
    while any(run.is_running for run in running):
        time.sleep(0.05)
    for run in running:
        if run.failure:
            raise run.failure


def _raise_if_all_failed(runs: list["_Run"]) -> None:
    failures = [run.failure for run in runs if run.failure and not run.is_running]
    if len(failures) == len(runs):
        raise failures[0]


@dataclass
class _Run:
    settings: AgentSettings
    watch: Watch
    cluster: Cluster
    metrics: AgentMetrics
    failure: Exception | None = None
    _watcher: Watcher | None = None
    _thread: threading.Thread | None = None
    _retry_at: float = 0.0

    def __post_init__(self) -> None:
        self.patience = Patience(endless=True)

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def prepare(self) -> None:
        try:
            self._watcher = Watcher(
                self.settings, self.watch, self.cluster, self.metrics, self.patience
            )
            self.failure = None
        except DriftsieveError as error:
            self._fail(error)

    def keep_going(self) -> None:
        if not self.is_running and time.monotonic() >= self._retry_at:
            if self._watcher is None:
                self.patience = Patience(endless=True)
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def _run(self) -> None:
        try:
            if self._watcher is None:
                self.prepare()
            if self._watcher is not None:
                self._watcher.run()
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        self.failure, self._watcher = error, None
        self._retry_at = time.monotonic() + RETRY_SECONDS
        self.metrics.note_up(False)
        if len(self.settings.watches) > 1:  # An only monitor's fault ends the process, with a line.
            is_a_bug = not isinstance(error, DriftsieveError)
            name = self.watch.topics.monitor
            log.error("monitor %s has stopped: %s", name, error, exc_info=is_a_bug)
