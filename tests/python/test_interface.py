"""The Python interface as users call it. One file, so that one worker imports their libraries."""

import copy
import datetime
import functools
import html
import pickle
import re
import runpy
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
import torch
from click.testing import CliRunner
from river import datasets
from scipy import sparse
from support import user_model
from support.streams import Told, attacked, read_events, watch

import driftsieve
from driftsieve import Guard, InputError, Monitor
from driftsieve.cli import scan as scan_command
from driftsieve.monitor.keywords import Keywords
from driftsieve.streams.attacks import Attack
from driftsieve.streams.batch import Batch, concat

EXAMPLES = Path(__file__).parents[2] / "examples"
ROWS, UNLABELLED = 2450, [3, 700, 1234, 2449]
SETTINGS = {"warm_up": 1000, "epsilon_sample": 0}
FEATURES = ["x0", "x1", "x2"]
# Calls of every size: those under a hundred rows take another path than the others.
CUTS = [0, 1, 2, 40, 41, 99, 100, 1195, 1196, 1203, 1230, 1299, 1300, 1310, 1320, ROWS]


@functools.cache
def frame():
    """A burst of poison, a few gaps, and values that float32 holds exactly."""
    batch, _ = attacked("sea", ROWS, attacks=[Attack("concept", 1500, 250)], seed=3)
    rows = (pd.DataFrame(batch.columns).astype(float) * 64).round() / 64
    rows.loc[UNLABELLED, "label"] = rows.loc[[1, 1225, 2000], "x2"] = np.nan
    return rows


def arrays():
    return frame()[FEATURES].to_numpy(), frame()["label"].to_numpy()


@functools.cache
def expected():
    """What the text of a CSV file gives."""
    header, *lines = frame().to_csv(index=False).splitlines()
    cells = zip(*(line.split(",") for line in lines), strict=True)
    told = watch(Monitor(**SETTINGS), dict(zip(header.split(","), cells, strict=True)))
    assert told.verdicts == [("poisoning", "concept")]
    return told


def expected_rows(*, quarantined):
    return np.delete(np.arange(ROWS), UNLABELLED)[expected().quarantined == quarantined]


def as_lists(x, y):
    return x.tolist(), y.tolist()


TABLES = {
    "pandas": lambda: (frame().set_axis(["same"] * ROWS),),
    "pandas with series": lambda: (frame()[FEATURES], frame()["label"]),
    "nullable": lambda: (frame().convert_dtypes(),),
    "backed by Arrow": lambda: (frame().convert_dtypes(dtype_backend="pyarrow"),),
    "categories and objects": lambda: (frame().astype({"label": "category", "x1": object}),),
    "polars": lambda: (pl.from_pandas(frame()[FEATURES]), pl.from_pandas(frame()["label"])),
    "Arrow with views": lambda: (pa.table(pl.from_pandas(frame()).cast({"label": pl.String})),),
    "record batch": lambda: (pa.record_batch(frame()[FEATURES]), pa.array(frame()["label"])),
    "numpy": arrays,
    "float32 and a column vector": lambda: (arrays()[0].astype("f4"), arrays()[1][:, None]),
    "structured": lambda: (frame().to_records(index=False),),
    "masked": lambda: tuple(np.ma.array(np.nan_to_num(a), mask=np.isnan(a)) for a in arrays()),
    "torch": lambda: tuple(torch.tensor(a, dtype=torch.float32).requires_grad_() for a in arrays()),
    "sparse": lambda: (sparse.csr_array(arrays()[0]), arrays()[1]),
    "lists": lambda: as_lists(*arrays()),
    "records": lambda: (frame().to_dict("records"),),
}
STREAMS = {
    "lazy frame": lambda: (pl.from_pandas(frame()).lazy(),),
    "reader": lambda: (pa.table(frame()[FEATURES]).to_reader(1000), arrays()[1]),
    "dataset": lambda: (pyarrow.dataset.dataset(pa.table(frame())),),
    "chunks": lambda: ((frame()[start : start + 999] for start in range(0, ROWS, 999)),),
    "pairs": lambda: (zip(frame()[FEATURES].to_dict("records"), arrays()[1], strict=True),),
    "loader": lambda: ([[torch.tensor(a[cut]) for a in arrays()] for cut in np.s_[:999, 999:]],),
}


def rows_in(pairs):
    """The features of released rows, read by a monitor's own conversion."""
    batch = concat([Batch.of(data) for data, _ in pairs])
    return np.array([batch.column(name).to_pylist() for name in FEATURES], float).T


