import zlib

import numpy as np
import pytest
from river.datasets import synth
from streams.stream_helpers import rows_of

from driftsieve.errors import InputError
from driftsieve.streams.batch import concat
from driftsieve.streams.concepts import FAMILIES, LED, SEA, Hyperplane, RandomRBF, RandomTree
from driftsieve.streams.generators import GeneratedStream

families = pytest.mark.parametrize("family", FAMILIES)


def arrays(batches):
    rows = [[int(c[1:]) if isinstance(c, str) else c for c in row] for row in rows_of(batches)]
    table = np.array(rows, float)
    return table[:, :-1], table[:, -1].astype(int)


def from_river(generator):
    points, labels = zip(*generator.take(1000), strict=True)
    return np.array([list(point.values()) for point in points], float), np.array(labels, int)


@pytest.mark.parametrize("variant", range(4))
def test_sea_labels_as_river_does(variant):
    points, labels = from_river(synth.SEA(variant, seed=1))
    assert (SEA(SEA.THRESHOLDS[variant]).label(points) == labels).all()


def test_hyperplane_labels_as_river_does():
    river = synth.Hyperplane(seed=1, noise_percentage=0, mag_change=0)
    points, labels = from_river(river)
    assert (Hyperplane(np.array(river._weights)).label(points) == labels).all()


def test_led_shows_rivers_digits_with_a_tenth_of_segments_wrong():
    points, labels = from_river(synth.LED(seed=1, noise_percentage=0, irrelevant_features=True))
    # River orders the segments from top to bottom, not clockwise.
    led = LED(np.array([0, 2, 5, 6, 4, 1, 3, *range(7, 24)]))
    assert (led.label(points) == labels).all()
    shown = np.array([points[labels == digit][0, :7] for digit in range(10)])
    points, labels = led.draw(np.random.default_rng(0), 5000)
    assert np.mean(points[:, :7] != shown[labels]) == pytest.approx(0.1, abs=0.01)


def test_rbf_draws_each_cluster_by_its_share_and_spread():
    rbf = RandomRBF(np.eye(2), np.array([0.01, 0.1]), np.array([0.25, 0.75]), np.array([1, 0]))
    points, labels = rbf.draw(np.random.default_rng(0), 5000)
    assert labels.mean() == pytest.approx(0.25, abs=0.02)
    distances = np.linalg.norm(points[labels == 0] - [0, 1], axis=1)
    assert np.sqrt(np.mean(distances**2)) == pytest.approx(0.1, rel=0.05)
    assert (rbf.label(points) == labels).all()


def test_tree_labels_as_a_walk_from_its_root():
    rng = np.random.default_rng(0)
    tree = RandomTree.random(rng, classes=3)
    for point, label in zip(*tree.draw(rng, 200), strict=True):
        node = 0
        while node < 31:
            feature = tree.features[node]
            if feature < 5:
                right = point[feature] > tree.thresholds[node]
            else:
                right = tree.members[node][int(point[feature])]
            node = 2 * node + (2 if right else 1)
        assert label == tree.leaves[node - 31]


@families
def test_the_seed_alone_decides_the_rows(family):
    def stream(seed):
        return GeneratedStream(family, 300, drifts=[100], kind="gradual", width=50, seed=seed)

    first = stream(1)
    assert rows_of(first) == rows_of(first) == rows_of(stream(1)) != rows_of(stream(2))


@families
def test_a_seed_gives_the_rows_of_the_first_release(family):
    released = {
        "sea": 3256581260,
        "hyperplane": 3460219306,
        "led": 546942085,
        "rbf": 2465478120,
        "tree": 650319535,
    }
    checksum = 0
    for kind in ("sudden", "gradual", "incremental"):
        stream = GeneratedStream(family, 20_000, drifts=[9000], kind=kind, noise=0.1, seed=1)
        for array in stream.arrays_of(concat(list(stream))):
            checksum = zlib.crc32(array.astype(np.float32).tobytes(), checksum)
    assert checksum == released[family]


@families
def test_records_hold_only_features_and_a_label(family):
    batch = concat(list(GeneratedStream(family, 9000, drifts=[4000])))
    assert len(batch) == 9000
    assert list(batch.columns) == [f"x{i}" for i in range(len(batch.columns) - 1)] + ["label"]


@pytest.mark.parametrize("family", ["sea", "hyperplane", "tree"])
def test_a_sudden_drift_changes_the_rule_at_its_position(family):
    stream = GeneratedStream(family, 9000, drifts=[3000, 8500])
    points, labels = arrays(stream)
    for number, rows in enumerate([slice(0, 3000), slice(3000, 8500), slice(8500, 9000)]):
        assert stream.concept_at(rows.start) is stream.concepts[number]
        assert stream.concept_at(rows.stop - 1) is stream.concepts[number]
        assert (stream.concepts[number].label(points[rows]) == labels[rows]).all()
        assert (stream.concepts[number - 1].label(points[rows]) != labels[rows]).any()


def test_a_gradual_drift_mixes_in_a_growing_share():
    stream = GeneratedStream("tree", 12_000, drifts=[2000], kind="gradual", width=8000)
    points, labels = arrays(stream)
    old, new = (concept.label(points) for concept in stream.concepts)
    telling = (old != new).reshape(6, -1)
    shares = (telling & (labels == new).reshape(6, -1)).sum(axis=1) / telling.sum(axis=1)
    assert (shares[0], shares[-1]) == (0, 1)
    assert shares[1:-1] == pytest.approx([0.125, 0.375, 0.625, 0.875], abs=0.05)


def test_an_incremental_drift_moves_the_boundary_without_mixing():
    stream = GeneratedStream(SEA(3.0), 12_000, drifts=[1000], kind="incremental", width=10_000)
    points, labels = arrays(stream)
    beyond = points[:, 0] + points[:, 1] - np.interp(np.arange(12_000), [1000, 11_000], [3, 8])
    clear = np.abs(beyond) > 0.06
    assert (labels[clear] == (beyond[clear] > 0)).all()


@families
def test_concepts_in_between_lead_from_one_to_the_next(family):
    rng = np.random.default_rng(0)
    old = FAMILIES[family].random(rng)
    new = old.successor(rng)
    points, _ = old.draw(rng, 2000)
    left = [np.mean(old.towards(new, p).label(points) != new.label(points)) for p in (0, 0.6, 1)]
    assert np.mean(old.label(points) != new.label(points)) == left[0] > left[1] > left[2] == 0


def test_noise_is_the_share_of_wrong_labels():
    stream = GeneratedStream("hyperplane", 8000, noise=0.2)
    points, labels = arrays(stream)
    assert np.mean(stream.concepts[0].label(points) != labels) == pytest.approx(0.2, abs=0.015)


@families
def test_adversarial_rows_contradict_the_real_concept(family):
    stream = GeneratedStream(family, 1000, drifts=[500])
    points, labels = arrays([stream.adversarial_rows(np.random.default_rng(0), 600, 300)])
    assert np.mean(stream.concepts[1].label(points) != labels) >= 0.3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"concept": "agrawal"}, "choose from sea"),
        ({"kind": "abrupt"}, "choose from sudden"),
        ({"drifts": [100]}, "outside the stream"),
        ({"drifts": [10, 20], "kind": "gradual", "width": 30}, "30 rows apart"),
        ({"kind": "gradual", "width": 0}, "width 0"),
        ({"noise": 10}, "noise 10"),
    ],
)
def test_impossible_streams_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        GeneratedStream(**{"concept": "sea", "rows": 100} | settings)
