"""The one way in which per-record kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache the machine code on disk.

    There is no fast-math: a fixed order of arithmetic is what makes events repeatable. The cache
    notices edits to a kernel's own file only, so a kernel calls no kernel from another file.
    """
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))