@pytest.mark.parametrize("form", TABLES)
def test_every_table_gives_a_files_events_and_comes_back_from_a_guard(form):
    whole, guard, told = TABLES[form](), Guard(Monitor(**SETTINGS)), Told()
    calls = [guard.update(*(part[a:b] for part in whole)) for a, b in pairwise(CUTS)]
    calls.append(guard.finish())
    for released in calls:
        told.add(released.output)
    assert told == expected()
    rejected = [
        at + r.row for at, each in zip(CUTS, calls, strict=True) for r in each.output.rejected
    ]
    assert rejected == UNLABELLED
    for side in ("clean", "quarantined"):
        pairs = [pair for released in calls for pair in getattr(released, side)]
        rows = expected_rows(quarantined=side == "quarantined")
        assert {type(data) for data, _ in pairs} == {type(whole[0])}
        np.testing.assert_array_equal(rows_in(pairs), arrays()[0][rows])
        if len(whole) == 2:
            labels = [np.ravel(y.tolist() if form == "torch" else y) for _, y in pairs]
            np.testing.assert_array_equal(np.concatenate(labels), arrays()[1][rows])


@pytest.mark.parametrize("form", STREAMS)
def test_every_stream_gives_a_files_events(form):
    monitor = Monitor(**SETTINGS)
    output = monitor.update(*STREAMS[form]())
    assert Told().add(output).add(monitor.finish()) == expected()
    assert [each.row for each in output.rejected] == UNLABELLED
    result = driftsieve.scan(*STREAMS[form](), name="monitor", **SETTINGS)
    assert result.events == expected().events
    np.testing.assert_array_equal(np.flatnonzero(result.clean), expected_rows(quarantined=False))


@pytest.mark.parametrize("form", ["dict", "vector"])
def test_single_records_in_a_reused_buffer_come_back_as_they_were(form):
    guard, told, clean = Guard(Monitor(**SETTINGS)), Told(), []
    x = {} if form == "dict" else np.zeros(3)
    for row, (values, y) in enumerate(zip(*as_lists(*arrays()), strict=True)):
        for key, value in zip(FEATURES if form == "dict" else range(3), values, strict=True):
            x[key] = value
        released = guard.update(x, None if row in UNLABELLED and form == "dict" else y)
        assert len(released.output.rejected) == (row in UNLABELLED)
        told.add(released.output)
        clean += released.clean
        if row == 1777:
            guard = pickle.loads(pickle.dumps(guard))
    released = guard.finish()
    assert told.add(released.output) == expected()
    rows = [[*(x.values() if form == "dict" else x), y] for x, y in clean + released.clean]
    np.testing.assert_array_equal(rows, frame().to_numpy()[expected_rows(quarantined=False)])


def test_rivers_records_mean_the_same_one_at_a_time_as_in_a_frame():
    days = [datetime.datetime(2024, 1, day) for day in (1, 2, 3)]
    pairs = [
        (
            {
                **x,
                0: np.float32(row % 7 / 10),
                "day": days[row % 3],
                "town": "Zürich",
                "raw": [row],
            },
            y,
        )
        for row, (x, y) in enumerate(datasets.Phishing())
    ]
    monitor, told = Monitor(warm_up=500, ignore=["raw"]), Told()
    for x, y in pairs:
        told.add(monitor.update(x, y))
    table = pd.DataFrame([{**x, "label": y} for x, y in pairs])
    assert told.add(monitor.finish()) == watch(Monitor(warm_up=500, ignore=["raw"]), table)
    assert told.sampled


def test_predictions_beside_the_data_are_those_of_a_column():
    (x, y), guesses = arrays(), arrays()[0][:, 0] > 4
    told = watch(Monitor(prediction="guess", **SETTINGS), frame().assign(guess=guesses))
    monitor, apart = Monitor(prediction="guess", **SETTINGS), Told()
    for start, stop in pairwise(CUTS):
        rows = start if stop == start + 1 else slice(start, stop)
        apart.add(monitor.update(x[rows], y[rows], predictions=guesses[rows]))
    assert apart.add(monitor.finish()) == told != expected()
    result = driftsieve.scan(x, y, predictions=guesses, name="monitor", **SETTINGS)
    assert result.events == told.events


