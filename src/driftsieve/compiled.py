"""The one way in which per-record kernels are compiled."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

from driftsieve.errors import DriftsieveError
from driftsieve.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_DIGESTS: dict[str, str] = {}
"""For each module with kernels, a digest of its text and of what it imports for them."""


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
    # No kernel is called from C, and the wrapper for that takes time to compile.
    options |= {"_nrt": counts_references, "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(error_model="numpy", **options)(function)  # type: ignore[call-overload]
    compiled._cache = KernelCache(function, f"{_DIGESTS[function.__module__]} {options}")
    return cast(Function, compiled)


def _digest(function: Callable[..., Any]) -> str:
    imported = sorted({_compiled_in(*each) for each in function.__globals__.items()})
    own = _text_digest(inspect.getfile(function))
    return hashlib.sha256("".join([own, *imported]).encode()).hexdigest()


@cache
def _text_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _compiled_in(name: str, value: object) -> str:
    """What the machine code of a kernel that uses this global would hold of it."""
    if isinstance(value, Dispatcher):
        return _DIGESTS.get(value.py_func.__module__, "")
    if isinstance(value, _Intrinsic):
        return _text_digest(inspect.getfile(cast(Any, value).__wrapped__))
    if isinstance(value, int | float | np.number | np.dtype):
        return f"{name}={value!r}"
    return str(getattr(value, "_fields", "")) if isinstance(value, type) else ""
