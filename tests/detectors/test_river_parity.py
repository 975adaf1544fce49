"""The detectors that River also has give its alarms and warnings, value for value."""

import gzip
import inspect
import json
from pathlib import Path

import numpy as np
import pytest
from river import drift

from driftsieve.detectors import ADWIN, DDM, EDDM
from driftsieve.detectors.adwin import AdaptiveWindow

TRACES = Path(__file__).parent / "traces"
RUNS = json.loads(gzip.decompress((TRACES / "river.json.gz").read_bytes()))
STREAMS = dict(np.load(TRACES / "streams.npz"))
OURS = {"ddm": DDM, "eddm": EDDM, "adwin": ADWIN}
RIVER = {DDM: drift.binary.DDM, EDDM: drift.binary.EDDM, ADWIN: drift.ADWIN}


@pytest.mark.parametrize("run", [name for name in RUNS if name != "adwin.noreset"])
def test_recorded_drifts(run):
    for stream, expected in RUNS[run]["results"].items():
        detector = OURS[run.removesuffix(".alt")](**RUNS[run]["parameters"])
        assert detector.update_many(STREAMS[stream]).tolist() == expected["drift"], stream


@pytest.mark.parametrize("run", ["ddm", "ddm.alt", "eddm", "eddm.alt"])
def test_recorded_warnings(run):
    for stream, expected in RUNS[run]["results"].items():
        detector = OURS[run.removesuffix(".alt")](**RUNS[run]["parameters"])
        warnings = [False]
        for value in STREAMS[stream].tolist():
            detector.update(value)
            warnings.append(detector.warning_detected)
        spans = np.flatnonzero(np.diff([*warnings, False])).reshape(-1, 2) - [0, 1]
        assert spans.tolist() == expected["warning_spans"], stream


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
    ],
)
def test_live_river(kind, parameters, seed):
    rng = np.random.default_rng(seed)
    levels = np.repeat([0.1, 0.9, *rng.permutation(np.linspace(0.05, 0.9, 6))], 500)
    real = kind is ADWIN and seed % 2
    values = rng.normal(levels, 0.3) if real else rng.random(len(levels)) < levels
    ours, theirs = kind(**parameters), RIVER[kind](**parameters)
    readings = ["drift_detected", "width" if kind is ADWIN else "warning_detected"]
    alarms = 0
    for index, value in enumerate(values.tolist()):
        ours.update(value)
        theirs.update(value)
        for reading in readings:
            assert getattr(ours, reading) == getattr(theirs, reading), (index, reading)
        alarms += ours.drift_detected
    assert alarms
    if kind is ADWIN:
        assert ours.estimation == pytest.approx(theirs.estimation)
