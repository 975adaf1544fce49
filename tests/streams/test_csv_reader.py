import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams.stream_helpers import read_table, refusal, rows_of, saved, seeded
from support.streams import real_file

from driftsieve.errors import InputError
from driftsieve.streams.batch import MAX_COLUMNS
from driftsieve.streams.files import open_stream
from driftsieve.streams.text_file import MAX_ROW_BYTES

CLEAN = "amount,city,fraud\n12.5,Zürich,0\n-0.25,Delft,1\n"
TABLE = [["amount", "city", "fraud"], ["12.5", "Zürich", "0"], ["-0.25", "Delft", "1"]]
MANY = "a,b\n" + "1,2\n" * 100
SAVED_AS = {
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quotes after spaces": CLEAN.replace(",Delft", ', "Delft"'),
    "blank rows": "\n \n" + CLEAN.replace("\n", "\n\n  \n"),
    "rows of delimiters": ",,\n" + CLEAN.replace("\n", "\n,,\n"),
    "short rows of delimiters": CLEAN + ",\n",
    "title": "\nSales\n" + CLEAN,
    "padded title": "Sales,,\nMade on,2024-01-02,\n,,\n" + CLEAN,
    "title with commas": "Sales, by city\n\n" + CLEAN.replace(",", ";").replace(".", ","),
    "comments": "# one, two, three\n# four\n" + CLEAN,
    "Excel's hint": "sep=:\r\n" + CLEAN.replace(",", ":"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("12.5", '"12,5"').replace("-0.25", '"-0,25"'),
    "an empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "gzip under any name": gzip.compress(CLEAN.encode(), mtime=0),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
}
BROKEN = {
    "short row": (MANY + "1\n", ", line 102: expected 2 cells separated by ',', found 1"),
    "long row": ('a,b\n\n"x\ny",1\n1,2,3\n', ", line 5: expected 2 cells"),
    "open quote": (MANY + '1,"2\n3,4\n', ", line 102: a quote opens"),
    "open quote at the end": (MANY + '1,"2\n', ", line 102: a quote opens"),
    "two stray quotes": (MANY + '1,"x\n2,"y\n', ", line 102: a quote opens"),
    "title and no header": ("Sales\n1.5,2\n3.5,1\n", ", line 1: 'Sales' is no header for the rows"),
    "header too short": ("a,b\n1,2,3\n4,5,6\n7,8,9\n", ", line 2: expected 2 cells"),
    "short first record": ("1,2\n1,2,3\n1,5,6\n", ", line 1: the first row ('1, 2') could be"),
    "years": (
        "city,2023,2024\nDelft,1.5,2\n",
        ", line 1: the first row ('city, 2023, 2024') could",
    ),
    "thousands or decimals": (MANY + '"1,234",2\n', ", line 102: in column 'a', '1,234' is an unc"),
    "same name": ("a,b, a\n1,2,3\n", ", line 1: 2 columns are named 'a'"),
    "unnamed last": ("a,b,\n1,2,3\n", ", line 1: column 3 has no name"),
    "unnamed later": (MANY.replace("\n", ",\n") + "1,2,3\n", ", line 102: column 3 has a value"),
    "second header": (MANY + "\ufeff" + MANY, ", line 102: the header appears again"),
    "two delimiters": ("a,b;c\n1,5;2\n", ", line 1: both ',' and ';'"),
    "commas and points": ("a;b\n1,5;2\n3;1.200\n", ", line 3: in column 'b', '1.200' is an"),
    "empty": ("", ": the file is empty"),
    "only blank": ("\n,,\n \n", ": the file is empty"),
    "cp1252": ((MANY + "é,1\n").encode("cp1252"), ", line 102: not utf-8 text"),
    "utf-16": (CLEAN.encode("utf-16"), ", line 1: not utf-8 text"),
    "wide": (",".join(f"x{i}" for i in range(MAX_COLUMNS + 1)), ", line 1: 2,001 columns"),
    "huge line": (MANY + "1," + "x" * 2 * MAX_ROW_BYTES, ", line 102: the line is longer"),
}
BLOCKS = pytest.mark.parametrize("block", [1, 1 << 20])


@BLOCKS
@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_ways_to_save_a_table_give_the_same_cells(tmp_path, content, block):
    assert read_table(saved(tmp_path / "a.csv", content), block) == TABLE


@BLOCKS
@pytest.mark.parametrize(("content", "message"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_is_refused_with_its_line(tmp_path, content, message, block):
    assert refusal(saved(tmp_path / "a.csv", content), block=block).startswith(message)


@seeded
@given(
    rows=st.lists(st.lists(st.text('xé1,;\t"\r\n \ufeff', max_size=4), min_size=3, max_size=3)),
    delimiter=st.sampled_from(",\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block=st.sampled_from([1, 9, 40, 1 << 20]),
)
def test_cells_agree_with_the_csv_module(tmp_path, rows, delimiter, quoting, block):
    text = io.StringIO()
    rows = [[cell.replace(",1", ",x") for cell in row] for row in rows]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(["abc", "123", *rows])
    text.seek(0)
    expected = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    path = saved(tmp_path / "a.csv", text.getvalue())
    found = read_table(path, block, delimiter=delimiter, skip_lines=0, header=True)
    assert found == [row for row in expected if "".join(row).strip()]


def test_options_say_what_the_file_cannot(tmp_path):
    path = saved(tmp_path / "a.TXT.GZ", gzip.compress("1:é\n2:x\n".encode("utf-16")))
    found = read_table(path, delimiter=":", header=False, encoding="utf-16")
    assert found == [["c1", "c2"], ["1", "é"], ["2", "x"]]
    assert "not a text encoding" in refusal(path, encoding="utf-9")
    with pytest.raises(InputError, match="--delimiter must be one"):
        open_stream(path, delimiter="::", encoding="utf-16")


@pytest.mark.parametrize(
    "table",
    [
        [["id", "2024"], ["1", "5"]],
        [["0", "1", "2"], ["0", "1", "2"]],
        [["0", "1", "2", "y"], ["0.5", "1", "7", "no"]],
        [["id", "2021", "2022", "2023", "2024"], ["1", "5", "4", "3", "2"]],
        [["city", "fraud"], ["Delft", "no"]],
        [["a", "b"]],
        [["only"], ["1"]],
        [["n", "size"], ["1", '5" disk'], ["2", "x" * 200_000]],
    ],
    ids=[
        "year",
        "pandas numbers",
        "and a label",
        "years",
        "all texts",
        "no rows",
        "one column",
        "odd cells",
    ],
)
def test_unusual_but_clear_tables_are_read(tmp_path, table):
    assert read_table(saved(tmp_path / "a.csv", "\n".join(map(",".join, table)))) == table


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("tcp,0.5,no\nudp,1.5,yes\n", ["tcp", "0.5", "no"]),
        ("tcp,web,no\ntcp,mail,no\n", ["tcp", "web", "no"]),
        ("1,5;2,5;0\n3,5;0,5;1\n", ["1.5", "2.5", "0"]),
    ],
)
def test_a_first_row_of_data_is_kept_and_the_user_is_told(tmp_path, content, first):
    path = saved(tmp_path / "a.csv", content)
    assert read_table(path)[:2] == [["c1", "c2", "c3"], first]
    with open_stream(path) as stream, pytest.raises(InputError, match="pass --header"):
        stream.require("label")


def test_what_is_skipped_or_doubtful_is_noted(tmp_path):
    with open_stream(saved(tmp_path / "a.csv", "Sales\n\n" + CLEAN)) as stream:
        assert stream.notes == ["Skipped the title 'Sales': the header is on line 3."]
    path = saved(tmp_path / "a.csv", "Sales, January\n" + MANY)
    with open_stream(path) as stream, pytest.raises(InputError, match="--skip-lines 1"):
        stream.require("a")
    assert read_table(path, skip_lines=1)[:2] == [["a", "b"], ["1", "2"]]


def test_the_index_of_pandas_gets_a_name(tmp_path):
    assert read_table(saved(tmp_path / "a.csv", ",a\n0,5\n")) == [["Unnamed: 0", "a"], ["0", "5"]]


@BLOCKS
@pytest.mark.parametrize(
    ("content", "decimal", "cells"),
    [
        ("a;b\n1.234,5;1,234\n", None, ["1234.5", "1.234"]),
        ("a;b\n1 234,5;2\n", None, ["1234.5", "2"]),
        ("a;b\n1.200;3\n", None, ["1.200", "3"]),
        ("a;b\n1.200;2,5\n", "comma", ["1200", "2.5"]),
        ("a;b\n1,200;2.5\n", "point", ["1200", "2.5"]),
        ('a,b\n"1,234",2.5\n', None, ["1234", "2.5"]),
        ('a,b\n"1,234,567",2\n', None, ["1234567", "2"]),
        ("a\tb\n1,234\t0,125\n", None, ["1.234", "0.125"]),
        ("a\tb\n1,234\t2\n", "comma", ["1.234", "2"]),
        ("a;b\n1,5;192.168.100.200\n", None, ["1.5", "192.168.100.200"]),
        ("a;b\n1,5;1.234.567.890\n", None, ["1.5", "1234567890"]),
        ("a;b\n1\u202f234,5;2\u00a0286\n", None, ["1234.5", "2286"]),
        ("a;b\n1'234.50;2\u2019286\n", None, ["1234.50", "2286"]),
        ('a;b\n\u22121,5;" 2,5"\n', None, ["\u22121.5", "2.5"]),
        ('a,b\n"12,34,567.5",2\n', None, ["1234567.5", "2"]),
        ("a;b\n1,5;612 345 678\n", None, ["1.5", "612 345 678"]),
    ],
)
def test_numbers_with_commas(tmp_path, content, decimal, cells, block):
    assert read_table(saved(tmp_path / "a.csv", content), block, decimal=decimal)[1] == cells


def test_a_first_row_whose_numbers_are_all_missing_is_data(tmp_path):
    rows = read_table(saved(tmp_path / "a.csv", "?,?,a\n1,2,b\n3,4,c\n"))
    assert rows[:2] == [["c1", "c2", "c3"], ["?", "?", "a"]]


def test_spaces_between_thousands_among_plain_numbers(tmp_path):
    path = saved(tmp_path / "a.csv", "a;b\n1,5;2 286\n2;590\n")
    assert read_table(path)[1:] == [["1.5", "2286"], ["2", "590"]]


@pytest.mark.parametrize(("cell", "is_doubtful"), [("3", True), ("0.125", False)])
def test_points_that_may_separate_thousands_get_a_note(tmp_path, cell, is_doubtful):
    with open_stream(saved(tmp_path / "a.csv", f"a;b\n1.200;2\n950;{cell}\n")) as stream:
        list(stream)
    assert any("'1.200'" in note for note in stream.notes) == is_doubtful


def test_commas_in_a_column_of_texts_are_left_alone(tmp_path):
    path = saved(tmp_path / "a.csv", 'n,tags\n1,"1,2"\n2,"1,2,3"\n')
    assert read_table(path)[1:] == [["1", "1,2"], ["2", "1,2,3"]]


def test_what_is_no_readable_file_is_refused(tmp_path):
    packed = gzip.compress(MANY.encode())
    assert "No such file" in refusal(tmp_path / "absent.csv")
    assert "Is a directory" in refusal(tmp_path)
    assert "cut short" in refusal(saved(tmp_path / "cut.csv.gz", packed[:-12]))
    assert "save the data as CSV" in refusal(saved(tmp_path / "a.XLSX", packed))


def test_require_suggests_a_column_and_cuts_the_list(tmp_path):
    path = saved(tmp_path / "a.csv", ",".join([*(f"x{i}" for i in range(99)), "Fraud"]))
    with open_stream(path) as stream:
        stream.require("x0", "Fraud")
        with pytest.raises(InputError) as caught:
            stream.require("x0", "frauds")
    assert str(caught.value).startswith(f"{path}: no column 'frauds'; did you mean 'Fraud'?")
    assert str(caught.value).endswith("'x9', ... 88 more ..., 'x98', 'Fraud'")


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_long_file_comes_in_pieces_with_progress(tmp_path, name):
    content = ("a,b\n" + "".join(f"{i},{i * i}\n" for i in range(250_000))).encode()
    path = saved(tmp_path / name, gzip.compress(content, 1) if ".gz" in name else content)
    with open_stream(path) as stream:
        sizes, fractions = zip(*((len(b), stream.fraction_read) for b in stream), strict=True)
    assert sum(sizes) == 250_000
    assert max(sizes) < 80_000
    assert 0.1 < fractions[0] < fractions[1] < 0.7
    assert fractions[-1] == 1


@pytest.mark.parametrize("name", ["elec.csv", "weather.csv"])
def test_real_files_agree_with_the_csv_module(name):
    with real_file(name).open(newline="") as file:
        assert read_table(real_file(name)) == list(csv.reader(file))


def test_kdd99_has_no_header_and_reads_whole():
    path = real_file("kddcup.data_10_percent.gz")
    with open_stream(path) as stream, gzip.open(path, "rt") as file:
        first = next(iter(stream))
        assert rows_of([first.slice(0, 1)]) == [file.readline().strip().split(",")]
        assert stream.columns[-1] == "c42"
        assert len(first) + sum(map(len, stream)) == 494_021
