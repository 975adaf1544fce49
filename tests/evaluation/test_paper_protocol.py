"""The paper's protocol, against a plain loop over the rows."""

import numpy as np
import pytest
from river import drift, naive_bayes, tree

from driftsieve.detectors import ECDD, EDDM, FHDDM, RDDM, RRBMDD, WSTD, catalogue
from driftsieve.evaluation.paper.classifiers import classifier_maker
from driftsieve.evaluation.paper.methods import DRIFTSIEVE, NEVER, described, methods_for
from driftsieve.evaluation.paper.plan import Job, Plan
from driftsieve.evaluation.paper.protocol import Arena
from driftsieve.evaluation.paper.ranges import ranges_of
from driftsieve.evaluation.paper.streams import Shown, Source, expose, load
from driftsieve.evaluation.paper.tuning import Range, self_tune
from driftsieve.evaluation.paper.watchers import Watcher, machine_swaps
from driftsieve.learners.tree import HoeffdingAdaptiveTree


def arena_of(shown, classifier=None):
    return Arena(shown, classifier_maker(shown, classifier))


@pytest.fixture(scope="module")
def trees():
    return load(Source("TRE_S"), 6000, seed=100)


@pytest.fixture(scope="module")
def shared_arena(trees):
    return arena_of(expose(trees, flips=0.05, concepts=30, seed=[0])[0])


def row_by_row(shown, detector):
    """Every background classifier is really trained, and nothing is shared or run ahead."""
    nominal, guesses, alarms = list(shown.categories), [], []
    model, background = HoeffdingAdaptiveTree(nominal), None
    for row, (x, y) in enumerate(zip(shown.points[:, None], shown.labels[:, None], strict=True)):
        guesses.append(model.predict(x)[0])
        model.learn(x, y)
        if isinstance(detector, RRBMDD):
            detector.update(x[0], y[0])
        else:
            detector.update(int(guesses[-1] != y[0]))
        if detector.drift_detected or getattr(detector, "warning_detected", False):
            background = background or HoeffdingAdaptiveTree(nominal)
            background.learn(x, y)
        else:
            background = None
        if detector.drift_detected:
            model, background = background, None
            alarms.append(row)
    return guesses, alarms


@pytest.mark.parametrize("make", [EDDM, ECDD, FHDDM, RDDM, WSTD, drift.binary.DDM])
def test_shared_and_lazy_passes_equal_a_plain_loop(shared_arena, make):
    guesses, alarms = row_by_row(shared_arena.shown, make())
    run = shared_arena.follow(Watcher(make()), len(shared_arena))
    assert alarms
    assert (run.guesses.tolist(), run.alarms) == (guesses, alarms)


def test_so_do_those_under_rrbm_dd():
    shown, _ = expose(load(Source("RBF_S"), 12_000, seed=100), seed=[0])
    guesses, alarms = row_by_row(shown, RRBMDD(longest_burst=400))
    run = arena_of(shown).obey(machine_swaps(RRBMDD(longest_burst=400), shown, 12_000), 12_000)
    assert alarms
    assert (run.guesses.tolist(), run.alarms) == (guesses, alarms)


def test_no_method_and_no_tuning_looks_ahead():
    shown, _ = expose(load(Source("RBF_S"), 8000, seed=100), seed=[0])
    methods = methods_for(Job("RBF_S", "none", 0), Plan(tuning_trials=6))
    before = {name: method(arena_of(shown))[0].guesses for name, method in methods.items()}
    for cut in 2500, 5050:
        labels = np.where(np.arange(8000) < cut, shown.labels, (shown.labels + 1) % shown.classes)
        arena = arena_of(Shown(shown.points, labels, shown.classes, shown.categories))
        for name, method in methods.items():
            after = method(arena)[0].guesses
            assert (after[: cut + 1] == before[name][: cut + 1]).all(), name
            assert (after != before[name]).any(), name


def test_the_sieve_keeps_a_burst_from_the_classifier():
    rng = np.random.default_rng(0)
    points = rng.random((9000, 2))
    labels = (points[:, 0] > 0.5).astype(np.int64)
    labels[5000:5300] ^= 1
    learned = []

    class Recorder(HoeffdingAdaptiveTree):
        def test_then_train(self, x, y):
            learned.extend((y != (x[:, 0] > 0.5)).tolist())
            return super().test_then_train(x, y)

    methods = methods_for(Job("", "none", 0), Plan())
    run, _ = methods[DRIFTSIEVE](Arena(Shown(points, labels, 2, {}), Recorder))
    assert not run.alarms
    assert len(learned) > 6000
    assert sum(learned) < 30


