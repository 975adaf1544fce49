"""Times, as people write and read them. Ours are milliseconds since 1970."""

import re
import time
from datetime import UTC, datetime

from driftsieve.errors import InputError

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def now() -> int:
    return int(1000 * time.time())


def moment(milliseconds: int) -> str:
    """A producer can stamp a record with any number.

    >>> moment(1_800_000_000_000), moment(2**62)
    ('2027-01-15 08:00:00 UTC', '4611686018427387904 ms')
    """
    try:
        return f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (ValueError, OverflowError, OSError):
        return f"{milliseconds} ms"


def parse_moment(text: str) -> int:
    """An age such as `90m`, or an ISO 8601 time, which is in UTC unless it names another zone.

    >>> parse_moment("2027-01-15 08:00:00 UTC"), parse_moment("2027-01-15T09:00+01:00")
    (1800000000000, 1800000000000)
    """
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhdw])", text):
        return max(now() - int(1000 * float(age[1]) * _UNIT_SECONDS[age[2]]), 0)
    try:
        parsed = datetime.fromisoformat(text.removesuffix("UTC").strip())
        return max(int(1000 * parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()), 0)
    except (ValueError, OverflowError):
        raise InputError(
            f"expected an age such as 90m, 12h or 7d, or a time such as 2027-01-15T08:00; "
            f"got {text!r}"
        ) from None
