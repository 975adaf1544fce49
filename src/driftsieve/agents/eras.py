"""Keeps ids apart when a partition is reset, and its positions start again at 0."""

import msgspec


class Era(msgspec.Struct, frozen=True):
    """A partition's life since its last reset.

    >>> Era().stamp("payments:3:1200"), Era(1800000000).stamp("payments:3:1200")
    ('payments:3:1200', 'payments~1800000000:3:1200')
    """

    number: int = 0
    """When it began, in seconds since 1970, or 0 for the first."""
    earlier_offsets: int = 0
    """Records before this offset were judged in earlier eras."""

    def stamp(self, identifier: str) -> str:
        return identifier.replace(":", f"~{self.number}:", 1) if self.number else identifier


def era_of(identifier: str) -> int:
    return int(identifier.partition(":")[0].partition("~")[2] or 0)
