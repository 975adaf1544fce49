import csv
import re
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from driftsieve.errors import InputError
from driftsieve.reports.study import Number, Plot, Section, Study, Table

HOSTILE = ["=1+1", " @x", "<script>a</script>", "a|b `c` *d* [e](f) &amp; \\", "$\\nope$", "# x"]


def study_of(*parts):
    return Study("study", "Title", [Section("Section", parts)])


def test_text_stays_text_in_every_format(tmp_path):
    def draw(figure):
        axes = figure.subplots()
        axes.bar(HOSTILE, np.logspace(0, 3, len(HOSTILE)), log=True)

    table = Table("../a table", "Names", ["Name", "Value"], [[text, -1.5] for text in HOSTILE])
    page = study_of(*HOSTILE, table, Plot("plot", "Bars", draw)).write(tmp_path).read_text()
    markdown = MarkdownIt("commonmark").enable("table").render((tmp_path / "study.md").read_text())
    for html in (page, markdown):
        for tag in ("p", "td"):
            texts = {unescape(text).strip() for text in re.findall(f"<{tag}>([^<]*)</", html)}
            assert texts >= {text.strip() for text in HOSTILE}
    rows = list(csv.reader((tmp_path / "a-table.csv").read_text().splitlines()))[1:]
    assert rows == [[text, "-1.5"] for text in ("'=1+1", "' @x", *HOSTILE[2:])]
    svg = b64decode(re.search('base64,([^"]*)', page)[1])
    assert svg == (tmp_path / "plot.svg").read_bytes()
    assert {*HOSTILE, "100"} <= set(ElementTree.fromstring(svg).itertext())


def test_numbers_are_rounded_for_readers_and_whole_in_csv():
    row = [np.int64(12345), np.float64(0.12345), Number(0.256, ".0%"), None, Number(np.nan)]
    table = Table("t", "", "abcde", [row])
    assert table.shown == [["12,345", "0.123", "26%", "-", "-"]]
    assert table.csv() == b"a,b,c,d,e\n12345,0.12345,0.256,,\n"


def test_nothing_is_written_over_an_input(tmp_path):
    (data := tmp_path / "t.csv").write_text("mine")
    with pytest.raises(InputError, match="same file"):
        study_of(Table("t", "", ["a"], [])).write(tmp_path, {"the stream": data})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
