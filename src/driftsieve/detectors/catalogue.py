"""Every detector by name, for settings files and command lines.

>>> build("hddm-a", {"two_sided_test": True})
HDDMA(drift_confidence=0.001, warning_confidence=0.005, two_sided_test=True)
>>> entry = find("page_hinkley")
>>> entry.name, entry.accepts_real_values, entry.warns
('PageHinkley', True, False)
"""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from driftsieve import detectors
from driftsieve.detectors import RRBMDD, ScalarDetector, WarningDetector
from driftsieve.errors import InputError


@dataclass(frozen=True)
class Entry:
    kind: type[ScalarDetector] | type[RRBMDD]

    @property
    def name(self) -> str:
        """The class's name, which is also the one in events and snapshots."""
        return self.kind.__name__

    @property
    def takes(self) -> Literal["errors", "rates", "reals", "records"]:
        """0/1 errors, numbers that are clipped to [0, 1], any numbers, or features and labels."""
        return self.kind.takes if issubclass(self.kind, ScalarDetector) else "records"

    @property
    def accepts_real_values(self) -> bool:
        """Whether it takes a stream of numbers other than 0 and 1."""
        return self.takes in ("rates", "reals")

    @property
    def warns(self) -> bool:
        """Whether it has a warning zone."""
        return issubclass(self.kind, WarningDetector)

    @property
    def defaults(self) -> dict[str, Any]:
        """Every parameter, with its default."""
        return {name: p.default for name, p in inspect.signature(self.kind).parameters.items()}


def _key(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).casefold()


_ENTRIES = {
    _key(name): Entry(kind)
    for name in sorted(detectors.__all__)
    if inspect.isclass(kind := getattr(detectors, name))
    and issubclass(kind, ScalarDetector | RRBMDD)
    and not inspect.isabstract(kind)
}
NAMES = tuple(entry.name for entry in _ENTRIES.values())


def find(name: str) -> Entry:
    """The detector called `name`, whatever its case, hyphens, underscores and spaces."""
    if not isinstance(name, str) or _key(name) not in _ENTRIES:
        raise InputError(f"there is no detector {name!r}; choose from {', '.join(NAMES)}")
    return _ENTRIES[_key(name)]


def build(name: str, parameters: Mapping[str, Any] | None = None) -> ScalarDetector | RRBMDD:
    """A new detector. Parameters that are left out keep their defaults."""
    entry, given = find(name), parameters or {}
    for parameter in given:
        if parameter not in entry.defaults:
            known = ", ".join(entry.defaults)
            raise InputError(f"{entry.name} has no parameter {parameter!r}; it has {known}")
    try:
        return entry.kind(**given)
    except InputError as error:
        raise InputError(f"{entry.name}: {error}") from error


def build_scalar(name: str, parameters: Mapping[str, Any] | None = None) -> ScalarDetector:
    """`build`, for a place that has only a stream of single numbers to offer."""
    detector = build(name, parameters)
    if not isinstance(detector, ScalarDetector):
        raise InputError(f"{find(name).name} takes features and labels, not single numbers")
    return detector
