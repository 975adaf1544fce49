from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from river import tree as river_tree
from scipy import stats

from driftsieve.detectors.adwin import AdaptiveWindow
from driftsieve.errors import InputError
from driftsieve.learners.tree import HoeffdingAdaptiveTree, storage
from driftsieve.monitor.snapshots import decode_snapshot, encode_snapshot
from driftsieve.streams.batch import concat
from driftsieve.streams.generators import GeneratedStream

STORED = Path(__file__).parents[1] / "stored" / "tree-1"
NEVER = 10**9


def generated(family, rows, **options):
    stream = GeneratedStream(family, rows, seed=1, **options)
    points, labels = stream.arrays_of(concat(list(stream)))
    return points, labels.copy()


def unruly(seed, rows=12_000):
    """Drifts, gaps, unlabelled rows, and a late column, category and class."""
    rng = np.random.default_rng(seed)
    points = np.column_stack([rng.random(rows), rng.integers(3, size=rows), rng.random(rows)])
    late = np.arange(rows) > rows // 2
    points[late, 1] += rng.integers(3, size=late.sum())
    labels = ((points[:, 0] * 3).astype(int) + points[:, 1].astype(int) % 2) % 2
    labels ^= np.arange(rows) // 4000 % 2
    labels[late & (points[:, 2] > 0.8)] = 4
    points[~late, 2] = points[rng.random(points.shape) < 0.03] = np.nan
    return points, np.where(rng.random(rows) < 0.1, -1, labels)


def eager(**settings):
    return HoeffdingAdaptiveTree(nominal=[1], grace_period=30, tau=0.2, **settings)


def restored(tree):
    return decode_snapshot(encode_snapshot(tree), HoeffdingAdaptiveTree)


def root(tree):
    return tree.storage.nodes[tree.storage.trunk["root"][0]]


def size(tree):
    return sum(array.nbytes for array in tree.storage.parts())


def test_a_leaf_is_naive_bayes_as_scipy_computes_it():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 3000, p=[0.5, 0.3, 0.2])
    numbers = rng.normal(labels[:, None], 1 + labels[:, None], (3000, 2))
    points = np.column_stack([numbers, rng.binomial(3, 0.3 + 0.1 * labels[:, None], (3000, 30))])
    points[rng.random(points.shape) < 0.1] = np.nan
    tree = HoeffdingAdaptiveTree(nominal=range(2, 32), grace_period=NEVER)
    tree.learn(points, labels)
    scores = []
    for own in (points[labels == label] for label in range(3)):
        normal = stats.norm(np.nanmean(own[:, :2], 0), np.nanstd(own[:, :2], 0, ddof=1))
        matches = (points[:, None, 2:] == own[:, 2:]).sum(axis=1)
        shares = np.log((matches + 1) / ((~np.isnan(own[:, 2:])).sum(axis=0) + 4))
        terms = np.column_stack([normal.logpdf(points[:, :2]), shares])
        scores.append(np.log(len(own)) + np.where(np.isnan(points), 0, terms).sum(axis=1))
    assert (tree.predict(points) == np.argmax(scores, axis=0)).all()


def test_a_leaf_answers_with_its_majority_where_naive_bayes_does_worse():
    rng = np.random.default_rng(0)
    labels = rng.random(2000) < 0.1
    # Thirty copies of one weak feature make naive Bayes far too sure.
    points = np.repeat(rng.normal(0.5 * labels)[:, None], 30, axis=1)
    tree = HoeffdingAdaptiveTree(grace_period=NEVER)
    tree.learn(points, labels)
    assert not tree.predict(points).any()


def test_a_value_that_fits_no_class_leaves_the_answer_to_the_other_features():
    points = np.column_stack([np.zeros(100), np.linspace(0, 1, 100)])
    tree = HoeffdingAdaptiveTree()
    tree.learn(points, points[:, 1] > 0.5)
    assert tree.predict([[1, 0.1], [1, 0.9], [np.inf, 0.9], [1e300, 0.9]]).tolist() == [0, 1, 1, 1]


