"""The broker inside the process."""

import signal
from pathlib import Path

import pytest

from driftsieve.topics.embedded import embedded_broker

THREADS = Path("/proc/self/task")


@pytest.mark.skipif(not THREADS.exists(), reason="needs Linux's list of threads")
def test_its_thread_takes_no_signal_and_the_callers_still_does():
    before = set(THREADS.iterdir())
    with embedded_broker():
        started = set(THREADS.iterdir()) - before
        (thread,) = (each for each in started if "mock" in (each / "comm").read_text())
        mask = int((thread / "status").read_text().partition("SigBlk:")[2].split()[0], 16)
        assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD, signal.SIGALRM):
        assert mask >> (number - 1) & 1
