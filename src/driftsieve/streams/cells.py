"""What a cell means: a number, a text or nothing.

The meaning comes from the cell alone, never from a header, a column type or the neighbouring
cells. So `2` in a CSV file, a nominal `2` in an ARFF file and `2`, `2.0` or `"2"` in JSON are one
value, however the rows were cut into batches.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

NO_TEXT = -1

_MISSING_WORDS = pa.array(["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL"])
# Fewer than the missing words, because a source may well be called `NA`.
_NAMELESS = ("", "?", "nan", "NaN")
_TRUTH_WORDS = pa.array(["false", "true"])
# Exactly the spellings that Arrow casts to a float.
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan(\(\w*\))?)$"
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,99})(\.\d+)?([eE][+-]?\d{1,2})?", re.ASCII)
_SAMPLED_CELLS = 64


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


def read_cells(column: pa.Array) -> Cells:
    """Split a column into numbers and texts. True is 1; NaN and infinities are missing."""
    if _holds_numbers(column.type):
        return Cells(_finite(column), None)
    spelt = column.cast(pa.string())
    try:
        # A cast that fails is slow, so a few cells go first.
        spelt[:_SAMPLED_CELLS].cast(pa.float64())
        return Cells(_finite(spelt), None)
    except pa.ArrowInvalid:
        return _read_mixed(spelt)


def read_names(column: pa.Array) -> Texts:
    """Read a column of names, such as sources: `7`, `7.0` and `"7"` are all the name "7"."""
    return _read_names(column, lambda word: spell(json_value(word)))


def read_versions(column: pa.Array) -> Texts:
    """Likewise, but a text that is not how a number is printed stays whole: "1.10" is not "1.1"."""
    return _read_names(column, _version)


def read_classes(column: pa.Array) -> Texts:
    """Read labels or predictions: `1`, `1.0` and `true` are one class, as are `Yes` and `yes`."""
    if _holds_numbers(column.type):
        encoded = pa.array(_finite(column), from_pandas=True).dictionary_encode()
        codes = encoded.indices.fill_null(NO_TEXT).to_numpy()
        return Texts(codes, list(map(spell, encoded.dictionary.to_pylist())))
    codes, words = _distinct(column.cast(pa.string()))
    numbers, is_text = _interpret(words)
    names = [
        word.casefold() if text else spell(number)
        for word, number, text in zip(words.to_pylist(), numbers.tolist(), is_text, strict=True)
    ]
    labelled = is_text | ~np.isnan(numbers)
    return Texts(np.where(labelled[codes], codes, NO_TEXT), names)


def json_value(text: str) -> int | float | str:
    """The number that `text` spells in JSON, or else `text` itself, so that `007` stays whole."""
    match = _JSON_NUMBER.fullmatch(text)
    if match is None:
        return text
    return float(text) if match.lastindex else int(text)


def spell(value: object) -> str:
    """One spelling for equal values."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _read_names(column: pa.Array, name_of: Callable[[str], str]) -> Texts:
    codes, words = _distinct(column.cast(pa.string()))
    names = list(map(name_of, words.to_pylist()))
    named = np.array([name not in _NAMELESS for name in names], np.bool_)
    return Texts(np.where(named[codes], codes, NO_TEXT), names)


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
    checks = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null)
    return any(check(kind) for check in checks)


def _finite(column: pa.Array) -> NDArray[np.float64]:
    numbers = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _distinct(spelt: pa.Array) -> tuple[NDArray[np.int32], pa.Array]:
    encoded = spelt.fill_null("").dictionary_encode()
    return encoded.indices.to_numpy(), pc.utf8_trim_whitespace(encoded.dictionary)


def _interpret(words: pa.Array) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """For each word its number or NaN, and whether it is a text."""
    signed = pc.replace_substring(words, "\N{MINUS SIGN}", "-")
    is_number = pc.match_substring_regex(signed, _NUMBER)
    truth = pc.index_in(pc.ascii_lower(words), _TRUTH_WORDS)
    numbers = pc.coalesce(pc.if_else(is_number, signed, None), truth.cast(pa.string()))
    is_text = pc.and_not(numbers.is_null(), pc.is_in(words, _MISSING_WORDS))
    return _finite(numbers), is_text.to_numpy(zero_copy_only=False)


def _read_mixed(spelt: pa.Array) -> Cells:
    codes, words = _distinct(spelt)
    numbers, is_text = _interpret(words)
    if not is_text.any():
        return Cells(numbers[codes], None)
    return Cells(numbers[codes], Texts(np.where(is_text[codes], codes, NO_TEXT), words.to_pylist()))
