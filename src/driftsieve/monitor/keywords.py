"""A monitor's settings as the keywords of a Python call."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Literal, TypedDict

import msgspec

from driftsieve.errors import InputError
from driftsieve.monitor.settings import Evidence, MonitorSettings
from driftsieve.streams.arguments import Arguments

_FIELDS = ("label", "prediction", "source", "model_version", "id", "time")
_LISTS_OF_FIELDS = ("ignore", "keep_features")


class Keywords(TypedDict, total=False):
    """The fields of `MonitorSettings`, for type checkers. A column's name may be an integer."""

    label: str | int
    prediction: str | int | None
    source: str | int | None
    model_version: str | int | None
    id: str | int | None
    time: str | int | None
    ignore: Iterable[str | int]
    keep_features: Iterable[str | int]
    warm_up: int
    longest_burst: int
    false_verdicts_per_million: float
    without: Iterable[Evidence]
    epsilon_sample: int
    epsilon_of: Literal["built-in", "user"]
    learner: Literal["network", "tree"]
    error_detectors: Iterable[Any] | None
    epsilon_detectors: Iterable[Any] | None


def settings_of(settings: MonitorSettings | None, keywords: Mapping[str, Any]) -> MonitorSettings:
    """`settings`, or the defaults, with these changes."""
    if not isinstance(settings, MonitorSettings | None):
        raise InputError(
            f"expected MonitorSettings or keywords such as label=, got a {type(settings).__name__}"
        )
    known = MonitorSettings.__struct_fields__
    if unknown := [name for name in keywords if name not in known]:
        close = get_close_matches(unknown[0], known, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"the settings are {', '.join(known)}"
        raise InputError(f"bad monitor settings: there is no {unknown[0]!r}; {hint}")
    fields = msgspec.structs.asdict(settings) if settings else {}
    fields |= {name: _built_in(name, value) for name, value in keywords.items()}
    try:
        return msgspec.convert(fields, MonitorSettings)
    except msgspec.ValidationError as error:
        raise InputError(f"bad monitor settings: {error}") from error


def arguments_under(settings: MonitorSettings) -> Arguments:
    named = (settings.id, settings.time, *settings.ignore)
    unread = frozenset(name for name in named if name is not None)
    spelt = frozenset(settings.non_features) - unread
    return Arguments(settings.label, settings.prediction, unread, spelt)


def _built_in(name: str, value: Any) -> Any:
    """Without numpy's and pandas's types, and with fields named as a `Batch` names them."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        if name in _FIELDS:
            return str(value) if type(value) is tuple else value
        return list(map(str, value) if name in _LISTS_OF_FIELDS else value)
    return str(value) if name in _FIELDS and type(value) is int else value
