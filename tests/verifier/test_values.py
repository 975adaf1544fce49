"""Values on random networks against a MILP, and on small networks worked out on paper."""

import numpy as np
import pytest
from verifier.networks import (
    assert_consistent,
    assert_same,
    random_layers,
    sequential,
    true_distance,
)

from driftsieve.verifier import GRID, epsilon_star, epsilon_star_of_layers


def one_logit(layers, x, **options):
    return epsilon_star_of_layers(layers, x, single_logit=True, **options)


@pytest.mark.parametrize("clip", [True, False])
@pytest.mark.parametrize(
    "widths", [(4, 3), (1, 4, 2), (5, 6, 2), (3, 5, 4), (3, 4, 4, 3), (2, 4, 3, 3, 2)], ids=str
)
def test_random_networks_against_a_milp(widths, clip):
    rng = np.random.default_rng([*widths, clip])
    for _ in range(2):
        layers, x = random_layers(rng, widths), rng.uniform(-0.15, 1.15, (6, widths[0]))
        truth = np.array([true_distance(layers, point, clip=clip) for point in x])
        result = epsilon_star_of_layers(layers, x, clip=clip)
        assert_consistent(result, truth, truth)
        assert result.exact.all() or len(widths) > 2


@pytest.mark.parametrize(("clip", "expected"), [(True, [0.249, 0.199]), (False, [0.149, 0.099])])
def test_the_box_stops_a_coordinate_at_its_wall_or_where_it_already_is(clip, expected):
    layers = [([[1.0, 1.0]], [-0.1])]
    result = one_logit(layers, [[0.05, 0.35], [-0.1, 0.4]], clip=clip)
    np.testing.assert_allclose(result.epsilon, expected)
    assert result.exact.all()


def test_a_point_whose_relus_are_all_off():
    layers = [([[1.0]], [-0.6]), ([[1.0]], [-0.1])]
    result = one_logit(layers, [[0.5]])
    assert (result.epsilon[0], result.upper[0]) == pytest.approx((0.199, 0.201))


def test_the_nearest_class_is_not_the_runner_up():
    result = epsilon_star_of_layers([([[0.0], [0.1], [10.0]], [1.0, 0.9, -5.0])], [[0.5]])
    assert (result.epsilon[0], result.upper[0]) == pytest.approx((0.099, 0.101))


@pytest.mark.parametrize("gap", [0.0, 0.0005])
def test_a_point_on_or_beside_the_boundary_is_an_exact_zero(gap):
    result = one_logit([([[1.0]], [-0.5])], [[0.5 + gap]])
    assert (result.epsilon[0], result.exact[0], result.usable[0]) == (0, True, True)


def test_a_point_with_no_proof_and_no_attack_is_not_usable():
    # The two units cancel, so the logit is constant, but CROWN relaxes them one at a time.
    layers = [([[1.0], [1.0]], [-0.5, -0.5]), ([[1.0, -1.0]], [1e-4])]
    result = one_logit(layers, [[0.5]])
    assert (result.epsilon[0], result.exact[0], result.usable[0]) == (0, False, False)


def test_a_radius_that_just_touches_the_boundary_is_never_called_safe():
    for weight in (1.0, 0.3, 7e5):
        assert (one_logit([([[weight]], [0.0])], GRID[:, None]).epsilon < GRID).all()


@pytest.mark.parametrize("scale", [2.0**-60, 2.0**60])
def test_the_scale_of_the_logits_does_not_matter(scale):
    rng = np.random.default_rng(1)
    (hidden, (weight, bias)), x = random_layers(rng, [6, 16, 3]), rng.random((100, 6))
    assert_same(
        epsilon_star_of_layers([hidden, (weight * scale, bias * scale)], x),
        epsilon_star_of_layers([hidden, (weight, bias)], x),
    )


def test_one_output_is_one_class_as_layers_and_two_classes_as_a_module():
    layers, x = [(np.ones((1, 1)), np.array([-0.5]))], [[0.4], [0.7]]
    lone = epsilon_star_of_layers(layers, x)
    assert (lone.epsilon == GRID[-1]).all() and lone.exact.all()
    np.testing.assert_allclose(epsilon_star(sequential(layers), x).epsilon, [0.099, 0.199])
