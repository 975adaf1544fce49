import datetime
import decimal
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams.stream_helpers import meanings, reference_meaning, seeded, spelt_out

from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch, concat, rebatch
from driftsieve.streams.cells import read_classes, read_names, read_versions

WORDS = ["", " ", "?", "NA", "n/a", "#N/A", "null", "None", "nan", "-inf", "Infinity", "TRUE"]
WORDS += ["false", "007", "1e999", "0x1F", "1_000", "1,5", " 2 ", "\N{MINUS SIGN}3", "Zürich"]
spellings = st.one_of(
    st.sampled_from(WORDS),
    st.text("0123456789+-.eE ", max_size=6),
    st.floats().map(repr),
    st.integers().map(str),
)
json_cells = st.one_of(spellings, st.none(), st.floats(), st.integers(), st.booleans())


def column_of(values):
    return Batch.of({"a": values}).column("a")


@seeded
@given(st.lists(spellings, max_size=20), st.sampled_from([0, 100]))
def test_spellings_mean_what_the_reference_says(cells, numbers_before):
    cells = ["1.5"] * numbers_before + cells
    expected = [reference_meaning(cell) for cell in cells]
    assert meanings(pa.array(cells, pa.string())) == expected
    assert [meanings(pa.array([cell]))[0] for cell in cells[-20:]] == expected[-20:]


@seeded
@given(st.lists(json_cells, min_size=1, max_size=12), st.integers(1, 5), st.integers(1, 5))
def test_json_values_mean_the_same_however_they_are_cut(cells, first_cut, second_cut):
    records = [{} if cell is None else {"a": cell} for cell in cells]
    parts = [Batch.of(records[i : i + first_cut]) for i in range(0, len(records), first_cut)]
    found = [value for b in rebatch(parts, second_cut) for value in meanings(b.column("a"))]
    assert found == [reference_meaning(cell) for cell in cells]


@seeded
@given(st.lists(spellings, min_size=1, max_size=12))
def test_file_cells_mean_the_same_after_a_trip_through_json(cells):
    spelt = pa.array(cells)
    sent = json.dumps(Batch.of({"a": spelt}).to_records(), allow_nan=False)
    received = Batch.from_records(json.loads(sent)).column("a")
    assert meanings(received) == meanings(spelt)
    assert spelt_out(read_classes(received)) == spelt_out(read_classes(spelt))
    assert spelt_out(read_names(received)) == spelt_out(read_names(spelt))


MIXED = ["2", "NL", None]
TYPED = {
    "large_string": (pa.array(MIXED, pa.large_string()), [2, "NL", None]),
    "string_view": (pa.array(MIXED, pa.string_view()), [2, "NL", None]),
    "dictionary": (pa.array(MIXED, pa.string_view()).dictionary_encode(), [2, "NL", None]),
    "chunked": (pa.chunked_array([["2"], ["NL", None]]), [2, "NL", None]),
    "categorical": (pd.Series(MIXED, dtype="category"), [2, "NL", None]),
    "pandas strings": (pd.Series(MIXED, dtype="string"), [2, "NL", None]),
    "objects with NA": (pd.Series([2, "NL", pd.NA], dtype=object), [2, "NL", None]),
    "objects with NaT": ([2, "NL", pd.NaT], [2, "NL", None]),
    "nullable integers": (pd.Series([2, 0, None], dtype="Int8"), [2, 0, None]),
    "numpy strings": (np.array(["2", "NL", ""]), [2, "NL", None]),
    "booleans": (np.array([True, False, True]), [1, 0, 1]),
    "float32": (np.array([0.1, np.inf, np.nan], "f4"), [float(np.float32(0.1)), None, None]),
    "decimals": ([decimal.Decimal("1.50"), None, None], [1.5, None, None]),
    "dates": ([datetime.date(2024, 1, 2), None, None], ["2024-01-02", None, None]),
}


@pytest.mark.parametrize(("values", "expected"), TYPED.values(), ids=TYPED)
def test_the_type_of_a_column_does_not_matter(values, expected):
    batch = Batch.of({"a": values})
    assert meanings(batch.column("a")) == expected
    assert meanings(batch.take([2, 0]).column("a")) == [expected[2], expected[0]]
    assert meanings(batch.take([]).column("a")) == []
    joined = concat([batch, Batch.of([{"a": "x"}]), Batch.of([{"b": 1}])])
    assert meanings(joined.column("a")) == [*expected, "x", None]
    sent = json.dumps(batch.to_records(), allow_nan=False)
    assert meanings(Batch.of(json.loads(sent)).column("a")) == expected


def test_classes_ignore_spelling_and_case():
    column = column_of([1, "1.0", True, " Yes", "yes", "?", None, "nan", 0.5])
    assert spelt_out(read_classes(column)) == ["1", "1", "1", "yes", "yes", None, None, None, "0.5"]


def test_names_keep_case_and_leading_zeros():
    column = column_of([7, "7.0", "007", "Eu", "NA", "", "?", None, float("nan")])
    assert spelt_out(read_names(column)) == ["7", "7", "007", "Eu", "NA", None, None, None, None]


@pytest.mark.parametrize("read", [read_names, read_versions])
def test_a_name_does_not_depend_on_its_neighbours(read):
    names = [(True, "true"), (np.False_, "false"), (-0.0, "0"), (1, "1"), (1.5, "1.5"), ("a", "a")]
    names += [(1e15, str(10**15)), (2**53 + 1, str(2**53 + 1)), (None, None)]
    for first, its_name in names:
        for second, other_name in names:
            parts = [Batch.of({"a": [first]}), Batch.of({"a": [second]})]
            together = [first, second], pd.Series([first, second], dtype=object)
            for column in (*map(column_of, together), concat(parts).column("a")):
                assert spelt_out(read(column)) == [its_name, other_name], (first, second)


def test_frames_tables_arrays_and_records_give_the_same_batch():
    records = [{"x0": 1.5, "x1": 2.0}, {"x0": 3.0, "x1": 4.0}]
    frame = pd.DataFrame(records, index=[9, 4])
    for data in (records, frame, pa.Table.from_pylist(records), frame.to_numpy()):
        assert Batch.of(data).to_records() == records


def test_records_without_fields_still_count():
    assert Batch.of([{}, {}]).to_records() == [{}, {}]


def test_rebatch_cuts_exactly():
    parts = [Batch.of({"a": np.arange(a, b)}) for a, b in [(0, 1), (1, 1), (1, 9), (9, 10)]]
    cut = [batch.column("a").to_pylist() for batch in rebatch(parts, 4)]
    assert cut == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ({"a": 1}, "put a single record in a list"),
        ([{"a": {"b": 1}}], "must be flat"),
        ([{"a": 1}, {"a": [1]}], "must be flat"),
        ({"a": [b"\xff"]}, "'a' holds neither numbers nor text"),
        ({"a": np.array([1j])}, "'a' holds neither numbers nor text"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "must differ"),
        (3, "got int"),
    ],
)
def test_unusable_data_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        Batch.of(data)