def test_a_tie_between_features_is_broken_when_the_hoeffding_bound_falls_below_tau():
    points = np.repeat(np.random.default_rng(0).random((3000, 1)), 2, axis=1)
    labels, tree = points[:, 0] > 0.45, HoeffdingAdaptiveTree(grace_period=1)
    needed = int(np.log(1 / tree.delta) / (2 * tree.tau**2)) + 1
    tree.learn(points[: needed - 1], labels[: needed - 1])
    assert tree.nodes == 1
    tree.learn(points[needed - 1 : needed], labels[needed - 1 : needed])
    assert (tree.nodes, root(tree)["threshold"]) == (3, pytest.approx(5 / 11, abs=0.01))


def test_a_nominal_split_has_a_branch_for_each_category_and_strangers_take_the_usual_one():
    categories = np.random.default_rng(0).choice([0, 2, 5], 150, p=[0.2, 0.6, 0.2])
    tree = HoeffdingAdaptiveTree(nominal=[0])
    tree.learn(categories[:, None], categories + 1)
    assert tree.nodes == 4
    assert tree.predict([[0], [2], [5], [1], [77], [np.nan]]).tolist() == [1, 3, 6, 3, 3, 3]


def test_a_node_watches_its_errors_with_adwin():
    points, labels = generated("hyperplane", 6400, drifts=[3200])
    labels[3200:] ^= 1
    tree = HoeffdingAdaptiveTree(grace_period=NEVER)
    errors = (tree.test_then_train(points, labels) != labels).astype(float)
    assert tree.storage.windows["width"][0] == AdaptiveWindow().widths(errors)[-1] < 4000


@pytest.mark.parametrize(("family", "nominal"), [("hyperplane", []), ("tree", range(5, 10))])
def test_it_is_about_as_accurate_as_rivers(family, nominal):
    points, labels = generated(family, 5000, noise=0.05)
    settings = {"grace_period": 150, "delta": 1e-5}
    river = river_tree.HoeffdingAdaptiveTreeClassifier(
        **settings, nominal_attributes=list(nominal), bootstrap_sampling=False, seed=0
    )
    right = 0
    for point, label in zip(points.tolist(), labels.tolist(), strict=True):
        right += river.predict_one(dict(enumerate(point))) == label
        river.learn_one(dict(enumerate(point)), label)
    ours = HoeffdingAdaptiveTree(nominal, **settings).test_then_train(points, labels)
    assert np.mean(ours == labels) == pytest.approx(right / 5000, abs=0.02)


@pytest.mark.parametrize("max_bytes", [64 << 20, 300_000, 150_000])
def test_an_alternate_takes_over_after_a_drift_even_in_a_full_tree(max_bytes):
    points, labels = generated("hyperplane", 64_000)
    labels[60_000:] ^= 1
    tree = HoeffdingAdaptiveTree(max_bytes=max_bytes)
    tree.learn(points[:60_000], labels[:60_000])
    assert size(tree) <= max_bytes
    grown = tree.nodes
    right = tree.test_then_train(points[60_000:], labels[60_000:]) == labels[60_000:]
    assert right[:100].mean() < 0.3 < 0.85 < right[1000:].mean()
    assert tree.nodes < grown / 2


def test_a_short_burst_does_not_replace_a_tree_that_an_alternate_cannot_match():
    points, labels = generated("tree", 40_000)
    calm = HoeffdingAdaptiveTree(nominal=range(5, 10)).test_then_train(points, labels) == labels
    labels[30_000:30_060] ^= 1
    tree = HoeffdingAdaptiveTree(nominal=range(5, 10))
    tree.learn(points[:30_100], labels[:30_100])
    assert root(tree)["alternate"] >= 0
    right = tree.test_then_train(points[30_100:], labels[30_100:]) == labels[30_100:]
    assert root(tree)["alternate"] < 0
    assert right[:1000].mean() == pytest.approx(calm[30_100:31_100].mean(), abs=0.01)


