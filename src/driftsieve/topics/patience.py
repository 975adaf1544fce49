"""How long a component waits for a broker that has gone away."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator

from driftsieve.topics.connection import BrokerError

_COMMAND_SECONDS = 60.0
_STOPPING_SECONDS = 10.0
_EXIT_SECONDS = 25.0
_NOTICE_SECONDS = 10.0
_REMINDER_SECONDS = 60.0

log = logging.getLogger(__name__)


class Patience:
    """A command gives up after a minute. A service waits until it is told to stop.

    It also keeps its component's pulse, since to wait for a server is a sign of life.
    """

    def __init__(self, *, endless: bool = False) -> None:
        self._limit = float("inf") if endless else _COMMAND_SECONDS
        self._stop_by, self._waited_at = float("inf"), float("-inf")
        self.beat()

    def beat(self) -> None:
        self._beaten_at = time.monotonic()

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self._beaten_at

    @property
    def is_waiting(self) -> bool:
        """Whether a server has just kept it waiting for longer than is usual."""
        return time.monotonic() < self._waited_at + _NOTICE_SECONDS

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

    def outwait(self, call: Callable[[], object]) -> None:
        """Repeat `call` until it raises no `BrokerError`, or until told to stop."""
        say_at = 0.0
        while not self.is_stopping:
            self.beat()
            try:
                call()
            except BrokerError as error:
                if time.monotonic() >= say_at:
                    say_at = time.monotonic() + _REMINDER_SECONDS
                    log.warning("waiting to start: %s", error)
                time.sleep(0.5)
            else:
                return

    def attempts(self, goal: str, of: str = "the broker") -> Iterator[None]:
        """Yields for as long as another attempt is allowed, then raises."""
        started, has_said = time.monotonic(), False
        self.beat()
        yield
        while (now := time.monotonic()) < min(started + self._limit, self._stop_by):
            self.beat()
            if now > started + _NOTICE_SECONDS:
                self._waited_at = now
                if not has_said:
                    has_said = True
                    log.info("waiting for %s, to %s", of, goal)
            yield
        raise BrokerError(f"cannot {goal}: {of} did not answer for {now - started:.0f} seconds")
