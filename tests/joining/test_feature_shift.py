import numpy as np
import pytest
from scipy.signal import lfilter
from support.streams import real_file

from driftsieve.joining.feature_shift import FeatureShift
from driftsieve.monitor.snapshots import decode_snapshot, encode_snapshot
from driftsieve.streams.batch import Batch, concat
from driftsieve.streams.files import open_stream

ROWS, CHANGE = 30_000, 10_100


def steady(seed, rows=ROWS):
    rng = np.random.default_rng(seed)
    return {
        "normal": rng.normal(size=rows),
        "wild": rng.standard_cauchy(rows) * 1e300,
        "wandering": lfilter([1], [1, -0.95], rng.normal(size=rows)),
        "constant": np.ones(rows),
        "absent": np.full(rows, np.nan),
        "gappy": np.where(rng.random(rows) < 0.6, np.nan, rng.normal(size=rows)),
        "country": rng.choice(["NL", "DE", "FR"], rows, p=[0.7, 0.29, 0.01]),
        "counter": np.arange(rows),
        "name": np.char.add("n", np.arange(rows).astype(str)),
    }


def shifts_in(columns):
    return FeatureShift().update(Batch.of(columns))


@pytest.mark.parametrize("seed", range(200, 204))
def test_steady_columns_of_every_kind_and_a_short_burst_raise_nothing(seed):
    columns = steady(seed)
    columns["normal"][20_000:20_400] += 10
    assert shifts_in(columns) == []


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("normal", lambda values: values + 0.6),
        ("normal", lambda values: values * 2.5),
        ("constant", lambda values: values - 1),
        ("absent", lambda values: 3.0),
        ("gappy", lambda values: np.nan),
        ("country", lambda values: np.where(values == "DE", "BE", values)),
    ],
)
def test_one_lasting_change_is_one_shift_that_names_its_field(name, change):
    columns = steady(300)
    columns[name][CHANGE:] = change(columns[name][CHANGE:])
    (shift,) = shifts_in(columns)
    assert shift.features == (name,)
    assert CHANGE < shift.row < CHANGE + 1250
    assert abs(shift.onset - CHANGE) <= 250


def test_batching_and_snapshots_change_nothing():
    columns, rng = steady(400), np.random.default_rng(0)
    columns["country"][CHANGE:] = "BE"
    columns["absent"][20_000:] = 1
    batch, detector, shifts, start = Batch.of(columns), FeatureShift(), [], 0
    while start < ROWS:
        stop = start + int(rng.choice([0, 1, 249, 250, 1700]))
        shifts += detector.update(batch.slice(start, stop))
        detector, start = decode_snapshot(encode_snapshot(detector), FeatureShift), stop
    assert len(shifts) == 2
    assert shifts == shifts_in(columns)


@pytest.mark.parametrize("rows_a_batch", [37, 7000])
def test_stray_first_records_do_not_take_the_room_of_the_real_features(rows_a_batch):
    detector, values = FeatureShift(), np.random.default_rng(0).normal(size=7000)
    for record in range(2):
        detector.update(Batch.from_records([{f"odd{record}_{n}": 1 for n in range(1300)}]))
    values[5000:] += 3
    batch, starts = Batch.of({"x": values}), range(0, 7000, rows_a_batch)
    shifts = [s for at in starts for s in detector.update(batch.slice(at, at + rows_a_batch))]
    assert [(shift.row, shift.features) for shift in shifts] == [(5999, ("x",))]
    assert list(detector.encoder.fields) == ["x"]


def test_records_without_features():
    assert FeatureShift().update(Batch({}, 5000)) == []


@pytest.mark.parametrize("name", ["elec.csv", "weather.csv", "powersupply.arff"])
def test_real_streams_seldom_alarm_and_shuffled_ones_never(name):
    with open_stream(real_file(name)) as stream:
        batch = concat(list(stream))
    features = Batch(dict(list(batch.columns.items())[:-1]), len(batch))
    assert len(shifts_in(features)) <= 3
    assert shifts_in(features.take(np.random.default_rng(0).permutation(len(batch)))) == []