@pytest.mark.parametrize("max_bytes", [64 << 20, 200_000, 60_000, 1])
@pytest.mark.parametrize("seed", range(3))
def test_cuts_copies_snapshots_and_unlabelled_rows_change_nothing(seed, max_bytes):
    points, labels = unruly(seed)
    whole, pieces, labelled = (eager(max_bytes=max_bytes) for _ in range(3))
    expected, answers = whole.test_then_train(points, labels), []
    cuts = np.sort(np.random.default_rng(seed).integers(len(points), size=20))
    for start, stop in pairwise([0, 0, 1, *cuts, len(points)]):
        width = 2 if stop < len(points) // 2 else 3
        first = pieces.predict(points[start:stop][:1])
        answers.append(pieces.test_then_train(points[start:stop, :width], labels[start:stop]))
        assert np.array_equal(first, answers[-1][:1])
        pieces = restored(pieces.copy())
        assert size(pieces) <= max_bytes or len(pieces.storage.nodes) <= 4
    labelled.learn(points[labels >= 0], labels[labels >= 0])
    assert np.array_equal(np.concatenate(answers), expected)
    for other in (pieces, labelled):
        assert all(map(np.array_equal, other.storage.parts(), whole.storage.parts()))


def test_late_columns_categories_and_classes_are_learned():
    points, labels = unruly(0)
    answers = eager().test_then_train(points, labels)[-1500:]
    points, labels = points[-1500:], labels[-1500:]
    assert np.mean(answers[labels == 4] == 4) > 0.85
    assert np.mean((answers == labels)[(points[:, 1] > 2) & (labels >= 0)]) > 0.8


@pytest.mark.parametrize("axis", ["categories", "classes", "columns"])
def test_a_long_axis_is_copied_a_few_times_and_its_spare_room_changes_nothing(axis, monkeypatch):
    rng, arrivals = np.random.default_rng(0), np.arange(900) % 300
    points = rng.random((900, 300 if axis == "columns" else 3))
    points[:, 1:3] = rng.integers(3, size=(900, 2))
    labels = (points[:, 0] > 0.5).astype(int)
    if axis == "categories":
        points[:, 1] = arrivals
    elif axis == "classes":
        labels[::2] = arrivals[:450]
    else:
        points[np.arange(300) > np.arange(900)[:, None]] = np.nan
    whole, pieces, exact = (replace(eager(), nominal=[1, 2], tau=2) for _ in range(3))
    expected, answers, shapes = whole.test_then_train(points, labels), [], set()
    for row in range(900):
        answers.extend(pieces.test_then_train(points[row : row + 1], labels[row : row + 1]))
        shapes.add(pieces.storage.moments.shape[1:] + pieces.storage.tallies.shape[1:])
    assert answers == expected.tolist()
    assert all(map(np.array_equal, restored(pieces).storage.parts(), whole.storage.parts()))
    assert len(shapes) < 115
    monkeypatch.setattr(storage, "_LONG_AXIS", NEVER)
    assert exact.test_then_train(points, labels).tolist() == answers
    assert exact.nodes == whole.nodes > 1


@pytest.mark.parametrize("nominal", [(), [0, 1]])
def test_a_column_that_was_learned_from_keeps_its_kind(nominal):
    tree = eager()
    tree.learn([[0.5, 1]], [0])
    with pytest.raises(InputError, match=f"nominal cannot change for column {0 if nominal else 1}"):
        tree.nominal = nominal
    assert restored(tree).nominal == (1,)
    tree.reset()
    tree.nominal = nominal
    assert tree.nominal == tuple(nominal)


