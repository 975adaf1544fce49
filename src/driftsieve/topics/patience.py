"""How long a component waits for a broker that has gone away."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator

from driftsieve.topics.connection import BrokerError

_COMMAND_SECONDS = 60.0
_STOPPING_SECONDS = 10.0
_EXIT_SECONDS = 25.0
_NOTICE_SECONDS = 10.0

log = logging.getLogger(__name__)


class Patience:
    """A command gives up after a minute. A service waits until it is told to stop."""

    def __init__(self, *, endless: bool = False) -> None:
        self._limit = float("inf") if endless else _COMMAND_SECONDS
        self._stop_by = float("inf")

    @property
    def is_stopping(self) -> bool:
        return self._stop_by < float("inf")

    def stop(self) -> None:
        self._stop_by = min(self._stop_by, time.monotonic() + _STOPPING_SECONDS)

    def stop_on_signals(self) -> None:
        """Stop at SIGINT or SIGTERM. Clients can hang on a lost broker, so the end is certain."""

        def give_up() -> None:
            log.error("stopped without the broker; the last checkpoint stands")
            os._exit(1)

        def handle(*_: object) -> None:
            self.stop()
            deadline = threading.Timer(_EXIT_SECONDS, give_up)
            deadline.daemon = True
            deadline.start()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, handle)

    def attempts(self, goal: str, of: str = "the broker") -> Iterator[None]:
        """Yields for as long as another attempt is allowed, then raises."""
        started, has_said = time.monotonic(), False
        yield
        while (now := time.monotonic()) < min(started + self._limit, self._stop_by):
            if not has_said and now > started + _NOTICE_SECONDS:
                has_said = True
                log.info("waiting for %s, to %s", of, goal)
            yield
        raise BrokerError(f"cannot {goal}: {of} did not answer for {now - started:.0f} seconds")
