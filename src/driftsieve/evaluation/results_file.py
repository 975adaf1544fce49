"""The outcomes of finished jobs, kept on disk so that an experiment can be resumed.

Format 1 is JSON Lines: a header with the settings and a digest of each input file, then one
`{"job": ..., "outcome": ...}` for each job, in the order in which they ended.
"""

import fcntl
import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar

import msgspec
import numpy as np

from driftsieve.errors import InputError
from driftsieve.reports.outputs import check_distinct

FORMAT = 1
_KIND = "driftsieve results"
_WAY_OUT = "Choose another folder, or delete this file to start again."

Outcome = TypeVar("Outcome")


class ResultsFile(Generic[Outcome]):
    """Outcomes by job. `open_results` makes one."""

    def __init__(self, file: BinaryIO, outcome_type: type[Outcome]) -> None:
        self._file, self._outcome_type = file, outcome_type
        self._outcomes: dict[str, Outcome] = {}

    def __contains__(self, job: object) -> bool:
        return _spelt(job) in self._outcomes

    def __getitem__(self, job: object) -> Outcome:
        return self._outcomes[_spelt(job)]

    def add(self, job: object, outcome: Outcome) -> Outcome:
        """Store an outcome, and return it as a resumed run would read it."""
        line = _line({"job": job, "outcome": outcome})
        self._take(line)
        self._append(line)
        return self[job]

    def _take(self, line: bytes) -> None:
        entry = json.loads(line)
        outcome = msgspec.convert(entry["outcome"], self._outcome_type, str_keys=True)
        self._outcomes[_spelt(entry["job"])] = outcome

    def _append(self, line: bytes) -> None:
        self._file.write(line)
        self._file.flush()


@contextmanager
def open_results(
    path: Path,
    outcome_type: type[Outcome],
    settings: Mapping[str, Any],
    inputs: Mapping[str, Path] | None = None,
) -> Iterator[ResultsFile[Outcome]]:
    """The results at `path`, which is created if need be, with its folder.

    Jobs, outcomes and settings are what msgspec can store: numbers (NaN too), text, lists,
    dicts, named tuples and dataclasses. A numpy array comes back as a list. `settings` holds
    all that an outcome depends on beyond its job and the content of the `inputs`. A file made
    with other settings or inputs is refused and left as it is. A job whose line was cut short
    is run again.
    """
    for name, source in (inputs or {}).items():
        check_distinct({name: source, "the results": path})
    digests = {name: _digest(source) for name, source in (inputs or {}).items()}
    header = _line({"kind": _KIND, "format": FORMAT, "settings": settings, "inputs": digests})
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{path} is in use by another run") from None
        results = ResultsFile(file, outcome_type)
        file.seek(0)
        first = file.readline()
        if first.endswith(b"\n") or not header.startswith(first):
            _check_header(path, first, json.loads(header))
        whole = len(first) if first.endswith(b"\n") else 0
        for number, line in enumerate(file, 2):
            if line.endswith(b"\n"):
                try:
                    if not line.isspace():
                        results._take(line)
                except (ValueError, KeyError, TypeError, RecursionError) as error:
                    raise InputError(
                        f"{path}, line {number}: not a result of this experiment ({error}). "
                        f"{_WAY_OUT}"
                    ) from None
                whole += len(line)
        file.truncate(whole)
        if not whole:
            results._append(header)
        yield results


class _Header(msgspec.Struct):
    kind: str
    format: int
    settings: dict[str, Any] = {}
    inputs: dict[str, str] = {}


def _check_header(path: Path, line: bytes, wanted: dict[str, Any]) -> None:
    try:
        found = msgspec.convert(json.loads(line), _Header)
    except (ValueError, RecursionError):
        found = None
    if found is None or found.kind != _KIND:
        raise InputError(f"{path} is not a file of results. {_WAY_OUT}")
    if found.format != FORMAT:
        raise InputError(f"{path} has format {found.format}, and this release reads {FORMAT}.")
    for name in sorted({*found.settings, *wanted["settings"]}):
        old, new = _spelt(found.settings.get(name)), _spelt(wanted["settings"].get(name))
        if old != new:
            raise InputError(f"{path} was made with {name} {old}, not {new}. {_WAY_OUT}")
    for name in sorted({*found.inputs, *wanted["inputs"]}):
        if found.inputs.get(name) != wanted["inputs"].get(name):
            raise InputError(f"{path} was made from other input: {name} differs. {_WAY_OUT}")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be stored in a file of results")


def _spelt(value: object, sort_keys: bool = True) -> str:
    # msgspec's own JSON would turn NaN into null.
    builtins = msgspec.to_builtins(value, enc_hook=_plain, str_keys=True)
    return json.dumps(builtins, sort_keys=sort_keys, separators=(",", ":"))


def _line(value: object) -> bytes:
    return f"{_spelt(value, sort_keys=False)}\n".encode()