def test_a_column_that_has_had_no_value_may_become_nominal():
    points, labels = unruly(0, 2000)
    points[:100, 1] = np.nan
    late = replace(eager(), nominal=())
    late.learn(points[:100, [0, 1, 0]], labels[:100])
    late.nominal, early = [1], eager()
    early.learn(points[:100, [0, 1, 0]], labels[:100])
    for tree in (early, late):
        tree.learn(points[100:], labels[100:])
    assert all(map(np.array_equal, restored(late).storage.parts(), early.storage.parts()))


def test_a_tree_that_a_new_class_would_make_too_large_keeps_its_top():
    points, labels = generated("tree", 20_000)
    tree = HoeffdingAdaptiveTree(nominal=range(5, 10), max_bytes=2 << 20)
    tree.learn(points, labels)
    grown, test = tree.nodes, root(tree)["feature"]
    tree.learn(points[:1], [99])
    assert size(tree) <= tree.max_bytes
    assert 1 < restored(tree).nodes < grown
    assert root(tree)["feature"] == test
    assert np.mean(tree.predict(points) == labels) > 0.7


def test_a_copy_goes_its_own_way_and_a_reset_forgets():
    points, labels = unruly(0)
    tree = eager()
    first = tree.test_then_train(points, labels)
    twin, before = tree.copy(), tree.predict(points)
    twin.learn(points[:6000], labels[:6000])
    assert (tree.predict(points) == before).all()
    twin.reset()
    assert (twin.test_then_train(points, labels) == first).all()


def test_the_stored_example_carries_on_as_it_did():
    tree = decode_snapshot((STORED / "tree").read_bytes(), HoeffdingAdaptiveTree)
    later = np.loadtxt(STORED / "later-rows.csv", delimiter=",", skiprows=1)
    assert (tree.test_then_train(later[:, :3], later[:, 3].astype(int)) == later[:, 4]).all()


@pytest.mark.parametrize(
    "damage",
    [
        lambda s: s.children.fill(0),
        lambda s: s.children.fill(10**6),
        lambda s: s.nodes["feature"].fill(3),
        lambda s: s.nodes["usual_branch"].fill(9),
        lambda s: s.nodes["next_free"].fill(0),
        lambda s: s.nodes["recent_rows"].fill(32),
        lambda s: s.features["first_tally"].fill(2),
        lambda s: s.features["categories"].fill(5),
        lambda s: s.trunk["used"].fill(0),
        lambda s: s.filled.fill(6),
        lambda s: setattr(s, "moments", s.moments[:, :2]),
        lambda s: setattr(s, "nodes", np.zeros(len(s.nodes))),
    ],
)
def test_a_damaged_snapshot_is_refused(damage):
    tree = eager()
    tree.learn(*unruly(0))
    damage(tree.storage)
    with pytest.raises(InputError, match="cannot restore the tree"):
        restored(tree)


@pytest.mark.parametrize(
    ("points", "labels", "cause"),
    [
        ([1, 2], [0, 1], r"an \(n, d\) array"),
        ([["a", 0]], [0], "rows of numbers"),
        ([[0, 0]], [0, 1], "a label for each of 1 rows"),
        ([[0, 0], [0, 0]], [[1], [1, 2]], "a label for each of 2 rows"),
        ([[0, 0]], [0.5], "labels must be integers"),
        ([[0, 0]], [1000], "below 1000"),
        ([[0, 0], [0, 1.5]], [0, 1], "row 1 has 1.5 in the nominal column 1"),
        ([[0, 0], [0, -1]], [0, 1], "row 1 has -1.0"),
        ([[0, 0], [0, np.inf]], [0, 1], "row 1 has inf"),
    ],
)
def test_bad_rows_are_refused_before_any_is_learned(points, labels, cause):
    tree = eager()
    with pytest.raises(InputError, match=cause):
        tree.learn(points, labels)
    assert root(tree)["rows"] == 0


@pytest.mark.parametrize(
    "setting",
    [
        *({"nominal": bad} for bad in ([-1], None, 3)),
        {"grace_period": 0},
        {"delta": 1},
        {"tau": -1},
        {"format": 2},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        replace(HoeffdingAdaptiveTree(), **setting)
