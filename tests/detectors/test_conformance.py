"""What every detector promises. To cover a new scalar detector, export it."""

import copy
import inspect
import pickle
from itertools import pairwise

import numpy as np
import pytest

from driftsieve import detectors
from driftsieve.detectors import (
    DDM,
    FHDDM,
    HDDMW,
    KSWIN,
    RDDM,
    RRBMDD,
    ScalarDetector,
    Threshold,
    WarningDetector,
)
from driftsieve.errors import InputError
from driftsieve.learners.tree import HoeffdingAdaptiveTree
from driftsieve.monitor.snapshots import encode_snapshot

EXPORTED = [getattr(detectors, name) for name in detectors.__all__]
SCALAR = [
    kind
    for kind in EXPORTED
    if inspect.isclass(kind) and issubclass(kind, ScalarDetector) and not inspect.isabstract(kind)
]
VARIANTS = {
    "learned Threshold": lambda: Threshold(None, warm_up=40, margin=0.5),
    "quantile Threshold": lambda: Threshold(None, warm_up=400, rule="quantile", tail=0.3),
    "deviations Threshold": lambda: Threshold(None, warm_up=400, rule="deviations", deviations=1),
    "short FHDDM": lambda: FHDDM(short_window_size=20),
    "two-sided HDDMW": lambda: HDDMW(two_sided_test=True),
    "primed KSWIN": lambda: KSWIN(seed=3, window=np.zeros(150)),
    "forgetful RDDM": lambda: RDDM(max_concept_size=500, min_concept_size=200, warning_limit=30),
}
MAKERS = {kind.__name__: kind for kind in [*SCALAR, RRBMDD]} | VARIANTS
ROWS = 9000


@pytest.fixture(params=MAKERS.values(), ids=MAKERS)
def make(request):
    return request.param


@pytest.fixture(params=[name for name in MAKERS if name != "RRBMDD"])
def scalar(request):
    return MAKERS[request.param]()


def changing_stream(detector):
    """The arguments of `update_many`, for a stream that changes and has gaps."""
    rng = np.random.default_rng(0)
    changed = np.arange(ROWS) // 3000 == 1
    if isinstance(detector, RRBMDD):
        x = rng.normal(size=(ROWS, 3))
        y = ((x[:, 0] > 0) ^ changed) + 2 * ((x[:, 1] > 1.5) & (np.arange(ROWS) > 7020))
        return np.where(rng.random(x.shape) < 0.01, np.nan, x), y
    errors = rng.random(ROWS) < np.where(changed, 0.7, 0.1)
    return (np.where(rng.random(ROWS) < 0.01, np.nan, errors),)


def pieces(stream, seed):
    cuts = np.random.default_rng(seed).integers(ROWS, size=60).tolist()
    for start, stop in pairwise(sorted([0, 0, 1, 30, *cuts, ROWS])):
        yield start, [part[start:stop] for part in stream]


def plain(snapshot):
    """A snapshot in a form that compares, provided that it holds only storable values."""
    if isinstance(snapshot, dict):
        return {name: plain(value) for name, value in snapshot.items()}
    if isinstance(snapshot, np.ndarray):
        assert not snapshot.dtype.hasobject
        return snapshot.dtype, snapshot.tolist()
    if isinstance(snapshot, tuple):
        return [plain(value) for value in snapshot]
    assert type(snapshot) in (int, float, bool, str, type(None))
    return snapshot


def test_update_equals_update_many(make):
    single, whole = make(), make()
    stream = changing_stream(single)
    drifts = []
    for index, row in enumerate(zip(*stream, strict=True)):
        single.update(*row)
        if single.drift_detected:
            drifts.append(index)
    assert drifts
    assert whole.update_many(*stream).tolist() == drifts
    assert plain(single.snapshot()) == plain(whole.snapshot())


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_cuts_and_restarts_change_nothing(make, restart, seed):
    cut, whole = make(), make()
    stream = changing_stream(cut)
    drifts = []
    for start, piece in pieces(stream, seed):
        drifts += (start + cut.update_many(*piece)).tolist()
        if restart:
            cut = type(cut).restore(cut.snapshot())
    assert drifts == whole.update_many(*stream).tolist()
    assert plain(cut.snapshot()) == plain(whole.snapshot())


