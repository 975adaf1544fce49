"""JSON and Arrow: paths, limits, and that a record means the same whatever it is decoded with."""

import itertools
import json
import random
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from support.formats import arrow_message

from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch
from driftsieve.streams.cells import NO_TEXT, read_cells, read_versions
from driftsieve.streams.paths import Choice
from driftsieve.topics.reader import Record
from driftsieve.topics.records import Decoder

NESTED = {
    "y": {"fraud": 1, "by": "ann"},
    "card": {"age": 3, "home": {"country": "NL"}},
    "items": [{"price": 5}, {"price": 7}],
}
CARD = {"card.age": 3, "card.home.country": "NL"}


def records_of(values):
    return [Record(offset, 0, None, value, []) for offset, value in enumerate(values)]


@pytest.mark.parametrize("kind", ["json", "arrow"])
@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        (Choice(), {"y.fraud": 1, "y.by": "ann"} | CARD),
        (Choice(named=("y.fraud",), ignore=("y", "card.home")), {"y.fraud": 1, "card.age": 3}),
        (Choice(named=("y.fraud",), features=("card",)), {"y.fraud": 1} | CARD),
        (
            Choice(features=("card", "items.1"), ignore=("card.home",)),
            {"card.age": 3, "items.1.price": 7},
        ),
        (Choice(features=("items",)), {"items.0.price": 5, "items.1.price": 7}),
        (Choice(named=("items.0.price",), ignore=("y",)), {"items.0.price": 5} | CARD),
    ],
)
def test_paths_choose_fields(kind, choice, expected):
    as_arrow = arrow_message(pa.Table.from_pylist([NESTED]))
    records = records_of([as_arrow if kind == "arrow" else json.dumps(NESTED).encode()] * 60)
    decoder = Decoder(kind, choice)
    assert decoder.rows_of(records[0]) == [expected]
    for _ in range(2):  # The second time, JSON has a known shape.
        assert [each.batch.to_records() for each in decoder.decode(records)] == [[expected] * 60]


def test_a_key_that_spells_a_path_is_chosen_as_the_nested_field_is():
    nested = {"a": {"b": {"c": 1, "d": 2}, "bc": 3}, "ab": 4}
    partly = {"a": {"b.c": 1, "b.d": 2, "bc": 3}, "ab": 4}
    flat, paths = Choice().flat(nested), ["a", "a.b", "a.b.c", "ab"]
    assert Choice(ignore=("a",)).flat(flat) == {"ab": 4}
    for parts in itertools.product("nfi-", repeat=len(paths)):
        choice = Choice(
            *(tuple(p for p, its in zip(paths, parts, strict=True) if its == n) for n in "nfi")
        )
        assert choice.flat(flat) == choice.flat(partly) == choice.flat(nested), choice
        assert list(filter(choice.keeps, flat)) == list(choice.flat(nested))


ODD_VALUES = [
    *b'null true 7 -0.0 1e999 NaN "7" "1.10" "high" [] [1,2] {} {"b":3} {"b":{"c":4}}'.split(),
    *(
        b'"\xff"',
        b'"\\ud800"',
        b"9007199254740993",
        b"9" * 30,
        b"9" * 400,
        b'1,"x":2',
        b'1,"n.b":8',
    ),
    *(
        b'1,"new":2',
        b'1,"n":{}',
        b'1},{"x":1',
        b'1}\n{"x":1',
        b"",
        b'["\xff"]',
        b"[" * 40 + b"]" * 40,
    ),
]
ODD_RECORDS = [None, b"", b"{}", b"[]", b"1", b" {} ", b'{"x":"' + b"a" * 900_000 + b'"}']


def meaning(batch, row):
    cells = {}
    for name, column in batch.slice(row, row + 1).columns.items():
        numbers, texts = (np.nan,), None
        if name == "build":
            texts = read_versions(column)
        else:
            numbers, texts = read_cells(column)
        if texts and texts.codes[0] != NO_TEXT:
            cells[name] = texts.values[texts.codes[0]]
        elif not np.isnan(numbers[0]):
            cells[name] = numbers[0]
    return cells


@pytest.mark.parametrize(
    "choice",
    [Choice(named=("build",), ignore=("skip",)), Choice(named=("build",), features=("x", "n"))],
)
def test_a_fetch_gives_what_its_records_give_one_by_one(choice):
    template = b'{"x":%b,"text":%b,"n":%b,"build":%b,"skip":%b,"list":%b}'
    usual = [b"0.5", b'"NL"', b'{"b":1.5}', b"3", b'{"a":[1]}', b"[1]"]
    odd = [
        template % (*usual[:place], value, *usual[place + 1 :])
        for place in range(len(usual))
        for value in ODD_VALUES
    ]
    rng, shaped = random.Random(0), 0
    for value in odd + ODD_RECORDS:
        decoder, values = Decoder("json", choice), [template % tuple(usual)] * 50
        list(decoder.decode(records_of(values)))
        shaped += decoder._shape is not None
        values.insert(at := rng.randrange(50), value)
        records = records_of(values)
        try:
            alone = meaning(Batch.from_records(Decoder("json", choice).rows_of(records[at])), 0)
        except InputError as error:
            alone = str(error)
        for _ in range(2):  # The second time with a shape that may have been taken from it.
            told = {}
            for batch, kept, letters in decoder.decode(records):
                told |= {letter.record.offset: letter.reason for letter in letters}
                told |= {r.offset: r.offset == at and meaning(batch, n) for n, r in enumerate(kept)}
            assert (sorted(told), told[at]) == (list(range(51)), alone), value[:200]
    assert shaped == len(odd + ODD_RECORDS)


