"""The report's picture, read back as XML, and the size of the page on a very long stream."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

from driftsieve.monitor.events import Origin
from driftsieve.monitor.output import Reading
from driftsieve.reports.chart import COLOURS, chart_svg
from driftsieve.reports.html import render
from driftsieve.reports.report import Injection, Report

ORIGIN, WIDTH = Origin("m", 0), 910


def event(kind, position, onset=0, **fields):
    fields = {"evidence": {}, "summary": "Something happened. " * 10, **fields}
    return ORIGIN.event(kind, position, onset=onset, **fields)


def elements(report, tag):
    return list(ElementTree.fromstring(chart_svg(report)).iterfind(f".//{{*}}{tag}"))


def points_of(polyline):
    return np.array([pair.split(",") for pair in polyline.get("points").split()], float)


def long_report(rows, verdicts, alarms):
    report, rng = Report("long.csv", 2000, rows=rows), np.random.default_rng(0)
    kinds, sources = list(COLOURS), tuple(f"{'source' * 100}{n}" for n in range(200))
    for position in np.sort(rng.integers(3000, rows, verdicts)).tolist():
        onset, kind = position - 500, rng.choice(kinds)
        ended = event("ended", position, onset, evidence={"last_position": position})
        report.timeline.add_events([event(str(kind), position, onset, sources=sources), ended])
    for name in ("DDM", "EDDM"):
        report.timeline.alarms[name].extend(np.sort(rng.integers(2000, rows, alarms)).tolist())
    report.timeline.add_readings([Reading(n, *rng.random(3)) for n in range(2099, rows, 1000)])
    report.timeline.add_epsilon(np.arange(2000, rows, 50), 0.4 * rng.random((rows - 2000) // 50))
    return report


def test_verdicts_alarms_and_signals_are_drawn_where_they_happened():
    report = Report("a.csv", 2000, rows=9100)
    report.timeline.add_events([event("drift", 5500, 5000), event("alarm", 6000, detector="DDM")])
    report.timeline.add_readings([Reading(3000, 0.1, np.nan, 0), Reading(7000, 0.4, np.nan, 0)])
    paths = elements(report, "path")
    assert {p.get("d") for p in paths if p.get("fill") == COLOURS["drift"]} == {"M500 0H550v1H500z"}
    assert [p.get("d") for p in paths if p.get("stroke-width") and p.get("d")] == ["M600 0v1"]

    heights = {text.text: float(text.get("y")) for text in elements(report, "text")}
    errors, reconstruction, epsilon = map(points_of, elements(report, "polyline"))
    quarter = (3 * heights["0%"] + heights["40%"]) / 4
    assert errors == pytest.approx(np.array([[300, quarter], [700, heights["40%"]]]), abs=0.1)
    assert reconstruction.size == epsilon.size == 0
    assert {"DRIFT", "retrain", "warm-up", "8,000"} <= heights.keys()


@pytest.mark.parametrize("level", [0.0, 1e-9, 0.5, 1e30])
def test_a_flat_signal_stays_in_its_panel(level):
    report = Report("a.csv", 2000, rows=2200)
    report.timeline.add_readings([Reading(n, 0.0, level, 0) for n in (2099, 2199)])
    across, down = points_of(elements(report, "polyline")[1]).T
    assert across.max() <= WIDTH and 0 <= down[0] == down[1] <= 86


def test_names_stay_text():
    name = '</text><script>alert("&")</script>'
    report = Report("a.csv", 2000, rows=5000, injections=[Injection(name, 3000, 4000)])
    assert name in [text.text for text in elements(report, "text")]


def test_ten_million_rows_with_thousands_of_events_make_a_small_page_that_counts_them():
    report = long_report(10_000_000, verdicts=3000, alarms=100_000)
    assert len(render(report)) < 1_500_000
    texts = [text.text for text in elements(report, "text")]
    for kind in COLOURS:
        assert texts[texts.index(kind) + 1] == f"{len(report.cases(kind)):,}"
    assert texts[texts.index("EDDM") + 1] == "100,000"
    assert max(len(re.findall("M", p.get("d"))) for p in elements(report, "path")) < 2 * WIDTH
