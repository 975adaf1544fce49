"""One column, from whichever library holds it, as an Arrow array with the same meaning."""

import datetime
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftsieve.errors import InputError

_FLOAT, _TEXT = pa.float64(), pa.string()
_PLAIN_TYPES = frozenset(kind.id for kind in (_FLOAT, _TEXT, pa.int64(), pa.bool_(), pa.null()))
_OTHER_TEXTS = (
    pa.string_view(),
    pa.large_string(),
    pa.binary(),
    pa.large_binary(),
    pa.binary_view(),
)
_MIXTURES = {frozenset((float, int)): _FLOAT, frozenset((float, str)): _TEXT}
"""Those that often fit one type: a float among texts is usually the NaN of a missing one."""
_TYPES = {float: _FLOAT, str: _TEXT, int: pa.int64(), bool: pa.bool_()}
_SPELT_BY_ARROW = (datetime.date, datetime.time, datetime.timedelta, bytes)
_NUMPY_TIMES = (np.datetime64, np.timedelta64)
# How Python, numpy and pandas print an absent value.
_ABSENT = ("None", "nan", "<NA>", "NaT")
_FLOAT_BITS = 1024
_NO_SUCH_TYPE = (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError)


def to_arrow(name: str, values: Any) -> pa.Array:
    """From a sequence, a numpy array, a tensor, a pandas or polars series, or an Arrow array."""
    try:
        return _plain(name, _converted(name, values))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError) as error:
        raise InputError(f"column {name!r} holds neither numbers nor text: {error}") from None


def is_scalar(value: Any) -> bool:
    """Whether this is one cell's value, and not a column of them."""
    return (
        isinstance(value, str | bytes)
        or not hasattr(value, "__len__")
        or getattr(value, "ndim", None) == 0
    )


def has(data: Any, attribute: str) -> bool:
    """Tells libraries apart without importing them. A data frame's columns do not count."""
    return hasattr(type(data), attribute)


def as_numpy(values: Any) -> Any:
    """A tensor or a sparse matrix as a numpy array, and anything else as it is."""
    if has(values, "detach"):
        values = values.detach().cpu().to_dense()
        return (values.double() if values.is_floating_point() else values).numpy()
    return values.toarray() if has(values, "toarray") else values


def _converted(name: str, values: Any) -> pa.Array | pa.ChunkedArray:
    if type(values) is list:
        return _of_objects(name, values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values := as_numpy(values), np.ndarray) and values.ndim:
        return _of_numpy(name, values)
    if is_scalar(values):
        raise InputError(f"column {name!r} must be a sequence; put a single record in a list")
    if isinstance(values, Mapping | Set):
        raise InputError(f"column {name!r} must be a sequence, got a {type(values).__name__}")
    if len(getattr(values, "shape", ())) > 1:
        return _of_numpy(name, np.asarray(values))
    if has(values, "to_arrow") and str(values.dtype) not in ("Object", "Int128", "UInt128"):
        return values.to_arrow()
    if has(values, "isna") and not has(values, "levels"):
        if isinstance(values.dtype, np.dtype):
            return _of_numpy(name, values.to_numpy())
        return _of_pandas(name, getattr(values, "array", values))
    return _of_objects(name, list(values))


def _of_numpy(name: str, values: np.ndarray[Any, Any]) -> pa.Array:
    if values.ndim > 1:
        if values.size != len(values):
            raise InputError(
                f"column {name!r} must have one value a row, got shape {values.shape}; "
                "turn scores or one-hot classes into classes with argmax"
            )
        values = (values.A if isinstance(values, np.matrix) else values).reshape(-1)
    kind = values.dtype.kind
    if kind == "O":
        return _of_objects(name, values.tolist())
    if kind == "f":
        values = values.astype(float, copy=False)
    elif kind == "M" and np.datetime_data(values.dtype)[0] in ("Y", "M", "W", "h", "m"):
        values = values.astype("datetime64[s]")
    elif not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder())
    return pa.array(values, from_pandas=True)


def _of_pandas(name: str, values: Any) -> pa.Array | pa.ChunkedArray:
    dtype = values.dtype
    if hasattr(dtype, "categories"):
        return to_arrow(name, values.categories).take(pa.array(values.codes, mask=values.codes < 0))
    if dtype.name.startswith(("period", "interval")):
        return _spelt(name, values)
    if has(values, "__arrow_array__"):
        return values.__arrow_array__()
    if hasattr(dtype, "tz"):
        return pa.array(values)
    return _of_numpy(name, np.asarray(values))


def _of_objects(name: str, values: list[Any]) -> pa.Array:
    """Arrow guesses only among values of one kind, lest a cell's meaning hang on its neighbours."""
    kinds = set(map(type, values)) - {type(None)}
    try:
        if len(kinds) > 1:
            if known := _MIXTURES.get(frozenset(kinds)):
                return pa.array(values, known, from_pandas=True)
        elif not kinds:
            return pa.nulls(len(values))
        elif known := _TYPES.get(kind := kinds.pop()):
            return pa.array(values, known, from_pandas=True)
        elif _is_guessed_well(kind, values):
            return pa.array(values, from_pandas=True)
    except _NO_SUCH_TYPE:
        pass
    # Arrow has no type for numbers among texts, but their spellings mean the same.
    return _spelt(name, values)


def _is_guessed_well(kind: type, values: list[Any]) -> bool:
    if issubclass(kind, datetime.datetime):
        return len({value.tzinfo for value in values if value is not None}) == 1
    return issubclass(kind, (np.generic, *_SPELT_BY_ARROW)) and kind not in _NUMPY_TIMES


def _plain(name: str, array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The same values in a type that every kernel takes, and whose spelling loses nothing."""
    if isinstance(array, pa.ChunkedArray):
        chunks = [_plain(name, chunk) for chunk in array.chunks] or [pa.nulls(0)]
        return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    kind = array.type
    if kind.id in _PLAIN_TYPES:
        return array
    if isinstance(kind, pa.BaseExtensionType):
        return _spelt(name, array.to_pylist())
    if pa.types.is_run_end_encoded(kind):
        return _plain(name, pc.run_end_decode(array))
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        raise _not_flat(name)
    if pa.types.is_dictionary(kind):
        return _plain(name, array.dictionary).take(array.indices)
    if pa.types.is_floating(kind):
        return array.cast(_FLOAT)
    return array.cast(_TEXT) if kind in _OTHER_TEXTS else array


def _spelt(name: str, values: Iterable[Any]) -> pa.Array:
    return pa.array([_spelling(name, value) for value in values], _TEXT)


def _spelling(name: str, value: Any) -> str | None:
    if isinstance(value, str):
        return value
    if not isinstance(value, float | int | Decimal | None):
        if isinstance(value, _NUMPY_TIMES):
            return _of_numpy(name, np.array([value])).cast(_TEXT)[0].as_py()  # type: ignore[no-any-return]
        if getattr(value, "ndim", None) == 0:
            value = value.tolist()
        if isinstance(value, _SPELT_BY_ARROW) and str(value) not in _ABSENT:
            return str(pa.array([value]).cast(_TEXT)[0])
        if isinstance(value, Iterable) and not isinstance(value, str):
            raise _not_flat(name)
    if isinstance(value, int) and value.bit_length() > _FLOAT_BITS:
        return None  # It is infinite as a float, and may be too long for Python to spell.
    spelt = str(value)
    return None if spelt in _ABSENT else spelt.lower() if type(value) is bool else spelt


def _not_flat(name: str) -> InputError:
    return InputError(f"column {name!r} holds lists or objects; records must be flat")