def test_columns_may_have_numbers_for_names():
    numbered = frame().set_axis(range(4), axis=1)
    numbered[4] = [[row] for row in range(ROWS)]
    monitor = Monitor(label=3, ignore=numbered.columns[4:], warm_up=np.int64(1000))
    assert watch(monitor, numbered).holders == expected().holders
    assert monitor.feature_names() == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda x, y: (x, y[:-1]), "differ in length: 2,450 rows and 2,449"),
        (lambda x, y: (sparse.csr_array(x), [*y, 1]), "differ in length: 2,450 rows and 2,451"),
        (lambda x, y: (frame()[:5], frame().label[:5][::-1]), "index in another order"),
        (lambda x, y: (frame(), "label"), "named with the setting label="),
        (lambda x, y: (x,), "no label column 'label' among x0, x1, x2; name it"),
        (lambda x, y: ({"x0": 1},), "no label column 'label' among x0"),
        (lambda x, y: (x[:, 0], y), r"got shape \(2450,\)"),
        (lambda x, y: ([[1, 2], [1]], [0, 1]), r"equally long rows, got \[1\] at index 1"),
        (lambda x, y: ({"x0": 1}, {"a": 1}), "one value, got a dict"),
        (lambda x, y: ({"x0": "\ud800"}, 1.0), "'x0' holds neither"),
        (lambda x, y: ([frame(), frame().assign(x0=[[1]] * ROWS)],), "must be flat"),
        (lambda x, y: (pd.DataFrame(x[:2], columns=[1, "1", 2]), y[:2]), "'1' is repeated"),
        (lambda x, y: (sparse.csr_array((5, 10**7)), y[:5]), "at most 2,000 features"),
        (lambda x, y: ("rows.csv",), "driftsieve.scan reads a file"),
    ],
)
def test_a_refused_call_is_explained_and_takes_nothing(arguments, cause):
    monitor = Monitor()
    for row in (0, 0):
        monitor.update(arrays()[0][row], 1.0)
    twin = copy.deepcopy(monitor)
    monitor.update({"x0": 1}, 1.0), twin.update({"x0": 1}, 1.0)
    with pytest.raises(InputError, match=cause):
        monitor.update(*arguments(*arrays()))
    assert monitor.snapshot() == twin.snapshot()


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda: Monitor(lable="y"), "no 'lable'; did you mean 'label'"),
        (lambda: Monitor("fraud"), "keywords such as label="),
        (lambda: Monitor().update({"x": 1}, 1, predictions=1), "predictions need a field"),
        (lambda: Guard(Monitor()).update([frame(), frame()]), "one by one"),
        (lambda: (m := Monitor(), m.update({"x": 1}, 1), Guard(m)), "does not hold"),
        (lambda: (g := Guard(Monitor()), g.monitor.update({"x": 1}, 1), g.finish()), "not hold"),
        (lambda: driftsieve.scan(frame(), label="Label"), "did you mean 'label'"),
        (lambda: driftsieve.scan(frame(), source="who"), "no column 'who'"),
        (lambda: driftsieve.scan(frame()[["label"]]), "no column is left"),
        (lambda: driftsieve.scan(frame()[:0]), "no record"),
        (lambda: driftsieve.scan(frame().assign(label=range(ROWS))), "column of classes"),
        (lambda: driftsieve.scan(frame(), file_options={"header": False}), "only for a file"),
        (lambda: driftsieve.scan("rows.csv", [1]), "a file"),
        (lambda: driftsieve.read_network(len, {"x": (0, 1)}), "must be a torch module"),
    ],
)
def test_mistakes_are_named(act, cause):
    with pytest.raises(InputError, match=cause):
        act()


