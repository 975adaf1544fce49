"""Runs a command that stops with its parent, even one that is killed and cannot say so."""

import os
import signal
import threading

from driftsieve.cli import main


def _stop_with_parent() -> None:
    os.read(0, 1)  # The parent holds the other end of this pipe, and never writes.
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    main()
