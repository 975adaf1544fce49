"""A monitor's output depends on its settings and the order of its records, and nothing else."""

import functools
import json
from itertools import pairwise

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.streams import EVENTFUL_ROWS, Told, eventful, watch, write_csv

from driftsieve import Monitor
from driftsieve.streams.batch import Batch
from driftsieve.streams.files import open_stream

SETTINGS = {"model_version": "build", "source": "sender", "prediction": "guess", "warm_up": 1000}
QUICK = settings(max_examples=20, derandomize=True, deadline=None, database=None)
CUTS = st.lists(st.integers(0, EVENTFUL_ROWS), max_size=12)


@functools.cache
def untidy_records():
    """A drift and both attacks, with gaps, late fields, late classes and shuffled keys."""
    rng = np.random.default_rng(0)
    records = eventful()[0].to_records()[: EVENTFUL_ROWS - 37]
    for position, record in enumerate(records):
        record["sender"] = [7, "north", None][position % 3]
        record["guess"] = record["label"] if rng.random() < 0.5 else None
        record["build"] = (position + 40 * (position % 2)) // 5555
        record["x9"] = None if rng.random() < 0.05 else record["x9"]
        record["town"] = f"town {rng.integers(2 + position // 150)}"
        if position > 4321:
            record["late"] = "unknown" if rng.random() < 0.01 else int(rng.integers(9))
        if rng.random() < 0.004:
            record["label"] = None if position < 5000 else f"rare {position // 4000}"
        records[position] = {key: record[key] for key in rng.permutation(list(record)).tolist()}
    return records


@functools.cache
def undisturbed():
    told = watch(Monitor(**SETTINGS), untidy_records())
    assert {event.type for event in told.events} >= {"alarm", "warning", "poisoning", "ended"}
    assert told.quarantined.any()
    assert told.sampled
    return told


def replayed(cuts, between=lambda monitor: monitor):
    monitor, told = Monitor(**SETTINGS), Told()
    for start, stop in pairwise([0, *sorted(cuts), EVENTFUL_ROWS]):
        told.add(monitor.update(untidy_records()[start:stop]))
        monitor = between(monitor)
    return told.add(monitor.finish())


def restored(monitor):
    return Monitor.restore(monitor.snapshot())


@QUICK
@given(CUTS)
def test_batch_boundaries_change_nothing(cuts):
    assert replayed(cuts) == undisturbed()


@QUICK
@given(CUTS)
def test_a_snapshot_and_restore_at_any_point_changes_nothing(cuts):
    assert replayed(cuts, restored) == undisturbed()


def test_a_restore_in_every_block_changes_nothing():
    assert replayed(range(0, EVENTFUL_ROWS, 97), restored) == undisturbed()


def test_single_records_across_the_warm_up_and_a_new_field_change_nothing():
    assert replayed([0, 1, 2, *range(950, 1120), *range(4290, 4420)], restored) == undisturbed()


def test_one_record_a_call_changes_nothing():
    def now_and_then_restored(monitor):
        return restored(monitor) if monitor.position % 1234 == 0 else monitor

    assert replayed(range(EVENTFUL_ROWS), now_and_then_restored) == undisturbed()


@pytest.mark.parametrize("form", ["csv", "json", "pandas"])
def test_the_form_of_the_records_changes_nothing(form, tmp_path):
    records, monitor, told = untidy_records(), Monitor(**SETTINGS), Told()
    if form == "csv":
        with open_stream(write_csv(tmp_path / "rows.csv", Batch.of(records))) as stream:
            batches = list(stream)
    elif form == "json":
        spelt = [{k: v and str(v) for k, v in record.items()} for record in records]
        batches = [json.loads(json.dumps(spelt))]
    else:
        batches = [pd.DataFrame(records, index=range(len(records), 0, -1))]
    for batch in batches:
        told.add(monitor.update(batch))
    assert told.add(monitor.finish()) == undisturbed()


@QUICK
@given(st.lists(st.integers(0, 12_000), max_size=8))
def test_nothing_changes_for_records_that_start_to_come_in_order_either(cuts):
    batch = eventful()[0].slice(0, 12_000)
    order = np.arange(12_000)
    order[2000:] = order[2000:][np.lexsort((batch.column("label")[2000:], order[2000:] // 40))]
    batch, whole = batch.take(order), Monitor()
    expected = Told().add(whole.update(batch))
    assert whole._state.engine.witness
    monitor, told = Monitor(), Told()
    for start, stop in pairwise([0, *sorted(cuts), 12_000]):
        told.add(monitor.update(batch.slice(start, stop)))
        monitor = restored(monitor)
    assert told == expected


def test_arrays_give_what_columns_give():
    batch = eventful()[0]
    points = np.column_stack([batch.column(f"x{index}") for index in range(10)])
    from_arrays = Monitor().update(points, labels=batch.column("label").to_numpy())
    assert Told().add(from_arrays) == Told().add(Monitor().update(batch))


def test_names_and_the_epsilon_sample_change_no_verdict_and_no_route():
    other = Monitor(**SETTINGS, name="other", partition=3, epsilon_sample=0)
    told = watch(other, untidy_records())

    def unnamed(events):
        return [msgspec.structs.replace(e, id="", monitor="", partition=0) for e in events]

    assert unnamed(told.events) == unnamed(undisturbed().events)
    assert (told.quarantined == undisturbed().quarantined).all()
    assert not told.sampled
    assert len({event.id for event in told.events + undisturbed().events}) == 2 * len(told.events)
