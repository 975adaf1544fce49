"""Tells from the warm-up which fields are plainly ids or times.

As a feature, such a field would drift for ever. The tests are strict, since a price that trends
or an hour that cycles must stay: those turn back now and then, and a counter or a clock does not.
"""

import re
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftsieve.streams.encoding import FieldInputs
from driftsieve.streams.reading import UNNAMED_INDEX

Role = Literal["id", "time", "amount"]
Values = NDArray[np.float64]

_LEAST_ROWS = 100
_PARTS = 10
_ONE_WAY_SHARE = 0.99
_COUNTING_SHARE = 0.05
"""Of the records, those at which a counter moves. Several in a row may share an order number."""
_LEAST_NAMED_MOVES = 10
_RETURNING_SHARE = 0.002
_SPELT_SHARE = 0.9
_EPOCH_SECONDS = (6e8, 4.2e9)
"""From 1989 to 2103."""
_EPOCH_SPAN = 0.02
"""About a year, as a share of the seconds since 1970."""
_LEAST_EPOCH_MOVES = 3
_LEAST_DAY_NUMBER = 10_000
_SHEET_DAYS = (32_874, 73_051)
"""From 1990 to 2100, as spreadsheets number days."""
_LONGEST_GAP_DAYS = 7
_YEAR_IN_DIGITS = 0.0005
"""As a share of a number such as 20240102."""

