"""Records and labels as the join sees them."""

from collections.abc import Sequence
from typing import Any

import msgspec

PART_BITS = 24
"""A message may hold many rows. A row's place is its message's offset, then these bits."""


class Row(msgspec.Struct, gc=False):
    lane: int
    """The partition that it came from."""
    place: int
    time: int
    size: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]
    body: bytes
    """What it brings to the joined row, as a JSON object."""
    id: str = ""
    meaning: str = ""
    """A label's class, spelt in one way."""
    fault: str = ""
    """Why the row cannot be joined, if it cannot."""
    run: Any = None
    index: int = 0
    """Where its window keeps its state."""

    @property
    def offset(self) -> int:
        return self.place >> PART_BITS

    @property
    def part(self) -> int:
        """Its index in its message."""
        return self.place % (1 << PART_BITS)
