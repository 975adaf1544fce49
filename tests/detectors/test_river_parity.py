"""The detectors that River or MOA also has give its alarms and warnings, value for value."""

import gzip
import inspect
import json
from pathlib import Path

import numpy as np
import pytest
from river import drift

from driftsieve.detectors import (
    ADWIN,
    DDM,
    EDDM,
    FHDDM,
    HDDMA,
    HDDMW,
    KSWIN,
    PageHinkley,
    catalogue,
)
from driftsieve.detectors.adwin import AdaptiveWindow

TRACES = Path(__file__).parent / "traces"
RUNS = {
    name: run
    for file in ("river.json.gz", "river-and-moa.json.gz")
    for name, run in json.loads(gzip.decompress((TRACES / file).read_bytes())).items()
}
STREAMS = dict(np.load(TRACES / "streams.npz"))
RIVER = {kind: getattr(drift.binary, kind.__name__) for kind in (DDM, EDDM, FHDDM, HDDMA, HDDMW)}
RIVER |= {kind: getattr(drift, kind.__name__) for kind in (ADWIN, KSWIN, PageHinkley)}


@pytest.mark.parametrize("run", [name for name in RUNS if name != "adwin.noreset"])
def test_recorded_drifts_and_warnings(run):
    detector = catalogue.build(run.partition(".")[0], RUNS[run]["parameters"])
    for stream, expected in RUNS[run]["results"].items():
        values = STREAMS[stream]
        assert detector.clone().update_many(values).tolist() == expected["drift"], stream
        drifts, starts, ends = (part.tolist() for part in detector.clone().signals(values))
        spans = [[start, end - 1] for start, end in zip(starts, [*ends, len(values)], strict=False)]
        assert (drifts, spans) == (expected["drift"], expected["warning_spans"]), stream


def test_the_adaptive_window_shrinks_where_rivers_does():
    for stream, expected in RUNS["adwin.noreset"]["results"].items():
        widths = AdaptiveWindow().widths(STREAMS[stream].astype(np.float64))
        assert np.flatnonzero(np.diff(widths, prepend=0) < 1).tolist() == expected["drift"], stream


@pytest.mark.parametrize("kind", RIVER)
def test_parameters_are_rivers(kind):
    def defaults(of):
        return [(p.name, p.default) for p in inspect.signature(of).parameters.values()]

    assert defaults(kind) == defaults(RIVER[kind])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        (DDM, {}),
        (DDM, {"warm_start": 0, "warning_threshold": 1.0, "drift_threshold": 2.0}),
        (EDDM, {}),
        (EDDM, {"warm_start": 3, "alpha": 0.97, "beta": 0.85}),
        (ADWIN, {}),
        (ADWIN, {"delta": 0.2, "clock": 1, "max_buckets": 2, "min_window_length": 1}),
        (ADWIN, {"clock": 7, "max_buckets": 9, "min_window_length": 20, "grace_period": 300}),
        (FHDDM, {"short_window_size": 25}),
        (FHDDM, {"sliding_window_size": 7, "confidence_level": 0.01, "short_window_size": 7}),
        (HDDMA, {"drift_confidence": 0.05, "warning_confidence": 0.2, "two_sided_test": True}),
        (HDDMW, {"lambda_val": 0.1, "warning_confidence": 0.05, "two_sided_test": True}),
        (PageHinkley, {"mode": "down", "threshold": 8.0, "min_instances": 200, "alpha": 0.99}),
    ],
)
def test_live_river(kind, parameters, seed):
    rng = np.random.default_rng(seed)
    levels = np.repeat([0.1, 0.9, *rng.permutation(np.linspace(0.05, 0.9, 6))], 500)
    real = kind in (ADWIN, PageHinkley) and seed % 2
    values = rng.normal(levels, 0.3) if real else rng.random(len(levels)) < levels
    ours, theirs = kind(**parameters), RIVER[kind](**parameters)
    readings = [r for r in ("drift_detected", "warning_detected", "width") if hasattr(theirs, r)]
    alarms = 0
    for index, value in enumerate(values.tolist()):
        ours.update(value)
        theirs.update(1 - value if kind is FHDDM else value)
        for reading in readings:
            assert getattr(ours, reading) == getattr(theirs, reading), (index, reading)
        alarms += ours.drift_detected
    assert alarms
    if kind is ADWIN:
        assert ours.estimation == pytest.approx(theirs.estimation)


@pytest.mark.parametrize("given", [0, 7, 50])
def test_kswin_has_rivers_p_values_with_ties_and_a_first_window(given):
    values = np.random.default_rng(given).normal(np.repeat([0, 2, 0], 60)).round().tolist()
    parameters = {"alpha": 0.02, "window_size": 24, "stat_size": 12, "window": values[:given]}
    ours, theirs = KSWIN(**parameters), drift.KSWIN(**parameters)
    assert ours.p_value is None
    alarms = 0
    for value in values[given:]:
        ours.update(value)
        theirs.update(value)
        assert (ours.drift_detected, ours.p_value or 0) == (theirs.drift_detected, theirs.p_value)
        alarms += ours.drift_detected
    assert alarms
