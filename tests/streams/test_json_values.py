"""A cell goes onto a topic as the same value, whatever its neighbours are."""

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st
from streams.stream_helpers import seeded

from driftsieve.streams.batch import Batch

ODD = ["-0", "-0.0", "1E5", "1e100", "007", " 1", "1\n", "1,2", "9" * 100, str(2**64), "", None]
CELLS = st.sampled_from(ODD) | st.floats().map(repr) | st.integers().map(str)


def sent(cells):
    batch = Batch({"x": pa.array(cells, pa.string())}, len(cells))
    return [repr(record["x"]) for record in batch.to_records()]


@settings(seeded, max_examples=100)
@given(st.lists(CELLS, max_size=3))
def test_a_column_of_numbers_gives_what_they_give_beside_a_text(cells):
    assert sent(cells) == sent([*cells, "word"])[:-1]
