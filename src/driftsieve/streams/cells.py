"""What a cell means: a number, a text or nothing.

The meaning comes from the cell alone, never from a header, a column type or the neighbouring
cells. So `2` in a CSV file, a nominal `2` in an ARFF file and `2`, `2.0` or `"2"` in JSON are one
value, however the rows were cut into batches.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

NO_TEXT = -1
MISSING_WORDS = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL")

_MISSING_WORDS = pa.array(MISSING_WORDS)
# Fewer than the missing words, because a source may well be called `NA`.
_NAMELESS = ("", "?", "nan", "NaN")
_TRUTH_WORDS = pa.array(["false", "true"])
# Exactly the spellings that Arrow casts to a float.
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan(\(\w*\))?)$"
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,99})(\.\d+)?([eE][+-]?\d{1,2})?", re.ASCII)
_SAMPLED_CELLS = 64
_FEW_WORDS, _MOST_REMEMBERED, _LONGEST_REMEMBERED = 256, 20_000, 100
_FLOAT, _TEXT = pa.float64(), pa.string()


class Texts(NamedTuple):
    """For each row an index into `values`, or `NO_TEXT`.

    `values` may repeat a text, and may hold entries to which no row points.
    """

    codes: NDArray[np.int32]
    values: list[str]

    def take(self, rows: Any) -> "Texts":
        return Texts(self.codes[rows], self.values)


class Cells(NamedTuple):
    """A column by meaning. `numbers` is NaN where the cell is a text or missing."""

    numbers: NDArray[np.float64]
    texts: Texts | None

    def take(self, rows: Any) -> "Cells":
        return Cells(self.numbers[rows], self.texts and self.texts.take(rows))


class _Words(NamedTuple):
    """For each of a column's distinct spellings."""

    trimmed: list[str]
    numbers: NDArray[np.float64]
    is_text: NDArray[np.bool_]


_remembered: dict[str, tuple[str, float, bool]] = {}
"""Categories come again in every batch, and a look-up costs far less than Arrow's kernels."""


def read_cells(column: pa.Array) -> Cells:
    """Split a column into numbers and texts. True is 1; NaN and infinities are missing."""
    if _holds_numbers(column.type):
        return Cells(_finite(column), None)
    spelt = _spelt(column)
    # A cast that fails is slow, so a look at the first cell and a cast of a few go first.
    if not (len(spelt) and (spelt[0].as_py() or "")[:1].isalpha()):
        with suppress(pa.ArrowInvalid):
            spelt[:_SAMPLED_CELLS].cast(_FLOAT)
            return Cells(_finite(spelt), None)
    codes, words = _distinct(spelt)
    trimmed, numbers, is_text = _meanings(words)
    if is_text.all():
        return Cells(np.full(len(codes), np.nan), Texts(codes, trimmed) if trimmed else None)
    texts = Texts(_where(is_text, codes), trimmed) if is_text.any() else None
    return Cells(numbers.take(codes), texts)


def spells_numbers(spelt: pa.Array) -> bool:
    """Whether each cell is a number in digits, or missing."""
    for cells in (spelt[:_SAMPLED_CELLS], spelt):
        try:
            pc.ascii_trim(cells.filter(pc.invert(pc.is_in(cells, _MISSING_WORDS))), " ").cast(
                _FLOAT
            )
        except pa.ArrowInvalid:
            return False
    return True


def read_names(column: pa.Array) -> Texts:
    """Read a column of names, such as sources: `7`, `7.0` and `"7"` are all the name "7"."""
    return _read_names(column, lambda word: spell(json_value(word)))


def read_versions(column: pa.Array) -> Texts:
    """Likewise, but a text that is not how a number is printed stays whole: "1.10" is not "1.1"."""
    return _read_names(column, _version)


def read_classes(column: pa.Array) -> Texts:
    """Read labels or predictions: `1`, `1.0` and `true` are one class, as are `Yes` and `yes`."""
    if _holds_numbers(column.type):
        encoded = pa.array(_finite(column)).dictionary_encode()
        codes, numbers = encoded.indices.to_numpy(), encoded.dictionary.to_numpy()
        return Texts(_where(~np.isnan(numbers), codes), list(map(spell, numbers.tolist())))
    codes, words = _distinct(_spelt(column))
    trimmed, numbers, is_text = _meanings(words, numbers_too=True)
    names = [
        word.casefold() if text else spell(number)
        for word, number, text in zip(trimmed, numbers.tolist(), is_text, strict=True)
    ]
    return Texts(_where(is_text | ~np.isnan(numbers), codes), names)