def test_an_alarm_survives_a_restart_and_an_empty_call(make):
    detector = make()
    stream = changing_stream(detector)
    drifts = make().update_many(*stream)
    stop = drifts[0] + 1
    detector.update_many(*(part[:stop] for part in stream))
    detector = type(detector).restore(detector.snapshot())
    nothing = detector.update_many(*([] for _ in stream))
    assert (nothing.shape, nothing.dtype) == ((0,), np.int64)
    assert detector.drift_detected
    later = stop + detector.update_many(*(part[stop:] for part in stream))
    assert later.tolist() == drifts[1:].tolist()


def states_one_by_one(detector, values):
    """Whether each value raised an alarm, and by how much it moved `warning_detected`."""
    drifts, warnings = [], [False]
    for value in values.tolist():
        detector.update(value)
        drifts.append(detector.drift_detected)
        warnings.append(detector.warning_detected)
    return np.array(drifts), np.diff(np.array(warnings, int))


def test_signals_equal_single_updates_however_the_stream_is_cut(scalar):
    stream = changing_stream(scalar)
    drifts, moves = states_one_by_one(scalar.clone(), *stream)
    assert moves.any() == isinstance(scalar, WarningDetector)
    found = [
        [start + part for part in scalar.signals(*piece)] for start, piece in pieces(stream, 0)
    ]
    for parts, expected in zip(
        zip(*found, strict=True), (drifts, moves > 0, moves < 0), strict=True
    ):
        assert np.concatenate(parts).tolist() == np.flatnonzero(expected).tolist()


@pytest.mark.parametrize("warnings", [False, True])
def test_advance_stops_at_each_change_of_state(scalar, warnings):
    (values,) = changing_stream(scalar)
    single = scalar.clone()
    drifts, moves = states_one_by_one(single, values)
    stops, taken = [], 0
    while taken < ROWS:
        taken += scalar.advance(values[taken:], warnings=warnings)
        stops.append(taken - 1)
        assert scalar.drift_detected == drifts[taken - 1]
        assert scalar.warning_detected == moves[:taken].sum()
    assert stops == sorted({*np.flatnonzero(drifts | (moves != 0) & warnings), ROWS - 1})
    assert scalar.advance([]) == 0
    assert plain(scalar.snapshot()) == plain(single.snapshot())


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_carries_on_by_itself_and_a_clone_starts_afresh(scalar, copied):
    (values,) = changing_stream(scalar)
    fresh = plain(scalar.snapshot())
    stop = scalar.advance(values, warnings=False)
    twin, before = copied(scalar), plain(scalar.snapshot())
    assert twin.drift_detected
    twin.update(0)
    later = twin.update_many(values[stop:])
    assert plain(scalar.snapshot()) == before
    scalar.update(0)
    assert scalar.update_many(values[stop:]).tolist() == later.tolist()
    assert plain(scalar.clone().snapshot()) == fresh


def test_every_kind_of_array_gives_the_same_alarms(scalar):
    values = np.nan_to_num(*changing_stream(scalar))
    expected = scalar.clone().update_many(values).tolist()
    frozen = np.frombuffer(values.tobytes())
    strided = np.repeat(values, 2)[::2]
    for given in (
        frozen,
        strided,
        values.astype(">f8"),
        values.astype(np.float32),
        values.tolist(),
    ):
        assert scalar.clone().update_many(given).tolist() == expected


# ADWIN's bound grows with the variance of its window, so a wild value does blind it.
@pytest.mark.parametrize("kind", [kind for kind in SCALAR if kind.__name__ != "ADWIN"])
def test_extreme_values_do_not_blind_it(kind):
    detector = kind()
    (values,) = changing_stream(detector)
    detector.update_many(values[:500])
    detector.update_many([1.7e308, 1.7e308, -1.7e308, 5e-324])
    assert (detector.update_many(values) >= 3000).any()


