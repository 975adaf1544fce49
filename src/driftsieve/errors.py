"""Errors that a user can act on. The command line prints each as one line."""


class DriftsieveError(Exception):
    """A failure whose message names its cause and its place."""


class InputError(DriftsieveError, ValueError):
    """Data or settings that driftsieve cannot use."""
