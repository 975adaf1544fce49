"""Rows are written out with every column, from any format into any other."""

import csv
import datetime
import decimal
import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import arff
from streams.stream_helpers import meanings, saved

from driftsieve.streams import text_file
from driftsieve.streams.batch import concat
from driftsieve.streams.files import open_stream
from driftsieve.streams.paths import Choice
from driftsieve.streams.row_files import Parts, row_file

RECORDS = [
    {"x": n / 7 if n % 5 else None, "zip": f"00{n}", "city": ["a b", "O'x%"][n % 2], "y": n % 2}
    for n in range(40)
]
EVENT = 'my,"file:1'


def source(folder, kind):
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(RECORDS), folder / "in.parquet")
        return folder / "in.parquet"
    lines = [json.dumps(record) for record in RECORDS]
    if kind == "csv":
        lines = [
            "x,zip,city,y",
            *(f"{r['x'] or '?'},{r['zip']},{r['city']},{r['y']}" for r in RECORDS),
        ]
    elif kind == "arff":
        types = {"x": "real", "zip": "string", "city": '{"a b","O\'x%",unused}', "y": "{0,1}"}
        lines = [*(f"@attribute {name} {kind}" for name, kind in types.items()), "@data"]
        lines += [f'{r["x"] or "?"},{r["zip"]},"{r["city"]}",{r["y"]}' for r in RECORDS]
    return saved(folder / f"in.{kind}", "\n".join(lines))


def copy(path, target, step=1, added=False, as_text=()):
    """Every `step`th row."""
    parts, start = Parts("y", as_text, ["event"] * added), 0
    with (
        open_stream(path, choice=Choice(("y",))) as stream,
        row_file(target, stream.reader, parts) as file,
    ):
        for batch in stream:
            rows = np.flatnonzero((start + np.arange(len(batch))) % step == 0)
            file.write(batch, rows, pa.repeat(EVENT, len(rows)) if added else None)
            start += len(batch)
    return target


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 100)


@pytest.mark.parametrize("added", [False, True])
@pytest.mark.parametrize("to", ["csv", "TSV", "jsonl.gz", "parquet", "arff"])
@pytest.mark.parametrize("kind", ["csv", "arff", "jsonl", "parquet"])
def test_any_format_into_any_other(tmp_path, kind, to, added):
    with open_stream(copy(source(tmp_path, kind), tmp_path / f"out.{to}", 3, added)) as stream:
        batch = concat(list(stream))
    assert list(batch.columns) == [*RECORDS[0], *["event"] * added]
    for name in ("x", "city", "y"):
        assert meanings(batch.column(name)) == [record[name] for record in RECORDS[::3]]
    assert batch.column("zip").to_pylist() == [record["zip"] for record in RECORDS[::3]]
    assert not added or set(batch.column("event").to_pylist()) == {EVENT}


@pytest.mark.parametrize("to", ["csv", "jsonl", "parquet", "arff"])
def test_a_file_with_no_rows_still_has_its_columns(tmp_path, to):
    target = tmp_path / f"out.{to}"
    parts = Parts("y", added=["event"])
    with open_stream(source(tmp_path, "csv")) as stream, row_file(target, stream.reader, parts):
        pass
    if to == "jsonl":
        assert target.read_bytes() == b""
    else:
        with open_stream(target) as stream:
            assert (stream.columns, list(stream)) == ([*RECORDS[0], "event"], [])


def test_nested_and_late_fields_of_json_lines_are_kept(tmp_path):
    lines = ['{"y": 1.50, "card": {"age": 3}, "items": [1, 2]}'] * 9 + ['{"y": 0, "late": true}']
    path = saved(tmp_path / "in.jsonl", "\r\n".join(lines))
    assert copy(path, tmp_path / "out.jsonl").read_text().splitlines() == lines
    with copy(path, tmp_path / "out.csv").open() as file:
        header, first, *_, last = csv.reader(file)
    assert header == ["y", "card.age", "items", "late"]
    assert (first, last) == (["1.5", "3", "[1,2]", ""], ["0", "", "", "true"])


def test_parquet_keeps_its_types_and_gives_them_up_without_loss(tmp_path):
    table = pa.table(
        {
            "y": pa.array(["a"]).dictionary_encode(),
            "small": pa.array([0.1], pa.float32()),
            "at": pa.array([1], pa.timestamp("ns")),
            "card": [{"since": datetime.date(2024, 1, 2), "limit": decimal.Decimal("1.50")}],
            "items": [[1, 2]],
            "raw": [b"\xff"],
        }
    )
    pq.write_table(table, path := tmp_path / "in.parquet")
    assert pq.read_table(copy(path, tmp_path / "out.parquet")) == pq.read_table(path)
    small, at = float(np.float32(0.1)), "1970-01-01 00:00:00.000000001"
    assert copy(path, tmp_path / "out.csv").read_text().splitlines() == [
        "y,small,at,card.since,card.limit,items,raw",
        f'a,{small},{at},2024-01-02,1.50,"[1,2]",/w==',
    ]
    card = {"since": "2024-01-02", "limit": 1.5}
    expected = {"y": "a", "small": small, "at": at, "card": card, "items": [1, 2], "raw": "/w=="}
    assert json.loads(copy(path, tmp_path / "out.jsonl").read_text()) == expected


def test_text_gets_the_narrowest_types_that_fit_its_last_row_too(tmp_path):
    content = "n,x,code,build,y\n" + "1,1,1,1.1,0\n" * 50 + "NA,0.5,a,1.10,1\n"
    path = saved(tmp_path / "in.csv", content)
    table = pq.read_table(copy(path, tmp_path / "out.parquet", as_text=["build"]))
    assert table.to_pylist()[-1] == {"n": None, "x": 0.5, "code": "a", "build": "1.10", "y": 1}
    assert table.schema.field("n").type == pa.int64()
    rows, meta = arff.loadarff(copy(path, tmp_path / "out.arff", as_text=["build"]))
    assert (len(rows), meta.types()) == (51, ["numeric"] * 2 + ["nominal"] * 3)


def test_arff_keeps_its_declarations_and_csv_its_unnamed_index(tmp_path):
    assert ",unused}" in copy(source(tmp_path, "arff"), tmp_path / "out.arff").read_text()
    path = saved(tmp_path / "in.csv", ",x,y\n" + "0,1.50,1\n" * 50)
    packed = copy(path, tmp_path / "out.csv.gz").read_bytes()
    assert gzip.decompress(packed) == path.read_bytes()
    assert copy(path, tmp_path / "other.csv.gz").read_bytes() == packed
