"""The range of each feature, which takes a user's units to [0, 1] and back."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftsieve.errors import InputError
from driftsieve.networks.steps import Numbers, Points

# Scaled data strays a little past [0, 1], but not by a whole range.
_PLAINLY_UNSCALED = (-1, 2)


@dataclass(frozen=True, eq=False)
class Ranges:
    """In the order of the network's inputs. A feature whose two ends are equal never moves.

    >>> ranges = Ranges.of({"age": (20, 70), "amount": (0, 500)})
    >>> ranges.to_unit(np.array([[30.0, 600.0]]))
    array([[0.2, 1.2]])
    """

    names: tuple[str, ...]
    low: Numbers
    high: Numbers

    def __post_init__(self) -> None:
        with np.errstate(all="ignore"):
            faulty = np.flatnonzero(~(np.isfinite(self.span) & (self.span >= 0)))
        if len(faulty):
            at = faulty[0]
            raise InputError(
                f"the range of {self.names[at]!r} must be two finite numbers, the lower one first, "
                f"got {self.low[at]:g} and {self.high[at]:g}"
            )

    @classmethod
    def of(cls, pairs: "Ranges | Mapping[Any, ArrayLike] | ArrayLike") -> "Ranges":
        """From a `(low, high)` pair a feature, by name or else named `x0`, `x1` and so on."""
        if isinstance(pairs, Ranges):
            return pairs
        expected = "ranges must be one (low, high) pair a feature"
        try:
            ends = np.asarray(list(pairs.values()) if isinstance(pairs, Mapping) else pairs, "f8")
        except (TypeError, ValueError) as error:
            raise InputError(f"{expected}: {error}") from None
        if ends.ndim != 2 or ends.shape[1] != 2:
            raise InputError(f"{expected}, got shape {ends.shape}")
        names = pairs if isinstance(pairs, Mapping) else default_names(len(ends))
        return cls(tuple(map(str, names)), ends[:, 0].copy(), ends[:, 1].copy())

    @property
    def span(self) -> Numbers:
        return self.high - self.low

    def check_count(self, inputs: int) -> None:
        if len(self.names) != inputs:
            raise InputError(
                f"the network takes {inputs} inputs, but there are ranges for {len(self.names)}"
            )

    @np.errstate(all="ignore")
    def to_unit(self, points: Points) -> Numbers:
        """Shares of each range: outside [0, 1] for a value outside its range.

        No share stands for another value of a constant feature, so that one is not finite.
        """
        # In the points' own precision, since a float32 0.1 is not the float64 one.
        at_constant = (self.span == 0) & (points == self.low.astype(points.dtype))
        return np.where(at_constant, 0.0, (points - self.low) / self.span)

    def first_misfit(self, points: Points) -> tuple[int, str] | None:
        """The first row that `to_unit` cannot express, and why."""
        misfits = np.argwhere(~np.isfinite(self.to_unit(points)))
        if not len(misfits):
            return None
        row, at = misfits[0].tolist()
        return row, (
            f"{self.names[at]!r} is {points[row, at]}, but its range is only {self.low[at]} to "
            f"{self.high[at]}; widen the range"
        )

    def moved(self, points: Points, shares: Numbers) -> Numbers:
        """`shares`, which lie near `points`, in the user's units.

        A feature that has not moved keeps its value to the last digit, as does an end of a range.
        """
        near = points + (shares - self.to_unit(points)) * self.span
        return np.where(shares == 0, self.low, np.where(shares == 1, self.high, near))


def default_names(features: int) -> tuple[str, ...]:
    return tuple(f"x{at}" for at in range(features))


def columns_named(names: tuple[str, ...], columns: Collection[str]) -> list[str]:
    """Each name as `columns` spell it, or unchanged if they lack it.

    A name that no column has may still be a single other column's in another case.
    """
    present = set(columns)
    spare: dict[str, list[str]] = {}
    for column in present.difference(names):
        spare.setdefault(column.casefold(), []).append(column)
    found = []
    for name in names:
        alike = [] if name in present else spare.pop(name.casefold(), [])
        found.append(alike[0] if len(alike) == 1 else name)
    return found


def first_unscaled(points: Points) -> tuple[int, int] | None:
    """The row and column of the first value which shows that `points` were not scaled to [0, 1]."""
    least, most = _PLAINLY_UNSCALED
    if least <= points.min(initial=0) and points.max(initial=0) <= most:
        return None
    row, column = np.argwhere((points < least) | (points > most))[0].tolist()
    return row, column
