"""The same rows mean the same in every format, whether read as spelt or straight as numbers."""

import gc
import gzip
import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from streams.stream_helpers import meanings, reference_meaning, refusal, saved, seeded

from driftsieve.streams import text_file
from driftsieve.streams.batch import concat
from driftsieve.streams.files import open_stream
from driftsieve.streams.paths import Choice
from driftsieve.topics.reader import Record
from driftsieve.topics.records import Decoder

NESTED = [
    {"y": "a", "card": {"age": 3, "pin": 1}, "items": [{"price": 5.5}]},
    {"y": "b", "card": {"age": None, "pin": 2}, "items": []},
]
numbers = st.one_of(
    st.floats().map(repr),
    st.floats(allow_nan=False, allow_infinity=False).map("{:.25e}".format),
    st.integers().map(str),
    st.sampled_from(["", "?", "NA", " 2", "+.5", "1e999"]),
)
others = st.sampled_from(["5.", "true", "0x1F", "1_0", "NL", "-"])


def table_of(path, block=1 << 20, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_file, "BLOCK_BYTES", block)
        with open_stream(path, **options) as stream:
            batches = list(stream)
    names = concat(batches).columns
    return {name: [m for each in batches for m in meanings(each.column(name))] for name in names}


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@settings(seeded, max_examples=20)
@given(st.lists(numbers, min_size=12, max_size=20), st.lists(numbers | others, max_size=3))
def test_a_cell_means_the_same_to_the_last_bit_in_every_format(tmp_path, first, later):
    column = ["0.5", *first, *later]
    rows = "".join(f"{cell},1\n" for cell in column)
    pq.write_table(pa.table({"a": column}), tmp_path / "a.parquet")
    files = [
        saved(tmp_path / "a.csv", "a,y\n" + rows),
        saved(tmp_path / "a.arff", "@attribute a real\n@attribute y {1}\n@data\n" + rows),
        saved(tmp_path / "a.jsonl", json_lines({"a": cell, "y": 1} for cell in column)),
        tmp_path / "a.parquet",
    ]
    if "5." not in column:
        files.append(saved(tmp_path / "b.csv", "a;y\n" + rows.replace(",", ";").replace(".", ",")))
    expected = [repr(reference_meaning(cell)) for cell in column]
    for path in files:
        for choice in (None, Choice(("y",))):
            assert list(map(repr, table_of(path, 100, choice=choice)["a"])) == expected, path


def test_numbers_come_as_floats_and_can_still_be_had_as_spelt(tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 16)
    path = saved(tmp_path / "a.csv", "a,id\n" + "1.50,007\n?,008\n" * 9)
    with open_stream(path, choice=Choice(("id",))) as stream:
        *_, last = stream
    assert [column.type for column in last.columns.values()] == [pa.float64(), pa.string()]
    assert last.whole().column("a").to_pylist()[-2:] == ["1.50", "?"]


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ("1.000;2\n" + "1;2\n" * 30 + "1,5;2\n", "line 63: in column 'a', '1,5' is an unclear"),
        ("a;b\n", "line 32: the header appears again"),
        ("1\n", "line 32: expected 2 cells"),
    ],
)
def test_reading_numbers_directly_hides_no_fault(tmp_path, later, message):
    path = saved(tmp_path / "a.csv", "a;b\n" + "1;2\n" * 30 + later)
    assert message in refusal(path, block=8, choice=Choice())


@pytest.mark.parametrize(
    "choice", [Choice(("y",)), Choice(("y", "items.0.price"), ignore=("card.pin",))], ids=repr
)
def test_nested_fields_mean_what_they_mean_on_a_topic(tmp_path, choice):
    records = NESTED * 20
    messages = [Record(*[0] * len(Record._fields)) for _ in records]
    messages = [
        each._replace(key=None, headers=(), value=json.dumps(record).encode())
        for each, record in zip(messages, records, strict=True)
    ]
    (decoded,) = Decoder("json", choice).decode(messages)
    expected = {name: meanings(column) for name, column in decoded.batch.columns.items()}
    assert "card.age" in expected
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    for path in (saved(tmp_path / "a.jsonl", json_lines(records)), tmp_path / "a.parquet"):
        assert table_of(path, 200, choice=choice) == expected
        with open_stream(path, choice=choice) as stream:
            stream.require(*choice.named, *choice.ignore)


def test_json_lines_may_gain_and_lose_fields(tmp_path):
    records = [{"a": 1, "y": 0}] * 20 + [{"b": "x"}] * 20 + [{"a": float("nan"), "y": 1}]
    found = table_of(saved(tmp_path / "a.ndjson", json_lines(records)), 30, choice=Choice(("y",)))
    assert found["a"] == [1] * 20 + [None] * 21
    assert found["b"] == [None] * 20 + ["x"] * 20 + [None]


def test_long_ids_keep_their_digits_for_replay(tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 60)
    records = [{"id": 2**60 + number} for number in range(9)]
    with open_stream(saved(tmp_path / "a.jsonl", json_lines(records))) as stream:
        assert [record for batch in stream for record in batch.to_records()] == records


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", json.dumps(NESTED), ", line 1: the record is not a JSON object"),
        ("a.jsonl", '{"a": 1}\n\n{"a": \n', ", line 3: the record is not a JSON object"),
        ("a.jsonl", "{}\n" + '{"a":' * 40 + "1" + "}" * 40, ", line 2: the record is nested"),
        ("a.jsonl", "\n \n", ": the file is empty"),
        ("a.parquet", "a,b\n1,2\n", ": cannot be read as Parquet"),
    ],
)
def test_a_broken_file_is_refused(tmp_path, name, content, message):
    assert refusal(saved(tmp_path / name, content)).startswith(message)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("kind", ["csv", "arff", "jsonl", "parquet"])
def test_a_pipe_shows_its_format_by_its_start(tmp_path, kind, pack):
    pq.write_table(pa.table({"%a": [1.5], "y": ["x"]}), tmp_path / "a")
    content = {
        "csv": b"%a,y\n1.5,x\n",
        "arff": b"% c\n\n@RELATION r\n@attribute '%a' real\n@attribute y {x}\n@data\n1.5,x\n",
        "jsonl": b'{ "%a": 1.5, "y": "x"}\n',
        "parquet": (tmp_path / "a").read_bytes(),
    }[kind]
    reader, writer = os.pipe()
    os.write(writer, pack(content))
    os.close(writer)
    assert table_of(f"/dev/fd/{reader}") == {"%a": [1.5], "y": ["x"]}
    os.close(reader)


def test_a_batch_is_freed_without_the_garbage_collector(tmp_path):
    pq.write_table(pa.table({"a": range(100_000)}), tmp_path / "a.parquet")
    gc.collect()
    gc.disable()
    try:
        with open_stream(tmp_path / "a.parquet") as stream:
            held = [pa.total_allocated_bytes() for _ in stream]
    finally:
        gc.enable()
    assert held[-2] - held[1] < 100_000
