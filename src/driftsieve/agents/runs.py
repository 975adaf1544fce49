"""One monitor's thread in an agent, started again after a fault, and what the probes see of it."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from driftsieve.agents.metrics import AgentMetrics
from driftsieve.agents.settings import AgentSettings, Watch
from driftsieve.agents.watcher import Watcher
from driftsieve.errors import DriftsieveError
from driftsieve.logs import about
from driftsieve.topics.connection import BrokerError
from driftsieve.topics.creation import Cluster
from driftsieve.topics.patience import Patience

RETRY_SECONDS = 60.0
"""How soon a monitor that has stopped is tried again, while others run."""

_WAIT_SECONDS = 1.0

log = logging.getLogger(__name__)


@dataclass
class Run:
    settings: AgentSettings
    watch: Watch
    connect: Callable[[], Cluster]
    metrics: AgentMetrics
    failure: Exception | None = None
    _watcher: Watcher | None = None
    _thread: threading.Thread | None = None
    _retry_at: float = 0.0
    _is_preparing: bool = False
    _is_waiting: bool = False
    _has_failed: bool = False

    def __post_init__(self) -> None:
        self.name, self.patience = self.watch.topics.monitor, Patience(endless=True)
        self.metrics.describe(self.settings.checkpoint_seconds, lambda: self.is_connected)

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    @property
    def silent_seconds(self) -> float:
        """For how long it has neither worked nor waited for a server, when it should have."""
        return self.patience.silent_seconds if self.is_running or self._is_preparing else 0.0

    @property
    def is_connected(self) -> bool:
        return bool((watcher := self._watcher) and watcher.is_connected)

    @property
    def has_joined(self) -> bool:
        return bool((watcher := self._watcher) and watcher.has_joined)

    @property
    def is_starting(self) -> bool:
        """On its first way into the group, with nothing amiss so far."""
        return not (self.has_joined or self._has_failed or self._is_waiting)

    def prepare(self) -> None:
        self.patience.beat()
        self._is_preparing = True
        with about(monitor=self.name):
            try:
                self._watcher = Watcher(
                    self.settings, self.watch, self.connect(), self.metrics, self.patience
                )
                self.failure, self._is_waiting = None, False
            except DriftsieveError as error:
                may_wait = self.settings.wait_at_start and isinstance(error, BrokerError)
                (self._wait if may_wait else self._fail)(error)
            finally:
                self._is_preparing = False

    def keep_going(self) -> None:
        if not self.is_running and time.monotonic() >= self._retry_at:
            if self._watcher is None:
                self.patience = Patience(endless=True)
            self.patience.beat()
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def _run(self) -> None:
        with about(monitor=self.name):
            try:
                if self._watcher is None:
                    self.prepare()
                if self._watcher is not None:
                    self._watcher.run()
            except Exception as error:
                self._fail(error)

    def _wait(self, error: Exception) -> None:
        if not self._is_waiting:
            log.warning("monitor %s waits to start: %s", self.name, error)
        self.failure, self._is_waiting = None, True
        self._retry_at = time.monotonic() + _WAIT_SECONDS

    def _fail(self, error: Exception) -> None:
        self.failure, self._watcher = error, None
        self._has_failed, self._is_waiting = True, False
        self._retry_at = time.monotonic() + RETRY_SECONDS
        self.metrics.note_up(False)
        if len(self.settings.watches) > 1:  # An only monitor's fault ends the process, with a line.
            is_a_bug = not isinstance(error, DriftsieveError)
            log.error("monitor %s has stopped: %s", self.name, error, exc_info=is_a_bug)


def why_stuck(runs: list[Run], limit: float) -> str | None:
    for run in runs:
        if (seconds := run.silent_seconds) > limit:
            return f"monitor {run.name} has been stuck for {seconds:.0f} seconds"
    return None


def why_unready(runs: list[Run], patience: Patience) -> str | None:
    """A monitor with a fault does not count while another works, or it would block each rollout."""
    if patience.is_stopping:
        return "stopping"
    for run in runs:
        if run.is_starting:
            return f"monitor {run.name} has yet to join its group"
    if not (joined := [run for run in runs if run.has_joined]):
        return "no monitor is in its group; see the log"
    if not any(run.is_connected for run in joined):
        return "waiting for the broker or the registry"
    return None
