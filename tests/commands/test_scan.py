import csv
import json
import re
from html.parser import HTMLParser

import msgspec
import numpy as np
import pytest
from support import user_model
from support.commands import succeed
from support.streams import attacked, eventful, read_events, real_file, watch, write_csv

from driftsieve import Monitor
from driftsieve.monitor.settings import MonitorSettings
from driftsieve.scanning import ignoring_below
from driftsieve.streams.batch import Batch


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    columns = {"note": [f'a "b", {n}' for n in range(14_000)], **eventful()[0].columns}
    columns["label"] = [
        None if n == 2500 else v for n, v in enumerate(columns["label"].to_pylist())
    ]
    batch = Batch.from_columns(columns)
    options = ("--label", "label", "--ignore", "note", "--clean", "c.csv", "--quarantine", "q.csv")
    output = succeed("scan", write_csv(folder / "pay.csv", batch), *options, cwd=folder)
    return folder, output, watch(Monitor(name="pay", ignore=["note"]), batch)


def test_events_are_the_monitors_with_the_epsilon_alarms_among_them(scanned):
    folder, output, told = scanned
    events = read_events(folder / "pay-events.jsonl")
    on_epsilon = [e for e in events if e.get("detector") in ("Threshold", "MannWhitneyU")]
    assert on_epsilon
    assert [e for e in events if e not in on_epsilon] == json.loads(
        msgspec.json.encode(told.events)
    )
    assert "Found 1 drift and 2 poisoning attacks." in output
    assert "Skipped 1 record with no label" in output


def test_every_labelled_row_is_in_one_file_as_it_was_spelt(scanned):
    folder, _, told = scanned
    header, *rows = rows_of(folder / "pay.csv")
    routed = list(zip([row for row in rows if row[-1]], told.holders, strict=True))
    assert rows_of(folder / "c.csv") == [header, *(row for row, holder in routed if not holder)]
    held = [[*row, holder] for row, holder in routed if holder]
    assert rows_of(folder / "q.csv") == [[*header, "driftsieve_event"], *held]


def test_the_report_is_self_contained_with_the_verdicts_before_the_chart(scanned):
    folder, _, told = scanned
    page = Page(folder / "pay-report.html")
    assert "svg" in page.tags
    assert all(link.startswith("#") for link in page.links)
    chart = page.text.index("What driftsieve said")
    assert all(page.text.index(e.summary) < chart for e in told.of_type("drift", "poisoning"))
    for name in ("DDM", "EDDM", "ADWIN", "RRBM-DD", "Mann-Whitney", "Threshold", "Epsilon*"):
        assert name in page.text[chart:]


def test_without_epsilon_the_verdicts_and_routes_are_the_same(scanned, tmp_path):
    folder, _, told = scanned
    options = ("--label", "label", "--ignore", "note", "--clean", "c.csv", "--no-epsilon")
    succeed("scan", folder / "pay.csv", *options, cwd=tmp_path)
    assert read_events(tmp_path / "pay-events.jsonl") == json.loads(
        msgspec.json.encode(told.events)
    )
    assert (tmp_path / "c.csv").read_bytes() == (folder / "c.csv").read_bytes()


def test_electricity_gives_the_same_files_on_every_run(tmp_path):
    for run in "ab":
        outputs = ("--events", f"{run}.jsonl", "--report", f"{run}.html")
        succeed("scan", real_file("elecNorm.arff"), "--label", "class", *outputs, cwd=tmp_path)
    for suffix in ("jsonl", "html"):
        assert (
            (tmp_path / f"a.{suffix}").read_bytes()
            == (tmp_path / f"b.{suffix}").read_bytes()
            != b""
        )


def test_hostile_text_stays_text(tmp_path):
    hostile = "<script>alert(1)</script>[red]\x1b[2J{onset}$x$"
    batch = attacked("hyperplane", 7000)[0]
    labels, position = batch.column("label").to_numpy(), np.arange(7000)
    senders = np.where(position % 6 == 0, hostile, (position % 6).astype(str))
    flipped = np.where((senders == hostile) & (position > 4000), 1 - labels, labels)
    batch = Batch.from_columns({**batch.columns, "label": flipped, "by": senders})
    file = write_csv(tmp_path / "<img src=x>.csv", batch)
    options = ("--label", "label", "--source", "by", "--report", "r.html", "--no-epsilon")
    output = succeed("scan", file, *options, cwd=tmp_path)
    assert re.search(r"Suspected sources: .<script>.*\[red\]", output)
    assert "\x1b" not in output
    page = Page(tmp_path / "r.html")
    assert not {"script", "img"} & page.tags
    assert hostile in page.text


def test_a_short_file_says_that_it_is_too_short(tmp_path):
    file = write_csv(tmp_path / "short.csv", attacked("sea", 300)[0])
    assert "Too short to judge: 300 records" in succeed(
        "scan", file, "--label", "label", cwd=tmp_path
    )
    assert "Too short to judge" in Page(tmp_path / "short-report.html").text


def test_standard_output_holds_the_file_that_was_sent_there_and_nothing_else(scanned, tmp_path):
    folder, _, _ = scanned
    options = ("--label", "label", "--ignore", "note", "--no-epsilon", "--clean", "/dev/stdout")
    assert (
        succeed("scan", folder / "pay.csv", *options, cwd=tmp_path)
        == (folder / "c.csv").read_text()
    )


def test_the_users_networks_and_chosen_detectors(tmp_path):
    rows = np.arange(9000)
    builds = np.where(rows < 4000, "old", "new")
    stream = user_model.records(np.where(rows < 7000, 8, 4), np.where(rows < 4000, 8, 9), builds)
    options = ["--label", "label", "--prediction", "guess", "--model-version", "build"]
    options += ["--ranges", user_model.write_ranges(tmp_path / "ranges.csv")]
    for build, threshold in (("old", 8), ("new", 9)):
        options += ["--network", f"{build}={user_model.write_onnx(tmp_path / build, threshold)}"]
    options += ["--class", "fine", "--class", "fraud", "--error-detector", "hddm-a"]
    options += ["--epsilon-detector", "Threshold(margin=1.5)"]
    output = succeed("scan", write_csv(tmp_path / "pay.csv", stream), *options, cwd=tmp_path)
    assert "Note" not in output
    events = read_events(tmp_path / "pay-events.jsonl")
    assert {event.get("detector") for event in events} - {"RRBMDD"} == {None, "HDDMA", "Threshold"}
    (alarm,) = (event for event in events if event.get("detector") == "Threshold")
    assert 7000 <= alarm["position"] < 7100
    distance = user_model.distances(stream, 9)[alarm["position"]]
    user_model.check_values([alarm["evidence"]["epsilon"]], distance)
    page = Page(tmp_path / "pay-report.html").text
    assert all(words in page for words in ("HDDMA", "your network", "another version"))


def test_an_ignored_path_covers_the_columns_below_it():
    columns = ["card.number", "card.home.city", "cards", "y.fraud", "y.by", "id"]
    settings = MonitorSettings(label="y.fraud", ignore=("card", "y", "id", "typo"))
    ignored = ignoring_below(settings, columns).ignore
    assert ignored == ("card.number", "card.home.city", "y.by", "id", "typo")
