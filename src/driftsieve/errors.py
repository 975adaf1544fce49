"""Errors that a user can act on. The command line prints each as one line."""

COMPILING = "driftsieve is compiling its kernels for a first run, which can take a minute."


class DriftsieveError(Exception):
    """A failure whose message names its cause and its place."""


class InputError(DriftsieveError, ValueError):
    """Data or settings that driftsieve cannot use."""


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in text)