def test_a_changed_parameter_counts_from_the_next_value():
    detector = DDM(drift_threshold=100.0)
    detector.update(0)
    assert not len(detector.update_many([0, 0, 0, 1] * 100 + [1] * 50))
    detector.drift_threshold = 3.0
    detector.update(1)
    assert detector.drift_detected


def test_a_snapshot_shares_nothing(make):
    detector = make()
    stream = changing_stream(detector)
    detector.update_many(*stream)
    snapshot = detector.snapshot()
    before = plain(snapshot)
    detector.update_many(*stream)
    type(detector).restore(snapshot).update_many(*stream)
    assert plain(snapshot) == before


def test_a_snapshot_holds_no_stray_memory(make):
    detector = make()
    detector.update_many(*changing_stream(detector))
    # numpy hands freed blocks out again.
    litter = [np.full(array.nbytes, 0xAB, np.uint8) for array in [*detector._arrays().values()] * 3]
    del litter
    for array in detector.snapshot()["arrays"].values():
        assert b"\xab" * 4 not in array.tobytes()


def test_a_stored_tree_holds_no_stray_memory():
    tree = HoeffdingAdaptiveTree()
    stored, windows = encode_snapshot(tree), tree.storage.windows
    values = windows.tolist()
    windows.view(np.uint8)[:] = 0xAB
    for name, column in zip(windows.dtype.names, zip(*values, strict=True), strict=True):
        windows[name] = column
    assert b"\xab" in windows.tobytes()
    assert encode_snapshot(tree) == stored


def test_a_foreign_or_damaged_snapshot_is_refused(make):
    good = make().snapshot()
    misshapen = {name: np.zeros((2, 2, 2), a.dtype) for name, a in good["arrays"].items()}
    for damage in ({"detector": "Other"}, {"format": 99}, {"arrays": {}}, {"arrays": misshapen}):
        with pytest.raises(InputError, match="cannot restore"):
            type(make()).restore(good | damage)


@pytest.mark.parametrize("kind", SCALAR)
@pytest.mark.parametrize("gap", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_finite_are_skipped(kind, gap):
    (values,) = changing_stream(kind())
    values[0] = np.nan
    kept = np.flatnonzero(~np.isnan(values))
    expected = kept[kind().update_many(values[kept])]
    assert len(expected)
    assert kind().update_many(np.nan_to_num(values, nan=gap)).tolist() == expected.tolist()


@pytest.mark.parametrize("kind", SCALAR)
def test_a_constant_stream_raises_no_alarm(kind):
    for level in [0.0, 0.01] if kind is Threshold else [0.0, 0.3, 1.0]:
        assert not len(kind().update_many(np.full(5000, level)))


@pytest.mark.parametrize("kind", SCALAR)
@pytest.mark.parametrize("values", [["many"], [[0.0, 1.0]], 0.5])
def test_anything_but_a_sequence_of_numbers_is_refused(kind, values):
    with pytest.raises(InputError, match=kind.__name__):
        kind().update_many(values)


@pytest.mark.parametrize("kind", SCALAR)
def test_a_single_value_is_a_number_or_a_gap(kind):
    detector = kind()
    detector.update(np.nan)
    before = plain(detector.snapshot())
    detector.update(None)
    for value in ["many", [0.0, 1.0], 10**400]:
        with pytest.raises(InputError, match=kind.__name__):
            detector.update(value)
    assert plain(detector.snapshot()) == before


@pytest.mark.parametrize("kind", [*SCALAR, RRBMDD])
def test_every_parameter_is_checked(kind):
    for name in inspect.signature(kind).parameters:
        for bad in ["3", np.nan] if (kind, name) == (Threshold, "threshold") else ["3", np.nan, -1]:
            with pytest.raises(InputError, match=name):
                kind(**{name: bad})
