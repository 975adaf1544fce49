"""The one way in which per-record kernels are compiled."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher

from driftsieve.errors import DriftsieveError

Function = TypeVar("Function", bound=Callable[..., Any])

_DIGESTS: dict[str, str] = {}
"""For each module with kernels, a digest of its text and that of the kernels that it imports."""


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache the machine code on disk.

    There is no fast-math: a fixed order of arithmetic is what makes events repeatable. A kernel
    may call one from another file if it imports it by name: the cache notices edits to both.
    """
    return _compile(function, counts_references=True)


def lean_kernel(function: Function) -> Function:
    """A `kernel` that allocates and returns no array, and so need not count references to any.

    Counting costs more than the arithmetic where kernels pass many arrays around for each row.
    """
    return _compile(function, counts_references=False)


def step_kernel(function: Function) -> Function:
    """A `lean_kernel` that is compiled into the body of its callers."""
    return _compile(function, counts_references=False, forceinline=True)


def require_compiler() -> None:
    """For kernels that plain Python cannot run, such as those that read fields as attributes."""
    if cast(Any, numba.config).DISABLE_JIT:
        raise DriftsieveError("detectors and trees run only when compiled; unset NUMBA_DISABLE_JIT")


def _compile(function: Function, *, counts_references: bool, **options: bool) -> Function:
    if function.__module__ not in _DIGESTS:
        _DIGESTS[function.__module__] = _digest(function)
    compiled: Any = numba.njit(error_model="numpy", _nrt=counts_references, **options)(function)  # type: ignore[call-overload]
    compiled._cache = _Cache(function)
    return cast(Function, compiled)


def _digest(function: Callable[..., Any]) -> str:
    imported = {
        _DIGESTS.get(value.py_func.__module__, "")
        for value in function.__globals__.values()
        if isinstance(value, Dispatcher)
    }
    source = Path(inspect.getfile(function)).read_bytes()
    return hashlib.sha256(source + "".join(sorted(imported)).encode()).hexdigest()


class _Cache(FunctionCache):
    """numba's own cache looks at one file only, and would keep an old copy of a kernel's callee."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), _DIGESTS[self._py_func.__module__]