def test_a_frame_and_its_file_give_what_the_command_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = frame().assign(
        who=pd.Categorical(["ann", "bo"] * (ROWS // 2)),
        at=pd.date_range("2024-01-01", periods=ROWS, freq="min"),
        number=range(ROWS),
    )
    rows.to_csv("rows.csv", index=False)
    options = "rows.csv --label label --source who --warm-up 1000 --no-epsilon --clean clean.csv"
    assert CliRunner().invoke(scan_command.command, options).exit_code == 0
    for data, name in (("rows.csv", None), (rows, "rows")):
        result = driftsieve.scan(data, name=name, source="who", **SETTINGS)
        assert [e.to_dict() for e in result.events] == read_events(Path("rows-events.jsonl"))
        assert rows[result.clean].number.tolist() == pd.read_csv("clean.csv").number.tolist()
    driftsieve.scan("rows.csv", source="who", **SETTINGS).save_report("again.html")
    assert Path("again.html").read_bytes() == Path("rows-report.html").read_bytes()
    with pytest.raises(InputError, match="same file"):
        driftsieve.scan("rows.csv", **SETTINGS).save_report("rows.csv")


def test_a_result_lines_up_with_the_input():
    result = driftsieve.scan(frame(), name="monitor", **SETTINGS)
    assert np.flatnonzero(~result.clean & ~result.quarantined).tolist() == UNLABELLED
    assert np.delete(result.event_ids, UNLABELLED).tolist() == expected().holders
    assert result.quarantined.tolist() == [each is not None for each in result.event_ids]
    assert [result.row_of(position) for position in (2, 3, 1500)] == [2, 4, 1503]
    assert result.verdicts == expected().of_type("poisoning")
    assert np.isnan(result.epsilon).all()
    assert repr(result).startswith("Found 1 poisoning attack.\n2,446 records read")


def test_a_label_that_is_passed_twice_is_no_feature():
    rows = frame().rename(columns={"label": "fraud"})
    assert driftsieve.scan(rows, rows.fraud, name="monitor", **SETTINGS).events == expected().events
    notes = driftsieve.scan(rows[:500], rows.fraud[:500] > 0, **SETTINGS).notes
    assert notes[0].startswith("'fraud' is a feature, though the labels have its name")


def test_users_text_stays_text_in_a_notebook():
    hostile = '"></iframe><script>alert(1)</script>\x1b[2J'
    result = driftsieve.scan(
        frame().assign(**{hostile: [hostile, 1] * 1225}), name=hostile, **SETTINGS
    )
    shown = result._repr_html_()
    assert re.findall(r"<(/?\w+)", shown) == [
        *("details", "summary", "/summary", "iframe", "/iframe", "/details")
    ]
    page = html.unescape(re.search(r'sandbox="allow-same-origin" [^>]*srcdoc="([^"]*)"', shown)[1])
    assert "<svg" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "\x1b" not in repr(result)


def test_a_torch_models_errors_get_their_true_distances():
    model = torch.nn.Linear(3, 1, dtype=torch.float64)
    model.weight.data[:], model.bias.data[:] = torch.tensor([0, 0.01, 1]), -30
    network = driftsieve.read_network(model, user_model.RANGES, user_model.CLASSES)
    model.weight.data.zero_()  # The user trains on.
    batch = user_model.records(np.full(3000, 10.3), 10, [1] * 3000)
    rows = pd.DataFrame(batch.columns).assign(label=lambda rows: rows.label.mask(rows.index < 7))
    result = driftsieve.scan(rows, prediction="guess", ignore=["build"], networks=network)
    measured = ~np.isnan(result.epsilon)
    assert (rows.label != rows.guess)[measured].all()
    user_model.check_values(result.epsilon[measured], user_model.distances(batch, 10)[measured])


def test_the_package_names_what_it_offers():
    assert set(dir(driftsieve)) == {*driftsieve.__all__, "detectors", "verifier"}
    assert all(getattr(driftsieve, name) for name in dir(driftsieve))
    assert set(Keywords.__annotations__) == set(driftsieve.MonitorSettings.__struct_fields__)


def run_example(name, capsys):
    return runpy.run_path(str(EXAMPLES / name)), capsys.readouterr().out


def test_the_guarded_river_learner_withstands_the_attack(capsys):
    names, printed = run_example("guard_river.py", capsys)
    assert names["guarded_accuracy"].get() > 0.95 > 0.8 > names["exposed_accuracy"].get()
    assert "do not retrain" in printed


def test_the_guarded_scikit_learn_learner_withstands_the_attack(capsys):
    names, printed = run_example("guard_sklearn.py", capsys)
    exposed, guarded = (names[n].score(names["X"], names["y"]) for n in ("exposed", "guarded"))
    assert guarded > 0.9 > 0.82 > exposed
    assert "do not retrain" in printed


def test_the_torch_model_gets_a_verdict_and_an_alarm_on_its_own_epsilon(capsys):
    names, printed = run_example("watch_torch.py", capsys)
    events = re.findall(r"^(\d+) (\w+)", printed, re.MULTILINE)
    assert {kind for _, kind in events} == {"drift", "alarm"}
    assert all(int(position) >= 8000 for position, _ in events)
    assert np.median(names["after"]) > 2 * np.median(names["before"])


def test_a_record_may_have_its_label_under_a_number():
    monitor = Monitor(label=1)
    for label in (0, 0):
        assert not monitor.update({0: 0.5, 1: label}).rejected
    assert len(monitor.update({0: 0.5, 1: None}).rejected) == 1
    assert monitor.position == 2


def test_a_guard_copies_the_buffers_inside_records_and_lists():
    guard, cell, row = Guard(Monitor()), np.zeros(()), torch.zeros(2)
    guard.update({"x0": cell}, 1)
    guard.update([row], [1])
    cell[...], row[:] = 5, 5
    (record, _), (rows, _) = guard.finish().clean
    assert (record["x0"], rows[0].tolist()) == (0, [0, 0])


@pytest.mark.parametrize("library", [pd, pl])
def test_labels_in_a_frame_of_one_column_are_not_left_among_the_features(library):
    frame = library.DataFrame({"fraud": [0, 1]})
    with pytest.raises(InputError, match="no column is left to be a feature"):
        driftsieve.scan(frame, frame[["fraud"]])


def test_an_unknown_file_option_is_named():
    with pytest.raises(InputError, match="no 'sep'; it takes delimiter"):
        driftsieve.scan("a.csv", file_options={"sep": ";"})
