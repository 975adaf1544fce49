"""From cells to model inputs and class numbers, in the order in which the records show them."""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import NO_TEXT, Cells, Texts, read_cells

MAX_INPUTS = 2500
MAX_CATEGORIES = 64
MAX_CLASSES = 1000
LONGEST_TEXT = 200
UNKNOWN = -2

_COPIED_INPUTS = 32


@dataclass
class FieldInputs:
    """The inputs that one field feeds. A field may hold both numbers and texts."""

    number: int | None = None
    categories: dict[str, int] = field(default_factory=dict)
    other: int | None = None
    """Shared by all categories after the first `MAX_CATEGORIES`."""

    @property
    def of_numbers(self) -> list[int]:
        return [] if self.number is None else [self.number]

    @property
    def of_texts(self) -> list[int]:
        """In rising order."""
        return [*self.categories.values(), *([] if self.other is None else [self.other])]


@dataclass
class FeatureEncoder:
    """Gives each numeric field and each category an input at the record where it first appears.

    Inputs are appended, so the first `width_at(position)` of them are the same however
    far the encoder has read beyond that position.
    """

    fields: dict[str, FieldInputs] = field(default_factory=dict)
    first_seen: list[int] = field(default_factory=list)
    is_number: list[bool] = field(default_factory=list)

    def width_at(self, position: int) -> int:
        """How many inputs the records before `position` have."""
        return bisect_left(self.first_seen, position)

    def encode(self, batch: Batch, position: int) -> NDArray[np.float64]:
        """A row for each record from `position`: numbers, 1 for its categories, NaN elsewhere."""
        columns = {name: read_cells(column) for name, column in batch.columns.items()}
        self.admit(columns, position)
        return self.look_up(columns, len(batch))

    def look_up(self, columns: dict[str, Cells], length: int) -> NDArray[np.float64]:
        """Likewise, leaving out whatever has no input yet."""
        known = [(self.fields[name], each) for name, each in columns.items() if name in self.fields]
        numeric = {at.number: each.numbers for at, each in known if at.number is not None}
        values = np.empty((length, len(self.first_seen)))
        if len(numeric) < len(self.first_seen):
            values.fill(np.nan)
        # A few columns at a time, so that the memory that is written to stays in the cache.
        order = sorted(numeric)
        for _, run in groupby(
            enumerate(order), lambda at: (at[1] - at[0], at[0] // _COPIED_INPUTS)
        ):
            inputs = [number for _, number in run]
            values[:, inputs[0] : inputs[-1] + 1] = np.array([numeric[at] for at in inputs]).T
        for at, (_, texts) in known:
            if texts is not None:
                chosen = _look_up(texts, at.categories, NO_TEXT if at.other is None else at.other)
                rows = np.flatnonzero(chosen != NO_TEXT)
                values[rows, chosen[rows]] = 1.0
        return values

    def newcomers(self, columns: dict[str, Cells], length: int) -> NDArray[np.bool_]:
        """For each row, whether it holds something that would get an input."""
        found = np.zeros(length, np.bool_)
        for name, (numbers, texts) in columns.items() if len(self.first_seen) < MAX_INPUTS else ():
            inputs = self.fields.get(name) or FieldInputs()
            if inputs.number is None:
                found |= ~np.isnan(numbers)
            if texts is not None and inputs.other is None:
                found |= _are_unknown(texts, inputs.categories)
        return found

    def keep(self, stays: NDArray[np.bool_]) -> None:
        """Forget the other inputs, and number those that stay without gaps."""
        moved = {old: new for new, old in enumerate(np.flatnonzero(stays).tolist())}
        for name, inputs in list(self.fields.items()):
            kept = {text: moved[old] for text, old in inputs.categories.items() if old in moved}
            number, other = (
                None if old is None else moved.get(old) for old in (inputs.number, inputs.other)
            )
            self.fields[name] = FieldInputs(number, kept, other)
            if self.fields[name] == FieldInputs():
                del self.fields[name]
        self.first_seen = [self.first_seen[old] for old in moved]
        self.is_number = [self.is_number[old] for old in moved]

    def field_of(self, wanted: int) -> str:
        """The field that feeds an input."""
        return next(
            name
            for name, inputs in self.fields.items()
            if wanted in (inputs.number, inputs.other, *inputs.categories.values())
        )

    def remarks(self, with_values: bool = True) -> list[str]:
        """Fields that were probably not meant to be read the way they were."""
        remarks = []
        for name, inputs in sorted(self.fields.items()):
            if inputs.other is not None:
                remarks.append(
                    f"{name!r} has more than {MAX_CATEGORIES} different texts, and the later ones "
                    "count as one; if it is an id or a time, ignore it."
                )
            elif inputs.number is not None and inputs.categories:
                example = f" such as {next(iter(inputs.categories))!r}" * with_values
                remarks.append(
                    f"{name!r} holds numbers and also texts{example}, which count as categories."
                )
        if len(self.first_seen) == MAX_INPUTS:
            remarks.append(f"Fields and categories after the first {MAX_INPUTS:,} were left out.")
        return remarks

    def admit(self, columns: dict[str, Cells], position: int) -> None:
        """Give an input to whatever has none, while there is room."""
        if len(self.first_seen) == MAX_INPUTS:
            return
        arrivals: list[tuple[int, str, str | None]] = []
        for name, (numbers, texts) in columns.items():
            inputs = self.fields.get(name, FieldInputs())
            if inputs.number is None and not (missing := np.isnan(numbers)).all():
                arrivals.append((int(missing.argmin()), name, None))
            if texts is not None and inputs.other is None:
                room = MAX_CATEGORIES + 1 - len(inputs.categories)
                unseen = _first_rows(texts, inputs.categories, room)
                arrivals += [(row, name, text) for text, row in unseen.items()]
        # JSON objects have no order, so the fields of one record go by name.
        arrivals.sort(key=lambda arrival: arrival[:2])
        for row, name, category in arrivals[: MAX_INPUTS - len(self.first_seen)]:
            inputs = self.fields.setdefault(name, FieldInputs())
            if category is None:
                inputs.number = len(self.first_seen)
            elif len(inputs.categories) < MAX_CATEGORIES:
                inputs.categories[category] = len(self.first_seen)
            else:
                inputs.other = len(self.first_seen)
            self.first_seen.append(position + row)
            self.is_number.append(category is None)


@dataclass
class ClassEncoder:
    """Numbers the classes from 0 in order of first appearance."""

    numbers: dict[str, int] = field(default_factory=dict)

    def encode(self, labels: Texts) -> NDArray[np.int64]:
        """Number the new classes while there is room, then `look_up` every row."""
        for name in _first_rows(labels, self.numbers, MAX_CLASSES - len(self.numbers)):
            self.numbers[name] = len(self.numbers)
        return self.look_up(labels)

    def newcomers(self, labels: Texts) -> NDArray[np.bool_] | bool:
        """For each row whether its class has no number, or just False."""
        return _are_unknown(labels, self.numbers)

    def unknown(self, labels: Texts) -> dict[str, int]:
        """The classes that have no number, each with its first row."""
        return _first_rows(labels, self.numbers, len(labels.codes))

    def rename(self, names: list[str]) -> NDArray[np.int64]:
        """Give each class a new name, merging those that share one. Returns their new numbers."""
        self.numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        return np.array([self.numbers[name] for name in names], np.int64)

    def look_up(self, labels: Texts) -> NDArray[np.int64]:
        """The class of each row: `NO_TEXT` if it has none, `UNKNOWN` if it has no number."""
        return _look_up(labels, self.numbers, UNKNOWN)


def _look_up(texts: Texts, known: dict[str, int], unknown: int) -> NDArray[np.int64]:
    # NO_TEXT indexes the last entry, so rows without a text keep that mark.
    numbers = [known.get(text[:LONGEST_TEXT], unknown) for text in texts.values] + [NO_TEXT]
    return np.array(numbers, np.int64).take(texts.codes)


def _are_unknown(texts: Texts, known: dict[str, int]) -> NDArray[np.bool_] | bool:
    if all(map(known.__contains__, texts.values)):
        return False
    return np.equal(_look_up(texts, known, UNKNOWN), UNKNOWN)


def _first_rows(texts: Texts, known: dict[str, int], most: int) -> dict[str, int]:
    """The first `most` unknown texts in order of appearance, each with its first row."""
    rows = np.flatnonzero(_are_unknown(texts, known))
    first: dict[str, int] = {}
    for row in rows[np.sort(np.unique(texts.codes[rows], return_index=True)[1])].tolist():
        if len(first) == most:
            break
        first.setdefault(texts.values[texts.codes[row]][:LONGEST_TEXT], row)
    return first
