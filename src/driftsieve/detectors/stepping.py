"""Turns a detector's kernel, which takes one value, into cheap calls for one value or many."""

import inspect
import math
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from driftsieve.compiled import lean_kernel, require_compiler, step_kernel

Step = partial[None]
"""A kernel with all of its arguments but the last, the value. The first is the state's array."""

Single = Callable[[float], bool]
Loop = Callable[[NDArray[np.float64], NDArray[np.int64], bool], int]

# A mark is a value's index times `STRIDE`, plus what happened there.
ALARM, CROSSING, STRIDE = 1, 2, 4

_LOOK_AHEAD = 12
_VALUES = numba.types.Array(numba.float64, 1, "C", readonly=True)

# Each detector's copies of `_once` and `_loop` have their own values for these.
_step: Any = None
_HAS_WARNING = _SKIPS_ZEROS = False

# Kernels call an intrinsic without its first parameter, which its annotations cannot say.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
_trailing_zeros: Callable[..., int] = trailing_zeros


def single(step: Step) -> Single:
    """A call that takes one value, and returns whether it raised an alarm."""
    return _bind(_once, step, False, numba.float64)


def looped(step: Step, skips_zeros: bool) -> Loop:
    """`_loop` around `step`. Nothing checks the arrays: they must be flat and contiguous.

    `skips_zeros` is for a step in which a 0 does nothing but add 1 to the state's `count`.
    """
    return _bind(_loop, step, skips_zeros, _VALUES, numba.int64[::1], numba.boolean)


def _bind(
    driver: Callable[..., Any], step: Step, skips_zeros: bool, *types: Any
) -> Callable[..., Any]:
    """The machine code itself: numba's look at each argument's type would triple a call's cost."""
    require_compiler()
    compiled = _around(driver, step.func, "warning" in step.args[0].dtype.names, skips_zeros)
    return MethodType(compiled.compile((numba.typeof(step.args), *types)), step.args)


@cache
def _around(driver: Callable[..., Any], step: Any, has_warning: bool, skips_zeros: bool) -> Any:
    """A copy of `driver` that calls `step`. Passed as an argument, a kernel cannot be cached."""
    names = globals() | {"_step": step, "_HAS_WARNING": has_warning, "_SKIPS_ZEROS": skips_zeros}
    copy = FunctionType(inspect.unwrap(driver).__code__, names)
    # The disk cache knows only the kernels that a file imports, so the name covers the step's file.
    source = Path(inspect.getfile(step.py_func))
    copy.__qualname__ += f"_{source.stem}{step.__name__}_{zlib.crc32(source.read_bytes()):x}"
    return lean_kernel(copy)


@_intrinsic
def _on_stack(typing_context: Any, states: Any) -> Any:
    """An unfilled array of one record like those of `states`, in the calling kernel's frame."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        local = context.make_array(states)(context, builder, arguments[0])
        room = cgutils.alloca_once(builder, context.get_data_type(states.dtype))
        room.align = 8
        local.data = room
        return local._getvalue()

    return states(states), generate


@_intrinsic
def _copy_record(typing_context: Any, target: Any, source: Any) -> Any:
    """An assignment would copy byte by byte, and the compiler would keep the fields in pieces."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        size = context.get_constant(numba.intp, source.size)
        cgutils.raw_memcpy(builder, arguments[0], arguments[1], size, 1)

    return numba.void(target, source), generate


@step_kernel
def _leading_zeros(values: NDArray[np.float64], start: int) -> int:
    """Counted without a branch: where the next error comes is what a processor cannot guess."""
    others = 1 << _LOOK_AHEAD
    for ahead in range(_LOOK_AHEAD):
        others |= int(values[np.uint64(start + ahead)] != 0) << ahead
    return int(_trailing_zeros(others))


@lean_kernel
def _once(arguments: tuple[Any, ...], value: float) -> bool:
    _step(*arguments, value)
    return bool(arguments[0][0].drift)


@lean_kernel
def _loop(
    arguments: tuple[Any, ...], values: NDArray[np.float64], marks: NDArray[np.int64], zones: bool
) -> int:
    """Take in values until they run out or `marks` is full, and return the number of marks.

    An alarm is marked. With `zones`, so is each entry into the warning zone and each exit.
    """
    # Nothing else can point to a copy on the stack, so the compiler keeps its fields in registers.
    states = _on_stack(arguments[0])
    state = states[0]
    _copy_record(state, arguments[0][0])
    index = found = 0
    while index < len(values) and found < len(marks):
        other_side = (1 - state.warning if zones else -1) if _HAS_WARNING else -1
        # A gap completes the fresh start after an alarm. The compiler then knows that `drift` is
        # clear in the inner loop, where no value has to wait for the test of the one before.
        if state.drift:
            _step(states, *arguments[1:], math.nan)
        state.drift = False
        while index < len(values):
            # A warning that the fresh start has cleared ends on the very next value.
            if _SKIPS_ZEROS and index + _LOOK_AHEAD < len(values) and state.warning != other_side:
                zeros = _leading_zeros(values, index)
                state.count += zeros
                index += zeros
            _step(states, *arguments[1:], values[np.uint64(index)])
            index += 1
            crossed = state.warning == other_side if _HAS_WARNING else False
            if state.drift or crossed:
                marks[found] = STRIDE * (index - 1) + ALARM * state.drift + CROSSING * crossed
                found += 1
                break
    _copy_record(arguments[0][0], state)
    return found
