"""Turns a detector's kernel, which takes one value, into cheap calls for one value or many."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

from driftsieve.compiled import Function, kernel

Step = partial[None]
"""A kernel with all of its arguments but the last, the value. The first is the state's array."""

Loop = Callable[[NDArray[np.float64], NDArray[np.int64], bool], int]

# A mark is a value's index times `STRIDE`, plus what happened there.
ALARM, CROSSING, STRIDE = 1, 2, 4

_VALUES = numba.types.Array(numba.float64, 1, "C", readonly=True)

# Each detector's copy of `_loop` has its own values for these two.
_step: Any = None
_HAS_WARNING = False


def step_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and is compiled into the body of its callers.

    Without numba's runtime, passing an array costs no allocation and no reference count. Those
    would take longer than a detector's arithmetic.
    """
    compiled = kernel(function)
    cast(Any, compiled).targetoptions.update(_nrt=False, forceinline=True)
    return compiled


def single(step: Step) -> Callable[[float], None]:
    """`step`, without numba's look at the type of each argument on each call."""
    return partial(
        _machine_code(step.func, *map(numba.typeof, step.args), numba.float64), *step.args
    )


def looped(step: Step) -> Loop:
    """`_loop` around `step`. Nothing checks the arrays: they must be flat and contiguous."""
    loop = _loop_around(step.func, "warning" in step.args[0].dtype.names)
    types = numba.typeof(step.args), _VALUES, numba.int64[::1], numba.boolean
    return partial(_machine_code(loop, *types), step.args)


def _machine_code(compiled: Any, *types: Any) -> Callable[..., Any]:
    return cast(Callable[..., Any], compiled.compile(types))


@cache
def _loop_around(step: Any, has_warning: bool) -> Any:
    loop = FunctionType(_loop.__code__, globals() | {"_step": step, "_HAS_WARNING": has_warning})
    # The disk cache goes by name and watches only this file, so the name covers the step's file.
    source = Path(inspect.getfile(step.py_func))
    loop.__qualname__ = f"loop_{source.stem}_{step.__name__}_{zlib.crc32(source.read_bytes()):x}"
    return step_kernel(loop)


def _loop(
    arguments: tuple[Any, ...], values: NDArray[np.float64], marks: NDArray[np.int64], zones: bool
) -> int:
    """Take in values until they run out or `marks` is full, and return the number of marks.

    An alarm is marked. With `zones`, so is each entry into the warning zone and each exit.
    """
    state = arguments[0][0]
    index = found = 0
    while index < len(values) and found < len(marks):
        was_warning = state.warning if _HAS_WARNING else False
        crossed = False
        # No mark is written in this loop, which lets the compiler keep the state in registers.
        while index < len(values):
            _step(*arguments, values[np.uint64(index)])
            index += 1
            if _HAS_WARNING:
                crossed = zones & (state.warning != was_warning)
            if state.drift | crossed:
                break
        if state.drift | crossed:
            marks[found] = STRIDE * (index - 1) + ALARM * state.drift + CROSSING * crossed
            found += 1
    return found