def json_value(text: str) -> int | float | str:
    """The number that `text` spells in JSON, or else `text` itself, so that `007` stays whole."""
    match = _JSON_NUMBER.fullmatch(text)
    if match is None:
        return text
    return float(text) if match.lastindex else int(text)


def json_values(spelt: pa.Array) -> list[Any]:
    """`json_value` of each text, and None for a null. A column of numbers is parsed whole."""
    is_number = pc.match_substring_regex(spelt, f"^(?:{_JSON_NUMBER.pattern})$")
    texts = spelt.to_pylist()
    if is_number.true_count == len(texts):
        return list(msgspec.json.decode(f"[{','.join(texts)}]"))
    return [None if text is None else json_value(text) for text in texts]


def spell(value: object) -> str:
    """One spelling for equal values."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _read_names(column: pa.Array, name_of: Callable[[str], str]) -> Texts:
    codes, words = _distinct(_spelt(column))
    names = list(map(name_of, pc.utf8_trim_whitespace(words).to_pylist()))
    named = np.array([name not in _NAMELESS for name in names], np.bool_)
    return Texts(_where(named, codes), names)


def _version(word: str) -> str:
    number = -0.0 if word == "-0" else json_value(word)
    # A number reaches a column of texts as Python prints it, or as Arrow does.
    if isinstance(number, float) and word in (
        str(number),
        pa.scalar(number).cast("string").as_py(),
    ):
        return spell(number)
    return word


def _holds_numbers(kind: pa.DataType) -> bool:
    if kind.id in (_FLOAT.id, _TEXT.id):
        return bool(kind.id == _FLOAT.id)
    checks = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null)
    return any(check(kind) for check in checks)


def _spelt(column: pa.Array) -> pa.Array:
    return column if column.type == _TEXT else column.cast(_TEXT)


def _finite(column: pa.Array) -> NDArray[np.float64]:
    """It may be Arrow's own memory, which cannot be written to."""
    floats = column if column.type == _FLOAT else column.cast(_FLOAT, safe=False)
    numbers: NDArray[np.float64] = floats.to_numpy(zero_copy_only=False)
    is_infinite = np.isinf(numbers)
    return np.where(is_infinite, np.nan, numbers) if is_infinite.any() else numbers


def _where(is_kept: NDArray[np.bool_], codes: NDArray[np.int32]) -> NDArray[np.int32]:
    """The codes of the kept words, and `NO_TEXT` for the others."""
    return codes if is_kept.all() else np.where(is_kept.take(codes), codes, NO_TEXT)


def _distinct(spelt: pa.Array) -> tuple[NDArray[np.int32], pa.Array]:
    encoded = (spelt.fill_null("") if spelt.null_count else spelt).dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary


def _meanings(words: pa.Array, *, numbers_too: bool = False) -> _Words:
    """Many words that are all numbers stay unspelt, unless `numbers_too`."""
    if not 0 < len(words) <= _FEW_WORDS:
        trimmed, numbers, is_text = _interpret(words)
        return _Words(trimmed.to_pylist() if numbers_too or is_text.any() else [], numbers, is_text)
    spellings = words.to_pylist()
    known: list[Any] = list(map(_remembered.get, spellings))
    if None in known:
        trimmed, numbers, is_text = _interpret(words)
        known = list(zip(trimmed.to_pylist(), numbers.tolist(), is_text.tolist(), strict=True))
        if len(_remembered) > _MOST_REMEMBERED:
            _remembered.clear()
        pairs = zip(spellings, known, strict=True)
        _remembered.update(pair for pair in pairs if len(pair[0]) <= _LONGEST_REMEMBERED)
    texts, values, flags = zip(*known, strict=True)
    return _Words(list(texts), np.array(values), np.array(flags))


def _interpret(spelt: pa.Array) -> tuple[pa.Array, NDArray[np.float64], NDArray[np.bool_]]:
    """Each word without space around it, its number or NaN, and whether it is a text."""
    words = pc.utf8_trim_whitespace(spelt)
    signed = pc.replace_substring(words, "\N{MINUS SIGN}", "-")
    is_number = pc.match_substring_regex(signed, _NUMBER)
    truth = pc.index_in(pc.ascii_lower(words), _TRUTH_WORDS)
    numbers = pc.coalesce(pc.if_else(is_number, signed, None), truth.cast(_TEXT))
    is_text = pc.and_not(numbers.is_null(), pc.is_in(words, _MISSING_WORDS))
    return words, _finite(numbers), is_text.to_numpy(zero_copy_only=False)
