"""A password that does not show when the settings around it are printed or logged."""

import os
from dataclasses import dataclass
from pathlib import Path

import msgspec

from driftsieve.errors import InputError

_LONGEST_BYTES = 65_536


class Secret:
    """Text that is given, or read from a variable or a file when it is needed.

    So a component can share a settings file without holding the secrets of the others.

    >>> password = Secret("open sesame")
    >>> password, f"{password}", password.reveal()
    (Secret(***), 'Secret(***)', 'open sesame')
    """

    # Not a dataclass or a Struct, which encoders and pretty printers would take apart.
    __slots__ = ("_source",)

    def __init__(self, source: "str | Path | Variable") -> None:
        self._source = source

    def __repr__(self) -> str:
        return "Secret(***)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and self._source == other._source

    def __hash__(self) -> int:
        return hash(self._source)

    def reveal(self) -> str:
        match self._source:
            case Variable(name):
                text, place = os.environ.get(name, ""), f"the variable {name}"
            case Path() as path:
                text, place = _read(path), f"the file {path}"
            case _:
                text, place = self._source, "the settings"
        if not text:
            raise InputError(f"a secret should be in {place}, and there is none")
        # The clients' own errors would quote the character, or cut the secret short at it.
        if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
            raise InputError(f"the secret in {place} is not text in UTF-8")
        return text


@dataclass(frozen=True)
class Variable:
    """The environment variable that holds a secret."""

    name: str


def conceal(settings: msgspec.Struct, name: str) -> None:
    """A caller in Python may pass plain text, which would show in the settings' `repr`."""
    if isinstance(value := getattr(settings, name), str):
        msgspec.structs.force_setattr(settings, name, Secret(value))


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_LONGEST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the secret in {path}: {error.strerror}") from None
    if len(content) > _LONGEST_BYTES:
        raise InputError(f"{path} is too large for a secret: over {_LONGEST_BYTES:,} bytes")
    return content.decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
