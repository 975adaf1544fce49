"""`scan` of one stream, saved in many ways, gives one set of verdicts."""

import gzip
import subprocess

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from support.commands import COMMAND
from support.streams import attacked, read_events

from driftsieve.cli import driftsieve
from driftsieve.errors import InputError

ROWS = 6000


def scan(path, *options, label="label"):
    outputs = ["--events", path.with_name("e.jsonl"), "--report", path.with_name("r.html")]
    arguments = ["scan", path, "--label", label, "--no-epsilon", *outputs, *options]
    return CliRunner().invoke(driftsieve, list(map(str, arguments)), catch_exceptions=False).output


def story(folder):
    events = read_events(folder / "e.jsonl")
    return [(e["type"], e["position"], e["onset"], e.get("detector")) for e in events]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    frame = pd.DataFrame(attacked("sea", ROWS, drifts=[3500])[0].to_records())
    frame.loc[::50, "x0"] = np.nan
    frame.to_csv(folder / "a.csv", index=False)
    scan(folder / "a.csv")
    assert "warning" in {kind for kind, *_ in story(folder)}
    return frame, story(folder)


def from_excel(frame, path):
    days = pd.date_range("2024-01-01", periods=ROWS, freq="h").strftime("%d.%m.%Y %H:%M")
    spelt = np.where(frame.label, np.resize(["Yes", "yes"], ROWS), "No")
    text = frame.assign(label=spelt, Datum=days).to_csv(sep=";", decimal=",", na_rep="#N/A")
    path.write_text("\ufeffsep=;\nUmsatz\n\n" + text + ";;\n", newline="\r\n")


SAVED_AS = {
    "excel.CSV": from_excel,
    "no header.tsv.gz": lambda f, path: f.to_csv(path, sep="\t", header=False, index=False),
    "a.parquet": lambda f, path: f.set_index(np.arange(ROWS) % 7).to_parquet(path),
    "a.jsonl": lambda f, path: path.write_text(
        "".join(f"{row}\n" for row in f.astype(float).to_dict("records"))
        .replace("'", '"')
        .replace("nan", "NaN")
    ),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_files_events(clean, tmp_path, name):
    frame, expected = clean
    SAVED_AS[name](frame, tmp_path / name)
    label = "c4" if "no header" in name else "label"
    output = scan(tmp_path / name, "--clean", tmp_path / "c.parquet", label=label)
    assert story(tmp_path) == expected
    written = pd.read_parquet(tmp_path / "c.parquet")
    np.testing.assert_array_equal(written["c1" if "no header" in name else "x0"], frame.x0)
    if name == "excel.CSV":
        for words in ("Skipped the title 'Umsatz'", "'Datum' looks like a date", "'Unnamed: 0'"):
            assert words in output


def test_standard_input_is_read_and_never_written_over(clean, tmp_path):
    frame, expected = clean
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    content = path.read_bytes()
    command = [*COMMAND, "scan", "-", "--label", "label", "--no-epsilon", "--events", "e.jsonl"]
    options = {"cwd": tmp_path, "capture_output": True}
    piped = subprocess.run([*command, "--clean", "-"], input=gzip.compress(content), **options)
    assert (piped.stdout, story(tmp_path)) == (content, expected)
    assert (tmp_path / "stdin-report.html").exists()
    with path.open() as file:
        refused = subprocess.run([*command, "--clean", "a.csv"], stdin=file, **options)
    assert (b"the same file" in refused.stderr, path.read_bytes()) == (True, content)


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_a_link_to_the_input_is_not_written(tmp_path, link):
    (path := tmp_path / "a.csv").write_text("x,label\n1,0\n")
    getattr(tmp_path / "b.parquet", link)(path)
    with pytest.raises(InputError, match="the same file"):
        scan(path, "--quarantine", tmp_path / "b.parquet")


def test_a_fault_late_in_the_file_leaves_no_output(clean, tmp_path):
    (path := tmp_path / "a.csv").write_text(clean[0].to_csv(index=False) + "1,2\n")
    with pytest.raises(InputError, match="line 6002"):
        scan(path, "--clean", tmp_path / "c.arff.gz", "--quarantine", tmp_path / "q.parquet")
    assert list(tmp_path.iterdir()) == [path]


def test_hostile_names_and_titles_stay_text_in_notes(tmp_path):
    hostile = "<script>[red]\x1b[2J"
    rows = "".join(f"{n},{n % 7},{n % 2}\n" for n in range(2000))
    (path := tmp_path / "a.csv").write_text(f"{hostile}\n{hostile},x,label\n{rows}")
    output, page = scan(path), (tmp_path / "r.html").read_text()
    assert output.count("<script>[red]") == page.count("&lt;script&gt;[red]") == 2
    assert "\x1b" not in output
    assert all("Too short to judge" in text for text in (output, page))
