"""Keeps compiled kernels on disk.

numba's own cache misses edits to a callee in another file, fails on a damaged file or a read-only
install, can mix up the entries of two processes that compile at once, and trusts any folder.
"""

import hashlib
import logging
import os
import pickle
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime.nrt import rtsys
from numba.core.serialize import dumps

from driftsieve.errors import COMPILING

_SEAL_BYTES = 32
_log = logging.getLogger(__name__)


class KernelCache(NullCache):
    """A file for each signature of one kernel, valid while its sources have this `digest`."""

    def __init__(self, function: Callable[..., Any], digest: str) -> None:
        self._name, self._digest = f"{function.__module__}.{function.__qualname__}", digest
        self._home = Path(function.__code__.co_filename).parent

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._file_name(sig, target_context.codegen())
        for folder in _folders(self._home):
            # Whatever is wrong with a file, compiling again mends it.
            with suppress(Exception):
                content = _read_trusted(folder / name, self._home)
                seal, payload = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
                if seal == self._seal(name, payload):
                    # This is all that machine code needs. numba would load its whole compiler.
                    rtsys.initialize(target_context)
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        _say_compiling(is_kept=_writable_folder(self._home) is not None)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        folder = _writable_folder(self._home)
        if folder is None or cres.library.has_dynamic_globals:
            return
        path, payload = folder / self._file_name(sig, cres.codegen), dumps(cres._reduce())
        # A reader that comes too early, like one after a full disk, finds that the seal is wrong.
        with suppress(OSError):
            path.unlink(missing_ok=True)
            with os.fdopen(
                os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644), "wb"
            ) as file:
                file.write(self._seal(path.name, payload) + payload)

    def _file_name(self, sig: Any, codegen: Any) -> str:
        key = sig, codegen.magic_tuple(), sys.implementation.cache_tag
        return f"{self._name}-{_short_hash(key)}"

    def _seal(self, name: str, payload: bytes) -> bytes:
        origin = f"{name} {self._digest} {numba.__version__}"
        return hashlib.sha256(origin.encode() + payload).digest()


def _folders(home: Path) -> Iterator[Path]:
    """Where the kernels of the source folder `home` may be kept, best first."""
    own = f"kernels-{_short_hash(home)}"
    chosen = cast(Any, numba.config).CACHE_DIR
    yield Path(chosen, own) if chosen else home / "__pycache__" / "kernels"
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    if Path(users).is_absolute():
        yield Path(users, "driftsieve", own)
    with suppress(OSError):
        yield Path(tempfile.gettempdir(), f"driftsieve-{os.geteuid()}-{own}")


@cache
def _writable_folder(home: Path) -> Path | None:
    for folder in _folders(home):
        with suppress(OSError):
            folder.mkdir(0o755, parents=True, exist_ok=True)
            _check_trusted(folder.lstat(), home)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _read_trusted(path: Path, home: Path) -> bytes:
    _check_trusted(path.parent.lstat(), home)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
        # The folder may have been swapped since it was checked, so the open file is checked too.
        _check_trusted(os.fstat(file.fileno()), home)
        return file.read()


def _check_trusted(status: os.stat_result, home: Path) -> None:
    """A kernel is code, so only those who could edit the source may have written it."""
    is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) or stat.S_ISLNK(status.st_mode)
    if is_shared or status.st_uid not in (0, os.geteuid(), home.stat().st_uid):
        raise PermissionError


def _short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


@cache
def _say_compiling(*, is_kept: bool) -> None:
    """A warning, because that reaches standard error where a program has not set up logging."""
    _log.warning(COMPILING if is_kept else f"{COMPILING} Set NUMBA_CACHE_DIR to keep them.")
