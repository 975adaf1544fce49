"""Keeps stray records from filling a monitor with inputs and classes that never come again.

A newcomer is encoded from its first row. Before the models see it, at the end of its mini-batch
or of the warm-up, it is kept if it has come often enough or on trust, and is otherwise taken out.
"""

import zlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from driftsieve.monitor.identifiers import Role, role_of
from driftsieve.streams.encoding import LONGEST_TEXT, MAX_CLASSES, ClassEncoder, FeatureEncoder

RARE_CLASS = "(Rare)"
"""Stands for all classes that were taken out. No label is spelt so: those are in lower case."""
TRUSTED = 32
"""How many inputs, and as many classes, are ever kept without proof."""
MOST_UNVETTED = 500

_FIELD_PROOF_ROWS = 24
_CLASS_PROOF_ROWS = 5
_COUNTED_ROWS_A_BLOCK = 4
"""So that after the warm-up a field must last longer than a burst, however dense that is."""
_MOST_CANDIDATES = 4000
_MOST_NAMED = 20
_OVERRIDE = "if it is one, name it with --keep-feature or in keep_features"
_SET_ASIDE = {
    "id": f"looks like an id, a counter or free text, so it is no feature; {_OVERRIDE}",
    "time": f"looks like a date or a time, so it is no feature; {_OVERRIDE}",
    "amount": "has numbers with units or commas, so it is no feature; give them as plain numbers",
}


@dataclass
class _Probation:
    trusted: int = 0
    turned_away: int = 0
    rows: dict[int, int] = field(default_factory=dict)
    """By the checksum of a candidate's name, with the one seen longest ago first."""

    def proves(self, name: str, rows: int, needed: int) -> bool:
        key = _checksum(name)
        if (rows := rows + self.rows.pop(key, 0)) < needed:
            self.rows[key] = rows
            if len(self.rows) > _MOST_CANDIDATES:
                del self.rows[next(iter(self.rows))]
        return rows >= needed

    def trusts(self, count: int, is_fit: bool = True) -> bool:
        if is_fit and self.trusted + count <= TRUSTED:
            self.trusted += count
            return True
        self.turned_away += count
        return False


@dataclass
class Vetting:
    vetted: tuple[int, int] | None = None
    """While there are newcomers, how many inputs and classes came before them."""
    inputs: _Probation = field(default_factory=_Probation)
    classes: _Probation = field(default_factory=_Probation)
    doubted_texts: list[str] = field(default_factory=list)
    """The fields whose categories were all taken on trust. Those of the others need none."""
    set_aside: dict[str, Role] = field(default_factory=dict)
    """The fields that the warm-up showed to be ids or times."""
    labels: list[int] = field(default_factory=list)
    """The checksums of all labels so far, those that were taken out too, up to `MAX_CLASSES`."""
    surplus_label_at: int | None = None
    """The position at which one more came."""

    def count_label(self, name: str, position: int, *, has_class: bool) -> None:
        """Note a label that has just been given a class, or for which there was no room."""
        is_new = (key := _checksum(name)) not in self.labels
        if not has_class or (is_new and len(self.labels) == MAX_CLASSES):
            self.surplus_label_at = self.surplus_label_at or position
        elif is_new:
            self.labels.append(key)

    def vet_fields(
        self, encoder: FeatureEncoder, values: NDArray[np.float64], kept: Collection[str]
    ) -> NDArray[np.bool_]:
        """Which inputs stay when ids and times are set aside. `values` are the whole warm-up."""
        stays = np.ones(values.shape[1], np.bool_)
        for name, inputs in sorted(encoder.fields.items()):
            if name not in kept and (role := role_of(name, inputs, values)):
                self.set_aside[name] = role
                stays[inputs.of_numbers + inputs.of_texts] = False
        return stays

    def vet_inputs(
        self, encoder: FeatureEncoder, first: int, values: NDArray[np.float64], is_warm_up: bool
    ) -> NDArray[np.bool_]:
        """Which inputs stay. `values` are the rows in which those from `first` on have come."""
        counts = np.count_nonzero(~np.isnan(values), axis=0)
        unproved: dict[int, list[tuple[int, str]]] = defaultdict(list)
        for name, each in sorted(encoder.fields.items()):
            for kind, inputs in (("number", each.of_numbers), ("text", each.of_texts)):
                if not inputs or inputs[-1] < first:
                    continue
                is_doubted = kind == "text" and name in self.doubted_texts
                if inputs[0] < first and not is_doubted:
                    continue
                rows = int(counts[inputs].sum())
                rows = rows if is_warm_up else min(rows, _COUNTED_ROWS_A_BLOCK)
                if not self.inputs.proves(f"{kind} {name}", rows, _FIELD_PROOF_ROWS):
                    for new in (number for number in inputs if number >= first):
                        unproved[encoder.first_seen[new]].append((new, name))
                elif is_doubted:
                    self.doubted_texts.remove(name)
        stays = np.ones(len(counts), np.bool_)
        for _, brought in sorted(unproved.items()):  # Those of one record stand or fall together.
            is_fit = all(len(name) <= LONGEST_TEXT for _, name in brought)
            if self.inputs.trusts(len(brought), is_fit):
                texts = {name for new, name in brought if not encoder.is_number[new]}
                self.doubted_texts = sorted({*self.doubted_texts, *texts})
            else:
                stays[[new for new, _ in brought]] = False
        return stays

    def vet_classes(
        self, encoder: ClassEncoder, first: int, labels: NDArray[np.int64]
    ) -> list[str]:
        """For each class, the name under which it stays."""
        names, counts = list(encoder.numbers), np.bincount(labels).tolist()
        for number, name in enumerate(names[first:], first):
            is_proved = self.classes.proves(name, counts[number], _CLASS_PROOF_ROWS)
            if not (is_proved or self.classes.trusts(1)):
                names[number] = RARE_CLASS
        return names

    def remarks(self) -> list[str]:
        remarks = [
            f"{name!r} {_SET_ASIDE[role]}."
            for name, role in list(self.set_aside.items())[:_MOST_NAMED]
        ]
        if (more := len(self.set_aside) - _MOST_NAMED) > 0:
            remarks.append(f"Other fields, {more:,} in all, are no features for such reasons.")
        if self.inputs.turned_away:
            remarks.append(
                "Some records have fields, or texts in place of numbers, that few others have; "
                f"each is left out until it has come {_FIELD_PROOF_ROWS} times."
            )
        if self.classes.turned_away:
            remarks.append(
                f"Many labels have come fewer than {_CLASS_PROOF_ROWS} times; until they have, "
                f"they count as the one class {RARE_CLASS!r}."
            )
        return remarks


def _checksum(name: str) -> int:
    return zlib.crc32(name.encode(errors="surrogatepass"))
