"""Checks on a detector's parameters. Each returns a plain Python value, fit for a snapshot."""

import math
from numbers import Integral, Real

import numpy as np

from driftsieve.errors import InputError

_LARGEST_INTEGER = 2**63 - 1


def whole(name: str, value: object, least: int, most: int = _LARGEST_INTEGER) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least}, got {value!r}")
    if int(value) > most:
        raise InputError(f"{name} must be at most {most}, got {value!r}")
    return int(value)


def number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, got {value!r}")
    if not least <= float(value) <= most:
        raise InputError(f"{name} must lie in [{least}, {most}], got {value!r}")
    return float(value)


def probability(name: str, value: object) -> float:
    checked = number(name, value)
    if not 0 < checked < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, got {value!r}")
    return checked


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def choice(name: str, value: object, options: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(options)}, got {value!r}")
    return str(value)
