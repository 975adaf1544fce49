"""State outlives the process: it is read by later releases, and on other processors."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from driftsieve import detectors
from driftsieve.errors import InputError

TRACES = Path(__file__).parent / "traces"
STORED, HEADERS = {}, {}
for file in ("snapshots", "more-snapshots", "crowding"):
    STORED |= np.load(TRACES / f"{file}-format-1.npz")
    HEADERS |= json.loads(STORED.pop("headers").item())
TAKEN_AT = 4020

ERRORS_AS_HEX = """
import numpy as np
from driftsieve.detectors import RRBMDD
x = np.random.default_rng(0).standard_t(3, size=(5000, 11))
detector = RRBMDD()
detector.update_many(x, x[:, :3].argmax(axis=1))
print(detector.reconstruction_errors.tobytes().hex())
"""


def stream(name):
    """The arguments of `update_many` for a stream that changes at 5000."""
    errors = np.load(TRACES / "streams.npz")["sudden"]
    if name != "RRBMDD":
        return (errors,)
    x = np.arange(len(errors))[:, None] * [37, 61] % [101, 103]
    return x, (x[:, 0] > 50) ^ errors


def stored(name):
    prefix = f"{name}."
    arrays = {k.removeprefix(prefix): a.copy() for k, a in STORED.items() if k.startswith(prefix)}
    return HEADERS[name] | {"arrays": arrays}


@pytest.mark.parametrize("name", HEADERS)
def test_a_snapshot_in_format_1_carries_on(name):
    kind, snapshot = getattr(detectors, HEADERS[name]["detector"]), stored(name)
    drifts = kind(**snapshot["parameters"]).update_many(*stream(name))
    resumed = kind.restore(snapshot).update_many(*(part[TAKEN_AT:] for part in stream(name)))
    assert len(resumed)
    assert (TAKEN_AT + resumed).tolist() == drifts[drifts >= TAKEN_AT].tolist()


@pytest.mark.parametrize(
    ("name", "array"),
    [("ADWIN", "filled"), ("RRBMDD", "pending_labels"), ("RRBMDD", "window_filled")],
)
def test_a_count_that_points_outside_its_array_is_refused(name, array):
    snapshot = stored(name)
    snapshot["arrays"][array][0] = 99
    with pytest.raises(InputError, match="counts do not fit"):
        getattr(detectors, name).restore(snapshot)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("FHDDM", "slot", 100),
        ("KSWIN", "count", -1),
        ("RDDM", "slot", -1),
        ("RDDM", "stored", 7001),
        ("WSTD", "slot", 4030),
    ],
)
def test_a_position_outside_its_window_is_refused(name, field, value):
    snapshot = stored(name)
    snapshot["arrays"]["state"][field] = value
    with pytest.raises(InputError, match="counts do not fit"):
        getattr(detectors, name).restore(snapshot)


@pytest.mark.parametrize("name", [name for name in HEADERS if name != "RRBMDD"])
def test_a_count_that_is_negative_or_about_to_overflow_is_refused(name):
    kind, state = getattr(detectors, HEADERS[name]["detector"]), stored(name)["arrays"]["state"]
    for field in (field for field in state.dtype.names if state[field].dtype == np.int64):
        for value in (2**63 - 1, 2**63 - 5000, -(2**63), -2):
            snapshot = stored(name)
            snapshot["arrays"]["state"][field] = value
            with pytest.raises(InputError, match="cannot restore"):
                kind.restore(snapshot)


def test_an_adwin_whose_next_merge_would_reach_its_last_level_is_refused():
    snapshot = stored("ADWIN")
    snapshot["arrays"]["filled"][:-1] = 5
    snapshot["arrays"]["state"]["width"] = 5 * (2**47 - 1)
    with pytest.raises(InputError, match="counts do not fit"):
        detectors.ADWIN.restore(snapshot)


def test_without_the_compiler_detectors_import_and_say_why_they_cannot_run():
    run = subprocess.run(
        [sys.executable, "-c", "from driftsieve.detectors import DDM; print(1); DDM().update(1)"],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.stdout == "1\n"
    assert run.stderr.endswith("unset NUMBA_DISABLE_JIT\n")


@pytest.mark.parametrize("name", ["ADWIN", "DDM", "EDDM", "MannWhitneyU", "Threshold"])
def test_the_first_detectors_still_write_the_snapshots_that_they_did(name):
    detector, expected = getattr(detectors, name)(), stored(name)
    detector.update_many(stream(name)[0][:TAKEN_AT])
    np.testing.assert_equal(detector.snapshot(), expected)


def test_the_machine_gives_the_same_bits_without_this_processors_extensions(capsys):
    generic = subprocess.run(
        [sys.executable, "-c", ERRORS_AS_HEX],
        env=os.environ | {"NUMBA_CPU_NAME": "generic"},
        capture_output=True,
        text=True,
        check=True,
    )
    exec(ERRORS_AS_HEX, {})
    assert generic.stdout == capsys.readouterr().out
