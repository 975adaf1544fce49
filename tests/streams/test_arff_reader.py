import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import arff
from streams.stream_helpers import read_table, reference_meaning, refusal, saved, seeded
from support.streams import real_file

from driftsieve.streams.files import open_stream

HEADER = """% Comment, with a quote: it's
@RELATION 'a b'

@Attribute amount REAL
@attribute\t'home city'\t{'New York', Delft} % why
@attribute class{no,yes}
@DATA
"""
TABLE = [["amount", "home city", "class"], ["1.5", "Delft", "yes"], ["0", "New York", "no"]]
DATA = {
    "plain": "1.5,Delft,yes\n0,'New York',no\n",
    "double quotes": '1.5,"Delft",yes\n0,"New York",no',
    "spaces": " 1.5 , Delft , yes \n0, 'New York' ,no\n",
    "trailing commas": "1.5,Delft,yes,\n0,'New York',no,\n\n",
    "one trailing comma": "1.5,Delft,yes,\n0,'New York',no\n",
    "comments": "\n% a,b,c\n1.5,Delft,yes % it's\n\n0,'New York',no\n%\n",
    "sparse": "{0 1.5, 1 Delft,2 'yes'}\n{}\n",
    "weights": "1.5,Delft,yes,{0.5}\n{1 'New York'},{2}\n",
    "tabs": "1.5\tDelft\tyes\n0,'New York',no\n",
    "sparse and dense": "1.5,Delft,yes\n{ 1 'New York' } % c\n",
}
BROKEN = {
    "short": (HEADER + "1,Delft,no\n\n1,Delft\n", ", line 10: expected 3 values"),
    "short with a comma": (HEADER + "1,Delft,\n1,Delft,no\n", ", line 8: expected 3 values"),
    "long": (HEADER + "1,Delft,no,4\n1,Delft,no,\n", ", line 8: expected 3 values"),
    "open quote": (HEADER + "1,Delft,'no\n", ", line 8: cannot read"),
    "unescaped quote": (HEADER + "1,'O'Brien',no\n", ", line 8: cannot read"),
    "index": (HEADER + "{3 1}\n", ", line 8: index 3 is repeated or outside 0 to 2"),
    "repeated index": (HEADER + "{0 1,0 2}\n", ", line 8: index 0 is repeated"),
    "cut sparse row": (HEADER + "{0 1,1 Del", ", line 8: expected a sparse row"),
    "no data": ("@attribute a real\n", ", line 1: the file ends before its @data"),
    "CSV": ("a,b\n1,2\n", ", line 1: expected @relation or @attribute"),
    "no type": ("@attribute amount\n@data\n", ", line 1: expected a name and a type"),
    "relational": ("@attribute a relational\n", ", line 1: the attributes of 'a' lack an @end"),
    "unknown type": ("@attribute a b real\n", ", line 1: 'a' has the type 'b real'"),
    "open list": ("@attribute a {x,y\n@data\n", ", line 1: the values of 'a' lack"),
    "same name": ("@attribute a real\n@attribute 'a' real\n", ", line 2: 2 columns are named"),
    "wide": ("".join(f"@attribute a{i} real\n" for i in range(2001)), ", line 2001: 2,001 col"),
}


@pytest.mark.parametrize("block", [1, 1 << 20])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("data", DATA.values(), ids=DATA)
def test_ways_to_write_rows_give_the_same_cells(tmp_path, data, line_end, block):
    path = saved(tmp_path / "a.arff", (HEADER + data).replace("\n", line_end))
    assert read_table(path, block) == TABLE


@pytest.mark.parametrize("block", [1, 1 << 20])
@pytest.mark.parametrize(("content", "message"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_is_refused_with_its_line(tmp_path, content, message, block):
    assert refusal(saved(tmp_path / "a.arff", content), block=block).startswith(message)


def test_dates_strings_and_long_lists_in_a_gzipped_file(tmp_path):
    content = """@attribute 'it\\'s' date "yyyy-MM-dd HH:mm"
        @attribute note string
        @attribute kind {
            x,
            y}
        @data
        "2024-01-02 03:04",?,y
        {0 ?,1 'a}, b'}"""
    assert read_table(saved(tmp_path / "a.ARFF.gz", gzip.compress(content.encode()))) == [
        ["it's", "note", "kind"],
        ["2024-01-02 03:04", "?", "y"],
        ["?", "a}, b", "x"],
    ]


def test_a_relational_attribute_is_one_text(tmp_path):
    content = "@attribute bag relational\n@attribute f numeric\n@end bag\n@attribute y {a} {2}\n"
    path = saved(tmp_path / "a.arff", content + "@data\n'1\\n2',a\n")
    assert read_table(path) == [["bag", "y"], ["1\n2", "a"]]


def weka_quoted(value):
    escapes = {"\\": "\\\\", "'": "\\'", '"': '\\"', "%": "\\%", "\n": "\\n", "\t": "\\t"}
    if value.isalnum():
        return value
    return "'" + value.translate(str.maketrans(escapes)) + "'"


@seeded
@given(
    values=st.lists(st.text("né ,'\"%\\\n\t{}", max_size=4), max_size=6),
    row=st.sampled_from(["{0},1,{0}\n", "{0},1,{0},\n", "{{0 {0},1 1,2 {0}}}\n"]),
    block=st.sampled_from([1, 1 << 20]),
)
def test_values_survive_wekas_quoting(tmp_path, values, row, block):
    path = saved(tmp_path / "a.arff", HEADER + "".join(row.format(weka_quoted(v)) for v in values))
    assert read_table(path, block)[1:] == [[value, "1", value] for value in values]


def test_sparse_rows_do_not_swell_a_batch(tmp_path):
    header = "".join(f"@attribute a{i} real\n" for i in range(1000))
    with open_stream(saved(tmp_path / "a.arff", header + "@data\n" + "{}\n" * 1200)) as stream:
        assert [len(batch) for batch in stream] == [500, 500, 200]


@pytest.mark.parametrize("name", ["elecNorm.arff", "powersupply.arff"])
def test_real_files_agree_with_scipy(name):
    path = real_file(name)
    expected, meta = arff.loadarff(io.StringIO(path.read_text().replace(",\n", "\n")))
    names, *rows = read_table(path)
    assert names == meta.names()
    assert len(rows) == len(expected)
    for row, wanted in zip(rows[::10], expected[::10].tolist(), strict=True):
        wanted = [cell.decode() if isinstance(cell, bytes) else cell for cell in wanted]
        assert list(map(reference_meaning, row)) == list(map(reference_meaning, wanted))
