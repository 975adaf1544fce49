"""The stored form of a detector: its name, its parameters and its arrays."""

import inspect
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from driftsieve.errors import InputError

Snapshot = dict[str, Any]
"""Arrays without objects, plain scalars, and nested dicts of the same."""

Arrays = dict[str, NDArray[Any]]

_FORMAT = 1


def record(**fields: type) -> np.dtype[np.void]:
    """A record type, so that kernels can name the parts of their state."""
    return np.dtype(list(fields.items()), align=True)


def clean_copy(array: NDArray[Any]) -> NDArray[Any]:
    """With zeros between a record's fields, where `copy` leaves whatever the memory held."""
    copy = np.zeros(array.shape, array.dtype)
    _fill(copy, array, "the copy")
    return copy


class Restorable(ABC):
    """Something whose whole state is its constructor's arguments and some named arrays."""

    @abstractmethod
    def _arrays(self) -> Arrays:
        """The live arrays. Their names and their fields' names are a stored format."""

    def _make_room(self, stored: Arrays) -> None:  # noqa: B027
        """Grow any array whose shape depends on the data, before `stored` is copied in."""

    def _is_consistent(self) -> bool:
        """Whether every stored count that a kernel uses as an index is within its array."""
        return True

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def clone(self, new_params: dict[str, Any] | None = None) -> Self:
        """A detector that has seen nothing, with these parameters except for `new_params`."""
        return type(self)(**self._parameters() | (new_params or {}))

    def snapshot(self) -> Snapshot:
        """A copy of everything that `restore` needs to carry on from here."""
        return {
            "detector": type(self).__name__,
            "format": _FORMAT,
            "parameters": self._parameters(),
            "arrays": {name: clean_copy(array) for name, array in self._arrays().items()},
        }

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        """A detector that behaves from here on as the one that took `snapshot` would have."""
        try:
            found = snapshot["detector"], snapshot["format"]
            if found != (cls.__name__, _FORMAT):
                raise ValueError(f"it holds {found[0]} in format {found[1]}")
            detector = cls(**snapshot["parameters"])
            detector._make_room(snapshot["arrays"])
            for name, array in detector._arrays().items():
                _fill(array, snapshot["arrays"][name], name)
            if not detector._is_consistent():
                raise ValueError("its counts do not fit its arrays")
        except KeyError as error:
            raise InputError(f"cannot restore {cls.__name__}: no {error} in snapshot") from error
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise InputError(f"cannot restore {cls.__name__} from snapshot: {error}") from error
        return detector

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self._parameters().items())
        return f"{type(self).__name__}({arguments})"


def _fill(array: NDArray[Any], stored: NDArray[Any], name: str) -> None:
    # Kernels do not check bounds, so a wrong shape must stop here.
    if stored.shape != array.shape:
        raise ValueError(f"{name} has the shape {stored.shape}, expected {array.shape}")
    if array.dtype.names is None:
        array[...] = stored
    else:
        # By name, so that the order and padding of the fields are no part of the format.
        for field in array.dtype.names:
            array[field] = stored[field]
