"""Spares a command the work that its libraries do for nothing.

These are choices for the whole process, which a command may make and a library may not.
"""

import atexit
import ctypes
import gc
import os
import platform
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

# Arrow and torch load these wherever they are installed, and do without them elsewhere.
_NEVER_USED = ("pandas", "cuda.bindings")
# scipy brings in the first two. The last serves torch's compiler, and is a quarter of its import.
_LOADED_ON_USE = ("numpy.f2py", "numpy.testing", "torch._meta_registrations")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _KEPT_BYTES = -1, -3, 2**25


def spare_idle_work(*, is_scan: bool) -> None:
    # The matrices are small, and each of these threads spins for a while when numpy is loaded.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # torch's threads would spin between its many small steps, which stalls a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Imports make many objects and little garbage, and the last collection frees nothing of use.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if is_scan:
        gc.set_threshold(1_000_000)  # It leaves no cycles as it runs.
        sys.meta_path.insert(0, _FewerImports())
        # glibc would give each working array back to the system, and fetch the next page by page.
        if platform.libc_ver()[0] == "glibc":
            for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
                ctypes.CDLL(None).mallopt(option, _KEPT_BYTES)


def skip_teardown() -> None:
    """End with status 0 once Python exits. Taking torch apart would add a tenth to a small scan."""

    def leave() -> None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(0)

    # A program that calls the command line with arguments of its own keeps its exit status.
    if sys.argv[1:] == sys.orig_argv[1 - len(sys.argv) :]:
        atexit.register(leave)


class _FewerImports:
    """For a command that runs nobody else's code. Imports are most of a small scan."""

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        if name in _NEVER_USED:
            raise ModuleNotFoundError(name=name)
        spec = PathFinder.find_spec(name, path) if name in _LOADED_ON_USE else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _OnUse(name, spec.loader.path)
        return spec


class _OnUse(SourceFileLoader):
    """importlib's `LazyLoader` would wake when torch asks every module for its file."""

    def exec_module(self, module: ModuleType) -> None:
        def load_and_get(name: str) -> object:
            del vars(module)["__getattr__"]
            SourceFileLoader.exec_module(self, module)
            return getattr(module, name)

        vars(module)["__getattr__"] = load_and_get