def test_odd_records_do_not_widen_the_batches_of_the_others_for_long():
    wide, usual = json.dumps({f"f{n}": n for n in range(2000)}).encode(), b'{"x":1,"label":0}'
    decoder = Decoder()
    parts = list(decoder.decode(records_of([wide] + [usual] * 5000)))
    assert sum(len(batch) * len(batch.columns) for batch, *_ in parts) < 250_000
    for _ in range(2):
        (last,) = decoder.decode(records_of([usual] * 100))
    assert list(last.batch.columns) == ["x", "label"]


@pytest.mark.parametrize("strays", [1, 60])
@pytest.mark.parametrize("choice", [Choice(), Choice(features=("x",))])
def test_a_shape_from_stray_records_is_not_filled_for_a_large_fetch(choice, strays):
    wide, usual = json.dumps({f"f{n}": n for n in range(1900)}).encode(), b'{"x":1}'
    decoder = Decoder("json", choice)
    list(decoder.decode(records_of([wide] * strays + [usual] * 4 + [usual] * (60 - strays))))
    decoder._shape.decode = None  # It would make room for 1,901 fields in each record.
    (decoded,) = decoder.decode(records_of([usual] * 2000))
    assert (list(decoded.batch.columns), len(decoded.batch)) == (["x"], 2000)
    assert not decoder._shape.is_too_wide_for([usual] * 500_000)


def test_records_that_share_no_keys_give_no_shape():
    values = [json.dumps({f"{row}-{n}": n for n in range(100)}).encode() for row in range(60)]
    decoder = Decoder("json", Choice(features=("x",)))
    assert sum(len(each.records) for each in decoder.decode(records_of(values))) == 60
    assert decoder._shape is None


def test_an_arrow_message_without_rows_holds_no_record():
    empty = arrow_message(pa.table({"label": pa.array([], pa.int64())}))
    parts = list(Decoder("arrow").decode(records_of([empty, GOOD, empty])))
    assert [record.offset for each in parts for record in each.records] == [1, 1]
    assert not any(each.dead_letters for each in parts)


def test_every_arrow_type_is_a_number_a_text_or_a_path():
    columns = {
        "half": pa.array(np.array([0.5, np.nan], np.float16)),
        "price": pa.array([Decimal("12.50"), None]),
        "country": pa.array(["NL", None]).dictionary_encode(),
        "view": pa.array(["a", None], pa.string_view()),
        "raw": pa.array([b"\xff", None]),
        "key": pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()),
        "day": pa.array([1, None], pa.date32()),
        "tags": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())),
        "point": pa.array([[1.5, 2.5], None], pa.list_(pa.float32(), 2)),
        "card": pa.array([{"age": 3}, None]),
        "nothing": pa.nulls(2),
    }
    value = arrow_message(pa.table(columns), "zstd", rows_a_batch=1)
    (decoded,) = Decoder("arrow", Choice(features=tuple(columns))).decode(records_of([value]))
    first, second = decoded.batch.to_records()
    assert set(second.values()) == {None}
    assert first == {
        "half": 0.5,
        "price": 12.5,
        "country": "NL",
        "view": "a",
        "raw": "/w==",
        "key": "00000000-0000-0000-0000-000000000007",
        "day": "1970-01-02",
        "tags.a": 1,
        "point.0": 1.5,
        "point.1": 2.5,
        "card.age": 3,
        "nothing": None,
    }


GOOD = arrow_message(pa.table({"x": [0.5, 1.5], "text": ["a", "bc"], "label": [0, 1]}))


@pytest.mark.parametrize(
    ("kind", "value", "reason"),
    [
        ("json", GOOD, "begins like Arrow"),
        ("json", b"\0\0\0\0\1\2", "begins like a Schema Registry's"),
        ("json", b'{"a":' * 40 + b"1" + b"}" * 40, "nested more than 32 deep"),
        ("json", json.dumps({"a": dict.fromkeys(range(2001), 1)}).encode(), "2,000 fields"),
        ("arrow", b'{"x": 1}', "not an Arrow IPC stream"),
        ("arrow", GOOD[:-20], "not a readable Arrow stream"),
        ("arrow", GOOD + GOOD, "goes on after"),
        ("arrow", GOOD.replace(b"abc", b"a\xffc"), "not a readable Arrow stream"),
        ("arrow", arrow_message(pa.table({"x": pa.nulls(10**9)})), "more than 100,000 rows"),
        ("arrow", arrow_message(pa.table([pa.nulls(10**5)] * 51, [*map(str, range(51))])), "cells"),
    ],
    ids=range(10),
)
def test_a_dead_letter_says_why(kind, value, reason):
    (decoded,) = Decoder(kind).decode(records_of([value]))
    assert reason in decoded.dead_letters[0].reason


def test_a_damaged_arrow_message_is_read_or_is_a_dead_letter():
    rng, values = random.Random(0), []
    for _ in range(1500):
        damaged = bytearray(GOOD)
        damaged[rng.randrange(len(GOOD))] = rng.randrange(256)
        values.append(bytes(damaged))
    read, dead = set(), set()
    for batch, kept, letters in Decoder("arrow").decode(records_of(values)):
        assert all(
            len(read_cells(column).numbers) == len(kept) for column in batch.columns.values()
        )
        read |= {record.offset for record in kept}
        dead |= {letter.record.offset for letter in letters}
    assert not read & dead
    assert min(len(read), len(dead)) > 300
