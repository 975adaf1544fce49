import numpy as np
import pytest
from streams.stream_helpers import meanings, rows_of, spelt_out

from driftsieve.errors import InputError
from driftsieve.streams.attacks import Attack, inject
from driftsieve.streams.batch import Batch, concat, rebatch
from driftsieve.streams.cells import read_classes
from driftsieve.streams.generators import GeneratedStream

ROWS = 10_000
kinds = pytest.mark.parametrize("kind", ["flip", "features", "concept"])


def table(labels, features=None):
    features = np.arange(ROWS) if features is None else np.resize(features, ROWS)
    return Batch.of({"x": features, "y": (labels * ROWS)[:ROWS]})


def attacked(batches, *attacks, label="y", **options):
    results = list(inject(batches, attacks, label=label, **options))
    return concat([r.batch for r in results]), np.concatenate([r.poisoned for r in results])


def classes(batch):
    return np.array(spelt_out(read_classes(batch.column("y"))))


def changed(before, after):
    return np.array([a != b for a, b in zip(rows_of([before]), rows_of([after]), strict=True)])


@kinds
def test_an_attack_keeps_to_its_window_and_rate(kind):
    clean = table(["a", "b", "c"])
    batch, poisoned = attacked([clean], Attack(kind, 3000, 6000, rate=0.3))
    assert (poisoned == changed(clean, batch)).all()
    assert poisoned.sum() == poisoned[3000:9000].sum()
    assert poisoned[3000:9000].mean() == pytest.approx(1 if kind == "concept" else 0.3, abs=0.02)
    untouched = "y" if kind == "features" else "x"
    assert batch.column(untouched) == clean.column(untouched)


def test_a_flip_goes_to_every_other_class_and_never_to_another_spelling():
    clean = table(["1", "1.0", "Yes", "yes", "no", "?"])
    batch, poisoned = attacked([clean], Attack("flip", 0, ROWS, rate=1))
    moves = set(zip(classes(clean), classes(batch), strict=True))
    names = ["1", "yes", "no"]
    assert moves == {(a, b) for a in names for b in names if a != b} | {(None, None)}
    assert poisoned.tolist() == [name is not None for name in classes(clean)]


def test_overlapping_flips_do_not_cancel():
    clean = table([0, 1])
    batch, poisoned = attacked([clean], Attack("flip", 0, 900, 0.5), Attack("concept", 500, 900))
    assert (poisoned == changed(clean, batch)).all()


def test_features_that_come_out_the_same_are_not_poisoned():
    clean = table([0, 1], features=[5, 6])
    batch, poisoned = attacked([clean], Attack("features", 0, ROWS, rate=1))
    assert (poisoned == changed(clean, batch)).all()
    assert poisoned.mean() == pytest.approx(0.5, abs=0.02)


def test_a_concept_attack_relabels_consistently():
    clean = table(["a", "b", "c", "d"])
    batch, poisoned = attacked([clean], Attack("concept", 4000, 500))
    assert len(set(zip(classes(clean)[poisoned], classes(batch)[poisoned], strict=True))) == 4


def test_made_up_rows_fill_the_window_in_order_whatever_their_type():
    def made_up(rng, position, rows):
        return Batch.of({"x": -np.arange(position, position + rows), "y": [0] * rows})

    clean = table(["0", "1"], features=["7"])
    batch, poisoned = attacked([clean], Attack("concept", 4000, 200), adversarial_rows=made_up)
    assert np.flatnonzero(poisoned).tolist() == list(range(4000, 4200))
    assert meanings(batch.column("x"))[3999:4201] == [7, *range(-4000, -4200, -1), 7]


@kinds
def test_the_result_depends_on_the_seed_and_not_on_batching(kind):
    stream = GeneratedStream("tree", 5000)

    def run(rows, seed):
        batch, poisoned = attacked(
            rebatch(stream, rows),
            Attack(kind, 3900, 400),
            label="label",
            seed=seed,
            adversarial_rows=stream.adversarial_rows,
        )
        return rows_of([batch.slice(3800, 4400)]), poisoned.tolist()

    assert run(77, seed=1) == run(5000, seed=1) != run(5000, seed=2)


@kinds
def test_records_whose_fields_and_types_vary_give_one_result(kind):
    records = [{"x": i, "y": i % 2} for i in range(4096)]
    records += [{"x": i, "y": ["spam", 1][i % 2], "late": i} for i in range(500)]

    def run(rows):
        parts = [Batch.of(records[i : i + rows]) for i in range(0, len(records), rows)]
        batch, poisoned = attacked(parts, Attack(kind, 4000, 400))
        return [meanings(batch.column(name)) for name in ("x", "y", "late")], poisoned.tolist()

    assert run(512) == run(5000)


def test_one_class_cannot_be_flipped():
    with pytest.raises(InputError, match="'y' has fewer than two classes"):
        attacked([table(["a"])], Attack("flip", 10, 100))


@pytest.mark.parametrize(
    "settings", [("noise", 0, 1), ("flip", -1, 1), ("flip", 0, 0), ("flip", 0, 1, 20)]
)
def test_impossible_attacks_are_refused(settings):
    with pytest.raises(InputError):
        Attack(*settings)
