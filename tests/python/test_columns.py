"""Columns of every library mean what their spelling in a file means."""

import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from streams.stream_helpers import meanings

from driftsieve import InputError
from driftsieve.streams.columns import to_arrow

MOMENT = datetime.datetime(2024, 1, 2, 3, 4, 5)
SPELT_MOMENT = "2024-01-02 03:04:05.000000"
MOMENTS = pd.Series([MOMENT, None], dtype="datetime64[us]")
COLUMNS = {
    "bins": (pd.cut(pd.Series([1, None]), [0, 3]), "(0, 3]"),
    "periods": (MOMENTS.dt.to_period("M"), "2024-01"),
    "moments": (MOMENTS, SPELT_MOMENT),
    "zoned moments": (MOMENTS.dt.tz_localize("UTC"), f"{SPELT_MOMENT}Z"),
    "sparse": (pd.Series([1.5, None], dtype="Sparse[float]"), 1.5),
    "nullable truths": (pd.Series([True, None], dtype="boolean"), 1),
    "nullable floats": (pd.Series([1.5, None], dtype="Float32"), 1.5),
    "backed by Arrow": (pd.Series([2, None], dtype="int32[pyarrow]"), 2),
    "mixed categories": (pd.Categorical([2, None], categories=["a", 2]), 2),
    "a frame of one column": (pd.DataFrame({"y": [2, None]}), 2),
    "polars enum": (pl.Series(["a", None], dtype=pl.Enum(["b", "a"])), "a"),
    "polars decimals": (pl.Series([decimal.Decimal("1.50"), None]), 1.5),
    "polars objects": (pl.Series(["a", None], dtype=pl.Object), "a"),
    "polars wide integers": (pl.Series([2, None], dtype=pl.Int128), 2),
    "half floats": (np.array([1.5, np.nan], "f2"), 1.5),
    "big-endian": (np.ma.array([2, 3], ">i4", mask=[0, 1]), 2),
    "masked floats": (np.ma.array([1.5, 3], mask=[0, 1]), 1.5),
    "masked objects": (np.ma.array(["a", 3], object, mask=[0, 1]), "a"),
    "the masked constant": ([2, np.ma.masked], 2),
    "months": (np.array(["2024-01", "NaT"], "M8[M]"), "2024-01-01 00:00:00"),
    "a column vector": (np.array([[2], [np.nan]]), 2),
    "UUIDs": (pa.array([bytes(16), None], pa.uuid()), str(uuid.UUID(int=0))),
    "runs": (pc.run_end_encode(pa.array([2, None])), 2),
    "chunks": (
        pa.chunked_array([pa.array([c], "str").dictionary_encode() for c in ("a", None)]),
        "a",
    ),
    "an integer too long to spell": ([2, 10**5000], 2),
}


@pytest.mark.parametrize(("values", "first"), COLUMNS.values(), ids=COLUMNS)
def test_a_value_and_a_gap_keep_their_meaning(values, first):
    assert meanings(to_arrow("a", values)) == [first, None]


def test_no_python_value_means_something_else_beside_another():
    values = [np.float32(0.1), np.int8(3), 2**40 + 1, 0.5, "a", b"b", True, None, pd.NA, pd.NaT]
    values += [MOMENT, MOMENT.date(), MOMENT.replace(tzinfo=datetime.UTC), pd.Timestamp(MOMENT)]
    values += [np.datetime64("2024-01-02"), datetime.timedelta(1), decimal.Decimal("1.25")]
    alone = [(value, meanings(to_arrow("a", [value]))) for value in values]
    for first, its_meaning in alone:
        for second, other in alone:
            assert meanings(to_arrow("a", [first, second])) == its_meaning + other, (first, second)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.eye(2), "one value a row.*argmax"),
        ({1, 2}, "must be a sequence, got a set"),
        ({0: 1.5}, "must be a sequence, got a dict"),
        (pl.Series([[1]]), "must be flat"),
        (pd.MultiIndex.from_tuples([(1, 2)]), "must be flat"),
        ([pa.MonthDayNano([1, 1, 1])], "must be flat"),
        (["\ud800"], "neither numbers nor text"),
    ],
)
def test_what_is_no_column_is_refused_by_name(values, cause):
    with pytest.raises(InputError, match=f"column 'a' .*{cause}"):
        to_arrow("a", values)
