"""Tells from the warm-up which fields are plainly ids or times.

As a feature, such a field would drift for ever. The tests are strict, since a price that trends
or an hour that cycles must stay: those turn back now and then, and a counter or a clock does not.
"""

import re
from typing import Literal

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
_LEAST_DAY_NUMBER = 10_000

_ID_WORDS = frozenset(("id", "idx", "index", "uuid", "guid", "row", "seq", "offset"))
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
_DATE_IN_DIGITS = re.compile(rf"{_YEAR}(0[1-9]|1[0-2])[0-3]\d(\d\d){{0,3}}")


def role_of(name: str, inputs: FieldInputs, values: Values) -> Role | None:
    """What the field is, if it is no feature. `values` are the encoded rows of the warm-up."""
    if name.startswith((UNNAMED_INDEX, "__index_level_0__")):
        return "id"
    numbers = values[:, inputs.of_numbers].ravel()
    numbers = numbers[~np.isnan(numbers)]
    _, categories = np.nonzero(values[:, inputs.of_texts] == 1)
    if len(categories) > len(numbers):
        return _role_of_texts(list(inputs.categories), categories)
    if len(numbers) < _LEAST_ROWS:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        return _role_of_numbers(numbers, [word.lower() for word in _WORD.findall(name)])


def _role_of_texts(texts: list[str], categories: NDArray[np.intp]) -> Role | None:
    """`categories` count up in order of appearance, and past the `texts` for all later ones."""

    def are(pattern: re.Pattern[str]) -> bool:
        return sum(bool(pattern.match(text)) for text in texts) >= _SPELT_SHARE * len(texts)

    if are(_DATE):
        return "time"
    is_other = categories == len(texts)
    moves_on = is_other.any() or (len(texts) > 2 and (np.diff(categories) >= 0).all())
    if moves_on and are(_TIME_OF_DAY):
        return "time"
    if moves_on and are(_UUID):
        return "id"
    later = is_other[is_other.argmax() :]
    never_return = len(later) >= _LEAST_ROWS and later.mean() >= 1 - _RETURNING_SHARE
    if not never_return:
        return None
    return "amount" if are(_AMOUNT) else "id"


def _role_of_numbers(numbers: Values, words: list[str]) -> Role | None:
    steps = np.diff(numbers)
    ups, downs = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    moves, is_whole = ups + downs, bool((numbers == np.floor(numbers)).all())
    is_one_way = max(ups, downs) >= _ONE_WAY_SHARE * moves
    is_counting = is_whole and is_one_way and moves >= _COUNTING_SHARE * len(numbers)
    is_epoch = _is_epoch(numbers)
    if is_whole and not _ID_WORDS.isdisjoint(words[-1:]) and (is_counting or _differ(numbers)):
        return "id"
    if not (is_one_way or is_epoch or is_whole):
        return None

    parts = np.array_split(numbers, _PARTS)
    rises = np.diff([np.sort(part)[len(part) // 2] for part in parts])
    if (rises > 0).all() or (rises < 0).all():  # Several senders put records a little out of order.
        if is_epoch:
            return "time"
        if is_whole and np.ptp(numbers) < 2 * len(numbers) and _differ(numbers):
            return "id"
    last = numbers[-1] if ups >= downs else -numbers[-1]
    has_turned = last < np.median(numbers if ups >= downs else -numbers)
    if not is_one_way or has_turned or ((rises > 0).any() and (rises < 0).any()):
        return None
    is_named = not _DATE_WORDS.isdisjoint(words[-1:])
    if moves >= _LEAST_NAMED_MOVES and not _TIME_WORDS.isdisjoint(words):
        return "time"
    if is_named and numbers.min() >= _LEAST_DAY_NUMBER:
        return "time"
    if moves and all(_DATE_IN_DIGITS.fullmatch(f"{end:.0f}") for end in numbers[[0, -1]]):
        return "time"
    return "id" if is_counting else None


def _is_epoch(numbers: Values) -> bool:
    """Whether they could be seconds since 1970, or thousandths of them, and so on."""
    low, high = numbers.min(), numbers.max()
    first, last = _EPOCH_SECONDS
    is_in_range = any(first <= low / unit <= last for unit in (1, 1e3, 1e6, 1e9))
    return bool(is_in_range and high - low <= _EPOCH_SPAN * low)


def _differ(numbers: Values) -> bool:
    return bool(np.diff(np.sort(numbers)).all())
