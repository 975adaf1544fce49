"""Counts and names in a sentence."""

from collections.abc import Sequence

_MOST_NAMES, _LONGEST_NAME = 20, 100


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(names: Sequence[str]) -> str:
    """In quotes, so that a source called 4 is not read as four sources."""
    shown = (n if len(n) <= _LONGEST_NAME else f"{n[:_LONGEST_NAME]}…" for n in names[:_MOST_NAMES])
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(f'"{name}"' for name in shown) + more
