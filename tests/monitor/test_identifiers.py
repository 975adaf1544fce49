"""Ids and times are set aside, and features that trend or cycle stay."""

import datetime
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from support.streams import Told, attacked, watch

from driftsieve import Monitor
from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch

ROWS = 2000
rng = np.random.default_rng(100)
n = np.arange(ROWS)
seconds = 1_700_000_000 + np.cumsum(rng.integers(0, 90, ROWS))
moments = [datetime.datetime.fromtimestamp(each, datetime.UTC) for each in seconds.tolist()]
uuids = np.array([str(uuid.UUID(bytes=rng.bytes(16))) for _ in n])
jittered = np.argsort(n + np.random.default_rng(101).normal(0, 30, ROWS))
SPELLINGS = "%F|%FT%T%z|%d/%m/%Y|%m/%d/%y %I:%M %p|%d.%m.%Y %H:%M|%d.%m.%y|%d-%b-%y|%B %d, %Y"
SPELLINGS += "|%a, %d %b %Y %T|%c|%Y/%m/%d|%Y%m%d|%Y%m%dT%H%M%S|%Y年%m月%d日|%T|%d/%b/%Y:%T"

TIMES = {
    **{f"as {i}": [m.strftime(f) for m in moments] for i, f in enumerate(SPELLINGS.split("|"))},
    "typed": pa.array(moments),
    "one day so far": ["2024-01-02"] * ROWS,
    "seconds": seconds,
    "thousandths out of order": seconds * 1000 + rng.integers(-300_000, 300_000, ROWS),
    "fractions": seconds + rng.random(ROWS),
    "sheet day": 45_304 + n // 24,
    "sheet moment": 45_304 + n / 1440,
    "elapsedTime": n * 0.25,
    "date": n // 48 / 900,
    "order_date": [20240102] * ROWS,
    "day in digits": [20240102] * ROWS,
    "around midnight": 20240102 + (jittered > 1000),
    "event_time": [1_700_000_000] * ROWS,
    "a few seconds": 1_700_000_000 + n // 300,
    "ts": jittered / 10,
    "time": ["03:04"] * ROWS,
    "clock out of order": [f"03:04:{each // 100:02}" for each in jittered],
    "created_at": ["2024-01-02", "2024-01-03"] * (ROWS // 2),
}
IDS = {
    "counter": n + 1,
    "newest first": 10**6 - n,
    "with gaps": np.cumsum(rng.integers(1, 50, ROWS)),
    "with holes": np.where(n % 9, n, np.nan),
    "out of order": np.argsort(n + rng.normal(0, 9, ROWS)),
    "order": n // 5,
    "user_id": rng.choice(10**9, ROWS, replace=False),
    "Unnamed: 0": n % 700,
    "uuid": uuids,
    "session": uuids[n // 100],
    "order_id": jittered // 3,
    "invoice_no": jittered * 700,
    "basket": [f"b{each // 3}" for each in jittered],
    "key": [f"tx-{each // 3}" for each in n],
}
FEATURES = {
    "price": 100 + 0.05 * n + rng.normal(0, 1, ROWS),
    "cents": (10_000 + 5 * n + rng.normal(0, 30, ROWS)).round(),
    "coin": 45_000 + 0.5 * n + np.random.default_rng(102).normal(0, 1, ROWS),
    "ramp": n * 0.01,
    "walk": np.cumsum(rng.normal(0.2, 1, ROWS)),
    "revenue": 1e9 + 5e5 * n + rng.normal(0, 1e6, ROWS),
    "period": n % 48 / 47,
    "minute": n % 1440,
    "long cycle": n % 1980,
    "time": n % 288,
    "day": n // 100,
    "response_time": 5 + n / 100 + rng.random(ROWS),
    "year": 2020 + n // 700,
    "constant": [7] * ROWS,
    "shop_id": rng.integers(0, 300, ROWS),
    "large": rng.integers(0, 10**12, ROWS),
    "tenant": uuids[rng.integers(0, 5, ROWS)],
    "slot": [f"{each // 2 % 24}:{each % 2 * 3}0" for each in n],
    "release": [f"1.{each % 3}.10" for each in n],
    "api_version": ["2023-10-16", "2024-06-20"] * (ROWS // 2),
    "cohort": [f"2023-Q{1 + each % 3}" for each in n],
    "born": 19500101 + jittered % 50 * 10_000,
    "memory": [2**31] * ROWS,
    "byte_offset": n * 7919 % 2003 * 512,
    "zip": [f"z{each}" for each in rng.integers(0, 1000, ROWS)],
}


def remarks_on(columns, **settings):
    monitor = Monitor(**settings)
    monitor.update({**columns, "label": n % 2})
    return monitor.feature_names(), [each for each in monitor.remarks() if "no feature" in each]


@pytest.mark.parametrize(("columns", "words"), [(TIMES, "a date or a time"), (IDS, "an id")])
def test_ids_and_times_are_set_aside_and_named(columns, words):
    for names in (list(columns)[start : start + 15] for start in range(0, len(columns), 15)):
        features, remarks = remarks_on({name: columns[name] for name in names})
        assert features == []
        assert [r.split(" looks")[0] for r in remarks if words in r] == list(
            map(repr, sorted(names))
        )


def test_features_that_trend_or_cycle_stay():
    features, remarks = remarks_on(FEATURES)
    assert (sorted(features), remarks) == (sorted(FEATURES), [])


def test_amounts_with_units_get_advice_of_their_own():
    _, (remark,) = remarks_on({"paid": [f"${each:,.2f}" for each in rng.random(ROWS) * 9000]})
    assert "plain numbers" in remark


def test_a_field_can_be_kept():
    assert remarks_on({"a": n, "b": n}, keep_features=["b"])[0] == ["b"]
    with pytest.raises(InputError, match="more than one part"):
        Monitor(keep_features=["a"], ignore=["a"])


def test_the_events_are_those_without_the_columns_however_the_records_come():
    batch, count = attacked("hyperplane", 7000, drifts=[4500])[0], np.arange(7000)
    more = {"a": count, "key": [f"k{each}" for each in count], "z": 1.7e9 + count / 3}
    wider, expected = Batch.from_columns(more | dict(batch.columns)), watch(Monitor(), batch)
    assert expected.of_type("drift")
    assert watch(Monitor(), wider) == expected
    monitor, told = Monitor(), Told()
    for start, stop in zip([0, 1, 1999, 2000, 2001], [1, 1999, 2000, 2001, 7000], strict=True):
        told.add(monitor.update(wider.slice(start, stop)))
        monitor = Monitor.restore(monitor.snapshot())
    told.add(monitor.finish())
    assert told == expected


@pytest.mark.parametrize(("name", "features"), [("before", ["n", "x"]), ("after", ["x"])])
def test_stored_monitors_carry_on_with_the_features_that_they_had(name, features):
    """Both were stored after a warm-up of 500 records in which `n` counted up."""
    monitor = Monitor.restore((Path(__file__).parents[1] / "stored/ids-1" / name).read_bytes())
    monitor.update({"n": n + 500, "x": rng.random(ROWS), "label": n % 2})
    assert monitor.feature_names() == features


@pytest.mark.parametrize("step", [77, 3000])
def test_the_label_past_the_limit_is_found_though_rare_ones_are_merged(step):
    labels, monitor = [f"l{each // 2}" for each in range(3000)], Monitor()
    for start in range(0, 3000, step):
        monitor.update({"label": labels[start : start + step]})
    assert monitor.surplus_label_at == 2000