def test_a_river_classifier_answers_as_it_does_alone(trees):
    shown, _ = expose(load(Source("SEA_G"), 2000, seed=100), seed=[0])
    model, expected = naive_bayes.GaussianNB(), []
    arena = arena_of(shown, naive_bayes.GaussianNB())
    for x, y in zip(shown.points.tolist(), shown.labels.tolist(), strict=True):
        expected.append(model.predict_one(dict(enumerate(x))) or 0)
        model.learn_one(dict(enumerate(x)), y)
    assert methods_for(Job("", "none", 0), Plan())[NEVER](arena)[0].guesses.tolist() == expected


@pytest.mark.parametrize("make", [naive_bayes.BernoulliNB, tree.HoeffdingTreeClassifier])
def test_a_river_classifier_learns_from_categories(make):
    points = np.random.default_rng(0).integers(3, size=(1200, 2)).astype(float)
    shown = Shown(points, (points[:, 0] == 1).astype(np.int64), 2, {0: 3, 1: 3})
    guesses = classifier_maker(shown, make())().test_then_train(points, shown.labels)
    assert (guesses == shown.labels)[-300:].all()


def test_plug_ins_are_told_apart_by_their_parameters_alone():
    class Own:
        def __init__(self, limit):
            self.limit, self.helper = limit, object()

    for make in Own, drift.ADWIN:
        first, twin, other = make(1.6e-5), make(1.6e-5), make(2.4e-5)
        assert described(first) == described(twin) != described(other)


def test_flips_hit_their_share_and_always_change_the_class(trees):
    weak, _ = expose(trees, flips=0.1, seed=[0])
    strong, truth = expose(trees, flips=0.25, seed=[0])
    assert (truth.labels == trees.labels).all()
    assert np.mean(strong.labels != truth.labels) == pytest.approx(0.25, abs=0.02)
    flipped = weak.labels != truth.labels
    assert (strong.labels[flipped] == weak.labels[flipped]).all()


@pytest.mark.parametrize("is_generated", [True, False])
def test_concepts_are_separate_runs_of_250_rows_that_leave_the_stream_alone(is_generated):
    stream = load(Source("SEA_G"), 100_000, seed=100)
    stream = stream if is_generated else stream._replace(generator=None)
    points, labels = stream.points.copy(), stream.labels.copy()
    shown, truth = expose(stream, concepts=100, seed=[0])
    edges = np.flatnonzero(np.diff(truth.genuine, prepend=True, append=True)).reshape(-1, 2)
    assert np.diff(edges).ravel().tolist() == [250] * 100
    assert np.mean((shown.labels != labels)[~truth.genuine]) > 0.3
    assert (shown.labels == labels)[truth.genuine].all()
    assert (stream.points == points).all()
    assert (stream.labels == labels).all()


def test_a_budget_keeps_its_share_of_rows_and_moves_the_drifts_with_them(trees):
    shown, truth = expose(trees, budget=0.2, seed=[0])
    kept = np.flatnonzero(np.isin(trees.points[:, 0], shown.points[:, 0]))
    assert len(kept) == pytest.approx(1200, abs=100)
    assert truth.drifts == [(kept < at).sum() for at in (1500, 3000, 4500)]


def test_tuning_finds_a_minimum_within_its_ranges_and_its_trials():
    tried = []

    def loss(parameters):
        tried.append(parameters)
        return (parameters["width"] - 500) ** 2 / 1e5 + (np.log10(parameters["level"]) + 3) ** 2

    ranges = {"width": Range(25, 100), "level": Range(1e-6, 1e-2, is_logarithmic=True)}
    first, best = self_tune(loss, ranges, {"width": 30, "level": 1e-9}, 60)
    assert first == {"width": 30, "level": 1e-6}
    assert best == {"width": 100, "level": pytest.approx(1e-3, rel=0.2)}
    assert len(tried) <= 60
    assert all(25 <= each["width"] <= 100 for each in tried)


def test_tuning_keeps_the_defaults_where_nothing_is_better():
    assert self_tune(lambda _: 1, {"a": Range(0.0, 1.0)}, {"a": 0.3}, 20)[1] == {"a": 0.3}


@pytest.mark.parametrize("name", sorted(set(catalogue.NAMES) - {"Threshold"}))
def test_every_detector_has_ranges_whose_ends_it_takes(name):
    ranges = ranges_of(name, visible_units=3)
    assert ranges
    for share in 0, 1:
        ends = {parameter: span.at(share) for parameter, span in ranges.items()}
        assert catalogue.build(name, ends).snapshot()["parameters"].items() >= ends.items()
