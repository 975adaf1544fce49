"""Odd and bad input to a Monitor."""

import numpy as np
import pytest
from support.streams import Told, attacked, eventful, watch

from driftsieve import Monitor
from driftsieve.errors import InputError
from driftsieve.streams.batch import Batch

STORY = [("drift", None), ("poisoning", "instance"), ("poisoning", "concept")]


def test_a_constant_stream_raises_nothing():
    monitor = Monitor()
    output = monitor.update([{"amount": 5, "country": "NL", "label": "ok"}] * 6000)
    assert output.events == []
    assert np.isfinite(output.readings).all()
    assert "only one class" in monitor.remarks()[0]


def test_an_empty_or_ignored_column_changes_nothing():
    batch = eventful()[0]
    more = {"empty": [None] * len(batch), "note": np.arange(len(batch)).astype(str)}
    told = watch(Monitor(ignore=["note"]), {**batch.columns, **more})
    assert told == watch(Monitor(), batch)


def test_scales_offsets_and_wild_values_do_not_blind_it():
    batch = eventful()[0]
    columns = {name: column.to_numpy().copy() for name, column in batch.columns.items()}
    columns["x0"] = columns["x0"] * 1e-9
    columns["x1"] = columns["x1"] * 1e6 + 1e12
    columns["x2"][[3, 900, 3000, 8000]] = [1e308, -1e308, np.inf, 1e30]
    assert watch(Monitor(), columns).verdicts == STORY


def test_a_class_that_appears_late_is_learned_as_a_drift():
    batch = attacked("sea", 9000)[0]
    is_new = (batch.column("x2").to_numpy() > 7) & (np.arange(9000) >= 5000)
    labels = np.where(is_new, "new", batch.column("label").to_numpy().astype(str))
    monitor = Monitor()
    output = monitor.update({**batch.columns, "label": labels})
    assert Told().add(output).verdicts == [("drift", None)]
    assert np.mean([reading.error_rate for reading in output.readings[-10:]]) < 0.03


def test_rows_without_a_label_or_past_the_class_limit_have_no_position():
    monitor = Monitor(warm_up=5000)
    labels = [0, None, "?", *np.repeat(range(1, 1000), 5), 1000, 5]
    output = monitor.update({"x": np.zeros(len(labels)), "label": labels})
    assert [(row, "missing" in reason) for row, reason in output.rejected] == [
        (1, True),
        (2, True),
        (4998, False),
    ]
    assert monitor.position == 4997


def test_records_with_no_features_are_still_routed():
    told = watch(Monitor(), {"label": np.random.default_rng(0).integers(2, size=3000)})
    assert told.holders == [None] * 3000


@pytest.mark.parametrize("rows", [0, 1, 1999, 2000, 2001])
def test_a_short_stream_is_routed_whole(rows):
    told = watch(Monitor(), attacked("sea", 3000)[0].slice(0, rows))
    assert (told.holders, told.events) == ([None] * rows, [])


def test_doubtful_fields_are_remarked_on():
    batch, monitor = attacked("sea", 3000)[0], Monitor(prediction="score")
    more = {
        "key": [f"k{n % 100}" for n in range(3000)],
        "price": ["$1", 2, 3] * 1000,
        "score": [0.3] * 3000,
    }
    monitor.update(Batch.from_columns({**batch.columns, **more}))
    assert [remark.split()[0] for remark in monitor.remarks()] == ["'key'", "'price'", "'score'"]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: Monitor(label="y").update([{"x": 1}]), "no label column 'y' among x"),
        (lambda: Monitor().update({"x": 1, "label": [0]}), "records must be flat"),
        (lambda: Monitor().update(np.zeros((3, 2)), labels=[1]), "differ in length"),
        (lambda: Monitor(warm_up=5), "warm_up must be between 500 and"),
        (lambda: Monitor(warm_up=1234), "a multiple of 100"),
        (lambda: Monitor(label="y", source="y"), "'y' is given more than one part"),
        (lambda: Monitor(lable="y"), "lable"),
        (lambda: Monitor(ignore="id"), "ignore"),
        (lambda: (done := Monitor(), done.finish(), done.update([])), "has finished"),
    ],
)
def test_mistakes_are_named(act, message):
    with pytest.raises(InputError, match=message):
        act()