_ID_WORDS = frozenset(("id", "uuid", "guid"))
_PLACE_WORDS = frozenset(("idx", "index", "row", "seq", "offset"))
"""An id only as the whole name, since a `price_index` or a `byte_offset` is a measurement."""
_SERIAL_WORDS = frozenset(("no", "nr", "number", "key", "seq"))
_DATE_WORDS = frozenset(("date", "datetime", "timestamp", "ts", "epoch", "at"))
_TIME_WORDS = _DATE_WORDS | {"time", "t", "elapsed"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

_YEAR, _DAY, _MONTH_NAME = r"(19|2[01])\d\d", r"[0-3]?\d(st|nd|rd|th)?", r"[^\W\d]{3,10}\.?"
_CLOCK = r"[0-2]?\d:[0-5]\d(:[0-6]\d([.,]\d+)?)?"
_DATES = (
    rf"{_YEAR}[-/.年] ?{_DAY}[-/.月] ?{_DAY}",
    rf"{_YEAR}[-/](0\d|1[0-2]|W[0-5]\d|Q[1-4])$",
    rf"{_YEAR}[01]\d[0-3]\d[T _]\d{{4,6}}",
    rf"{_DAY}[-/.] ?{_DAY}[-/.] ?{_YEAR}",
    rf"({_DAY}/{_DAY}/|[0-3]\d[-.][0-3]\d[-.]|{_DAY}[- ][A-Z][a-z]{{2}}[- ])\d\d( |$)",
    rf"{_DAY}\.?[-/ ](de )?{_MONTH_NAME},?[-/ ](de )?{_YEAR}",
    rf"{_MONTH_NAME} +{_DAY},? ({_YEAR}|{_CLOCK})",
)
_DATE = re.compile(rf"({_MONTH_NAME},? )?({'|'.join(_DATES)})(?!(?<=\d)\d)")
_TIME_OF_DAY = re.compile(rf"{_CLOCK}( ?[AaPp][Mm]|Z|[+-][\d:]+)?$")
_UUID = re.compile(r"\{?[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}\}?$", re.IGNORECASE)
_AMOUNT = re.compile(r"[-+(]?([$€£¥₹]|[A-Z]{3} )? ?-?\d[\d.,' ]*(\s?[^\W\d]{1,4}|\s?[%$€£)])?$")
"""A number that is a text only for its unit or its commas. It is lost too, but can be mended."""
_DATE_IN_DIGITS = re.compile(rf"{_YEAR}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d\d){{0,3}}")


class _Name(NamedTuple):
    """What the words in a field's name suggest. That alone never sets it aside."""

    is_id: bool
    is_serial: bool
    is_date: bool
    is_clock: bool
    mentions_time: bool
    """As `response_time` does, which is no clock."""

    @classmethod
    def of(cls, name: str) -> "_Name":
        words = [word.lower() for word in _WORD.findall(name)] or [""]
        is_id = words[-1] in _ID_WORDS or _PLACE_WORDS.issuperset(words)
        is_date = words[-1] in _DATE_WORDS
        return cls(
            is_id=is_id,
            is_serial=is_id or words[-1] in _SERIAL_WORDS,
            is_date=is_date,
            is_clock=is_date or _TIME_WORDS.issuperset(words),
            mentions_time=not _TIME_WORDS.isdisjoint(words),
        )


def role_of(name: str, inputs: FieldInputs, values: Values) -> Role | None:
    """What the field is, if it is no feature. `values` are the encoded rows of the warm-up."""
    if name.startswith((UNNAMED_INDEX, "__index_level_0__")):
        return "id"
    numbers = values[:, inputs.of_numbers].ravel()
    numbers = numbers[~np.isnan(numbers)]
    _, categories = np.nonzero(values[:, inputs.of_texts] == 1)
    if len(categories) > len(numbers):
        return _role_of_texts(list(inputs.categories), categories, _Name.of(name))
    if len(numbers) < _LEAST_ROWS:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        return _role_of_numbers(numbers, _Name.of(name))


def _role_of_texts(texts: list[str], categories: NDArray[np.intp], name: _Name) -> Role | None:
    """`categories` count up in order of appearance, and past the `texts` for all later ones."""

    def are(pattern: re.Pattern[str]) -> bool:
        return sum(bool(pattern.match(text)) for text in texts) >= _SPELT_SHARE * len(texts)

    is_other = categories == len(texts)
    early, *_, late = np.array_split(categories, 3)
    has_left = is_other.any() or not np.isin(early, late).any() or (np.diff(categories) >= 0).all()
    # A few dates that are in use side by side, such as the versions of an API, are categories.
    are_side_by_side = not is_other.any() and len(np.intersect1d(early, late)) > 1
    if are(_DATE) and (name.is_clock or not are_side_by_side):
        return "time"
    moves_on = has_left and len(texts) > 2
    if are(_TIME_OF_DAY) and (moves_on or (name.is_clock and not are_side_by_side)):
        return "time"
    if moves_on and are(_UUID):
        return "id"
    later = is_other[is_other.argmax() :]
    # Records that are a little out of order bring the last of the first texts again.
    never_return = later[len(later) // _PARTS :].mean() >= 1 - _RETURNING_SHARE
    if len(later) < _LEAST_ROWS or not never_return:
        return None
    return "amount" if are(_AMOUNT) else "id"


def _role_of_numbers(numbers: Values, name: _Name) -> Role | None:
    is_whole, is_epoch = bool((numbers == np.floor(numbers)).all()), _is_epoch(numbers)
    if (is_epoch and name.mentions_time) or (is_whole and _are_recent_dates(numbers)):
        return "time"  # A fast stream's warm-up may be over before its clock has ticked.
    if is_whole and name.is_id and _differ(numbers):
        return "id"

    parts = np.array_split(numbers, _PARTS)
    rises = np.diff([np.sort(part)[len(part) // 2] for part in parts])
    if (rises > 0).all() or (rises < 0).all():  # Several senders put records a little out of order.
        if is_epoch or name.is_clock:
            return "time"
        is_dense = np.ptp(numbers) < 2 * len(numbers) and _differ(numbers)
        if is_whole and (name.is_serial or is_dense):
            return "id"

    steps = np.diff(numbers)
    ups, downs = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    moves, rising = ups + downs, numbers if ups >= downs else -numbers
    is_one_way = max(ups, downs) >= _ONE_WAY_SHARE * moves
    if not is_one_way or rising[-1] < np.median(rising) or rises.min() < 0 < rises.max():
        return None
    if (
        (name.mentions_time and moves >= _LEAST_NAMED_MOVES)
        or (name.is_date and numbers.min() >= _LEAST_DAY_NUMBER)
        or (is_epoch and moves >= _LEAST_EPOCH_MOVES)
        or (moves >= _LEAST_NAMED_MOVES and _are_sheet_days(numbers))
        or (moves and _are_dates(numbers[[0, -1]]))
    ):
        return "time"
    return "id" if is_whole and moves >= _COUNTING_SHARE * len(numbers) else None


def _are_dates(numbers: Values) -> bool:
    return all(_DATE_IN_DIGITS.fullmatch(f"{each:.0f}") for each in numbers)


def _are_recent_dates(numbers: Values) -> bool:
    """Dates of birth span years, and are a feature."""
    is_narrow = np.ptp(numbers) <= _YEAR_IN_DIGITS * numbers.min()
    return bool(is_narrow) and _are_dates(np.unique(numbers))


def _are_sheet_days(numbers: Values) -> bool:
    """Consecutive days or moments. A counter in this range is set aside just the same."""
    first, last = _SHEET_DAYS
    is_in_range = first <= numbers.min() and numbers.max() <= last
    return bool(is_in_range and np.abs(np.diff(numbers)).max() <= _LONGEST_GAP_DAYS)


def _is_epoch(numbers: Values) -> bool:
    """Whether they could be seconds since 1970, or thousandths of them, and so on."""
    low, high = numbers.min(), numbers.max()
    first, last = _EPOCH_SECONDS
    is_in_range = any(first <= low / unit <= last for unit in (1, 1e3, 1e6, 1e9))
    return bool(is_in_range and high - low <= _EPOCH_SPAN * low)


def _differ(numbers: Values) -> bool:
    return bool(np.diff(np.sort(numbers)).all())
