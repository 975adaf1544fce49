"""Values against the exact distances in oracle/."""

import numpy as np
import pytest
import torch
from verifier.networks import (
    assert_consistent,
    assert_same,
    grid_value,
    load_oracle,
    random_layers,
    sequential,
)

from driftsieve.verifier import solver, epsilon_star, epsilon_star_of_layers

# What CROWN proves when it bisects the whole grid.
SHARE_EXACT = {"sea": 1.0, "hyperplane": 0.8, "rbf": 0.51, "nonlinear": 0.4}
FILES = [*SHARE_EXACT, "rbf_far", "nonlinear_far"]


@pytest.mark.parametrize("name", FILES)
def test_brackets_hold_and_no_value_is_above_the_truth(name):
    layers, oracle = load_oracle(name)
    result = epsilon_star(sequential(layers), oracle["x"])
    assert_consistent(result, oracle["eps_lower"], oracle["eps_upper"])
    assert (result.epsilon <= grid_value(oracle["eps_lower"])).all()
    assert result.usable.all()


@pytest.mark.parametrize(("name", "share"), SHARE_EXACT.items())
def test_share_of_exact_values_and_of_best_possible_attacks(name, share):
    layers, oracle = load_oracle(name)
    result = epsilon_star_of_layers(layers, oracle["x"])
    assert result.exact.mean() >= share
    assert np.mean(grid_value(result.upper) == grid_value(oracle["eps_lower"])) >= 0.9


@pytest.mark.parametrize("name", FILES)
def test_a_value_does_not_depend_on_the_other_points(name, monkeypatch):
    layers, oracle = load_oracle(name)
    x = oracle["x"][:40]
    together = epsilon_star_of_layers(layers, x, device="cpu")
    backwards = epsilon_star_of_layers(layers, x[::-1], device="cpu")
    np.testing.assert_array_equal(backwards.epsilon[::-1], together.epsilon)
    monkeypatch.setattr(solver, "_CPU_ARRAY_SIZE", 1)
    assert_same(epsilon_star_of_layers(layers, x, device="cpu"), together)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("clip", [True, False])
def test_cuda_gives_the_values_of_the_cpu(clip):
    rng = np.random.default_rng(0)
    cases = [(layers, oracle["x"]) for layers, oracle in map(load_oracle, FILES)]
    cases.append((random_layers(rng, [54, 64, 7]), rng.random((3000, 54))))
    for layers, x in cases:
        on_cpu = epsilon_star_of_layers(layers, x, device="cpu", clip=clip)
        model = sequential(layers).cuda()
        assert_same(epsilon_star(model, torch.tensor(x).cuda(), clip=clip), on_cpu)
        assert_same(epsilon_star(model, x, device="cpu", clip=clip), on_cpu)
        assert model[0].weight.is_cuda
