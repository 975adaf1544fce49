"""Runs driftsieve's commands as child processes, and leaves none behind."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from driftsieve.agents.settings_sources import PREFIX, as_variables
from driftsieve.errors import COMPILING, DriftsieveError
from driftsieve.topics.connection import Connection

_GRACE_SECONDS = 5.0


class Components:
    def __init__(self, folder: Path, connection: Connection, owner: str = "demo") -> None:
        self._folder, self._owner = folder, owner
        inherited = {name: text for name, text in os.environ.items() if not name.startswith(PREFIX)}
        # Any user can read a command line, so the password goes in the environment.
        self._environment = inherited | as_variables(connection, "kafka")
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._has_told_of_compiling = False

    def start(self, command: str, *arguments: str) -> None:
        with _uninterrupted(), (self._folder / command).open("wb") as log:
            self._running[command] = subprocess.Popen(
                [sys.executable, "-m", "driftsieve.cli.child", command, *arguments],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self._folder,
                # So that even a child that had to be killed leaves no file.
                env=self._environment | {"TMPDIR": str(self._folder)},
            )

    def has_said(self, command: str, words: str) -> bool:
        return words in self._log(command)

    def check(self) -> None:
        for command, process in self._running.items():
            if not self._has_told_of_compiling and self.has_said(command, COMPILING):
                self._has_told_of_compiling = True
                print(COMPILING, file=sys.stderr)
            if process.poll() not in ((None, 0) if command == "replay" else (None,)):
                last_words = self._log(command).strip().rpartition("\n")[2]
                raise DriftsieveError(f"the {self._owner}'s {command} stopped: {last_words}")

    def stop(self) -> None:
        for process in self._running.values():
            process.terminate()
        try:
            for process in self._running.values():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
        finally:
            for process in self._running.values():
                process.kill()
                process.communicate()

    def _log(self, command: str) -> str:
        return (self._folder / command).read_text(errors="replace")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C, which between a child's start and its noting would leave it behind."""
    heard: list[int] = []
    numbers = [n for n in signal.Signals if signal.getsignal(n) is signal.default_int_handler]
    for number in numbers:
        signal.signal(number, lambda number, _: heard.append(number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
    if heard:
        raise KeyboardInterrupt


@contextmanager
def components(connection: Connection, owner: str = "demo") -> Iterator[Components]:
    with tempfile.TemporaryDirectory(prefix=f"driftsieve-{owner}-") as folder:
        started = Components(Path(folder), connection, owner)
        try:
            yield started
        finally:
            started.stop()
