"""The user's own network, and how sampled errors become points for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftsieve.errors import InputError
from driftsieve.monitor.output import UserErrors
from driftsieve.networks.chain import Chain
from driftsieve.networks.ranges import Ranges
from driftsieve.streams.cells import NO_TEXT, read_classes, read_versions
from driftsieve.streams.encoding import LONGEST_TEXT

_FARTHEST_SHARE = 1e6
"""A value this many ranges away is a placeholder or a fault, and no measurement."""


class Outcome(StrEnum):
    """What became of a sampled row."""

    MEASURED = auto()
    UNPROVED = auto()
    SKIPPED = auto()
    """There is no network of its version."""
    INCOMPLETE = auto()
    """It has no usable number for one of the network's inputs."""
    DISAGREES = auto()
    """The network does not predict what the record says it did."""
    SHED = auto()


CAUSES = {
    Outcome.INCOMPLETE: "they have no usable number for one of the network's inputs",
    Outcome.DISAGREES: "the network does not give their prediction; check its version, the order "
    "of its inputs and the names of its classes",
}


@dataclass(frozen=True, eq=False)
class UserNetwork:
    """One version of the user's model. The names of its ranges are the fields that feed it."""

    chain: Chain
    ranges: Ranges
    classes: tuple[str, ...]
    """Those of its logits, spelt as the monitor spells predictions."""

    def __post_init__(self) -> None:
        self.ranges.check_count(self.chain.inputs)
        if not len(self.classes) == len(set(self.classes) - {""}) == self.chain.classes:
            raise InputError(
                f"the network has {self.chain.classes} classes, which need as many different "
                f"names, got {', '.join(map(repr, self.classes))}"
            )

    @classmethod
    def read(
        cls,
        onnx_file: str | PathLike[str],
        ranges: str | PathLike[str] | Ranges | Mapping[str, Any],
        classes: Sequence[Any] | None = None,
    ) -> Self:
        """`ranges` is a CSV file, or maps each input's field to `(low, high)`, in input order.

        `classes` names the outputs. By default the file does, or else they are 0, 1 and so on.
        """
        # onnx is slow to import, and agents never need it.
        from driftsieve.networks.onnx_file import read_onnx

        return cls.of(read_onnx(Path(onnx_file)), cls.ranges_of(ranges), classes)

    @classmethod
    def of(cls, chain: Chain, ranges: Ranges, classes: Sequence[Any] | None = None) -> Self:
        named = (chain.labels or range(chain.classes)) if classes is None else classes
        codes, names = read_classes(pa.array(map(str, named), pa.string()))
        spelt = tuple("" if code == NO_TEXT else names[code][:LONGEST_TEXT] for code in codes)
        return cls(chain, ranges, spelt)

    @staticmethod
    def ranges_of(ranges: str | PathLike[str] | Ranges | Mapping[str, Any]) -> Ranges:
        from driftsieve.networks.ranges_file import read_ranges

        return (
            read_ranges(Path(ranges)) if isinstance(ranges, str | PathLike) else Ranges.of(ranges)
        )

    @cached_property
    def on_unit_box(self) -> Chain:
        return self.chain.on_unit_box(self.ranges)

    @cached_property
    def digest(self) -> str:
        """The same for two networks only if they give the same values."""
        layers = [array for layer in self.chain.layers for array in layer]
        shapes = [array.shape for array in layers]
        digest = sha256(repr((shapes, self.ranges.names, self.classes)).encode())
        for array in (*layers, self.ranges.low, self.ranges.high):
            digest.update(array.astype("<f8").tobytes())
        return digest.hexdigest()[:16]

    def inputs_of(self, errors: UserErrors) -> NDArray[np.float64]:
        """The rows' raw values in the order of the inputs, with NaN where there is no number."""
        columns = {name: column for column, name in enumerate(errors.fields)}
        padded = np.pad(errors.values, ((0, 0), (0, 1)), constant_values=np.nan)
        return padded[:, [columns.get(name, -1) for name in self.ranges.names]]

    def admit(self, errors: UserErrors) -> tuple[NDArray[np.float64], NDArray[np.object_]]:
        """The rows as points for `on_unit_box`, and for each `MEASURED` or why it cannot be."""
        points = self.ranges.to_unit(self.inputs_of(errors))
        outcomes = np.full(len(points), Outcome.INCOMPLETE, object)
        complete = np.flatnonzero((np.abs(points) < _FARTHEST_SHARE).all(axis=1))
        for row, answer in zip(complete, self.on_unit_box.predict(points[complete]), strict=True):
            agrees = self.classes[answer] == errors.predictions[row]
            outcomes[row] = Outcome.MEASURED if agrees else Outcome.DISAGREES
        return points, outcomes


def version_name(version: object) -> str:
    """A version as the monitor spells that of a record. None is for records without the field."""
    if version is None:
        return ""
    (code,), names = read_versions(pa.array([str(version)]))
    if code == NO_TEXT:
        raise InputError(f"{version!r} is no model version: in a record it counts as missing")
    return str(names[code][:LONGEST_TEXT])
