"""Values on random networks against a MILP, and on small networks worked out on paper."""

import numpy as np
import pytest
from verifier.networks import (
    assert_consistent,
    assert_same,
    assert_witnessed,
    random_layers,
    sequential,
    true_distance,
)

from driftsieve.errors import InputError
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
        for budget in (0, 4, 1000):
            result = epsilon_star_of_layers(layers, x, clip=clip, budget=budget, witnesses=True)
            assert_consistent(result, truth, truth)
            assert_witnessed(result, layers, x, clip=clip)
        assert result.exact.all()


@pytest.mark.parametrize("seed", range(4))
def test_networks_with_twin_dead_and_constant_units_against_a_milp(seed):
    rng = np.random.default_rng(seed)
    (first, bias), *rest = random_layers(rng, (3, 7, 3, 2))
    first[1], bias[1] = first[0], bias[0]
    first[2], bias[2] = -first[0], -bias[0]
    first[3], bias[3], first[4], first[:, 2] = 0, 0, 0, 0
    layers, x = [(first, bias), *rest], rng.random((5, 3))
    truth = np.array([true_distance(layers, point, clip=True) for point in x])
    result = epsilon_star_of_layers(layers, x)
    assert_consistent(result, truth, truth)
    assert result.exact.all()


def test_a_speck_of_another_class_that_no_corner_touches():
    # The logit is 1e-7 - |u| - |v|, with u and v slanted across the inputs.
    across, centre = np.array([[1.0, 0.7], [-0.4, 1.0]]), np.array([0.6103, 0.4571])
    weight = np.vstack([across, -across])
    layers = [(weight, -weight @ centre), (np.array([[0.0] * 4, [-1.0] * 4]), np.array([0, 1e-7]))]
    x = np.array([[0.5, 0.5], [0.7, 0.2]])
    result = epsilon_star_of_layers(layers, x, witnesses=True)
    np.testing.assert_allclose([result.epsilon, result.upper], [[0.109, 0.257], [0.111, 0.259]])
    assert_witnessed(result, layers, x)


def test_a_tie_over_a_whole_region_is_a_change_of_class():
    result = one_logit([([[1.0]], [-0.3]), ([[1.0]], [0.0])], [[0.5]])
    assert (result.epsilon[0], result.upper[0]) == pytest.approx((0.199, 0.201))


def test_a_deep_network_is_not_swamped_by_the_allowance_for_rounding():
    rng = np.random.default_rng(3)
    turns = [np.linalg.qr(rng.normal(size=(32, 32)))[0] for _ in range(24)]
    # Every unit stays on, so this is the identity, though its unsigned weights multiply to 1e15.
    layers = [(turn, 20 - turn @ np.full(32, 20.0 * bool(i))) for i, turn in enumerate(turns)]
    first_input = np.linalg.multi_dot(turns[::-1]).T[:1]
    layers.append((first_input, -20 * first_input.sum(1) - 0.4))
    result = one_logit(layers, np.full((1, 32), 0.5))
    assert (result.epsilon[0], result.upper[0]) == pytest.approx((0.099, 0.101))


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
    result = one_logit(layers, [[0.5]], budget=0)
    assert (result.epsilon[0], result.exact[0], result.usable[0]) == (0, False, False)
    assert one_logit(layers, [[0.5]]).epsilon[0] == GRID[-1]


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


@pytest.mark.parametrize("widths", [(5, 6, 8, 2), (5, 3, 8, 3), (4, 8, 5, 8, 3)], ids=str)
def test_small_networks_are_exact_at_any_radius(widths):
    # At large radii every ReLU can switch, and margins lie on wide plateaus just above zero.
    rng = np.random.default_rng(widths)
    for _ in range(10):
        layers, x = random_layers(rng, widths), rng.random((4, widths[0]))
        result = epsilon_star_of_layers(layers, x, witnesses=True)
        assert result.exact.all()
        assert_witnessed(result, layers, x)


def test_weights_near_the_least_float_are_refused():
    (weight, bias), (last, offset) = random_layers(np.random.default_rng(0), (3, 6, 2))
    layers = [(weight * 2.0**-1010, bias * 2.0**-1010), (last * 2.0**1010, offset)]
    with pytest.raises(InputError, match="underflow"):
        epsilon_star_of_layers(layers, [[0.5] * 3])


def test_thousands_of_inputs_that_hardly_matter_change_no_value():
    rng = np.random.default_rng(2)
    ((weight, bias), *rest), x = random_layers(rng, (8, 8, 8, 2)), rng.random((30, 2008))
    padded = [(np.hstack([weight, rng.normal(0, 1e-12, (8, 2000))]), bias), *rest]
    narrow = epsilon_star_of_layers([(weight, bias), *rest], x[:, :8])
    wide = epsilon_star_of_layers(padded, x)
    assert narrow.exact.all() and wide.exact.mean() >= 0.9
    assert (wide.lower <= narrow.lower).all() and (wide.upper >= narrow.upper).all()
