"""Values against the exact distances in oracle/."""

import numpy as np
import pytest
import torch
from verifier.networks import (
    assert_consistent,
    assert_same,
    assert_witnessed,
    grid_value,
    load_oracle,
    random_layers,
    sequential,
)

from driftsieve.verifier import branching, epsilon_star, epsilon_star_of_layers, solver

MAIN = ["sea", "hyperplane", "rbf", "nonlinear"]
FAR = ["rbf_far", "nonlinear_far"]


@pytest.mark.parametrize("name", MAIN)
def test_every_value_is_exact_by_default(name):
    layers, oracle = load_oracle(name)
    result = epsilon_star(sequential(layers), oracle["x"], witnesses=True)
    assert result.exact.all()
    np.testing.assert_array_equal(result.epsilon, grid_value(oracle["eps_lower"]))
    assert_consistent(result, oracle["eps_lower"], oracle["eps_upper"])
    assert_witnessed(result, layers, oracle["x"])


@pytest.mark.parametrize("budget", [0, 30, 1000])
@pytest.mark.parametrize("name", MAIN + FAR)
def test_brackets_hold_and_no_value_is_above_the_truth(name, budget):
    layers, oracle = load_oracle(name)
    result = epsilon_star_of_layers(layers, oracle["x"], budget=budget, witnesses=True)
    assert_consistent(result, oracle["eps_lower"], oracle["eps_upper"])
    # Where the oracle's solver ran out of time, its lower end is not the truth.
    at_most = np.where(oracle["solved"], oracle["eps_lower"], oracle["eps_upper"])
    assert (result.epsilon <= grid_value(at_most)).all()
    assert result.usable.all()
    assert_witnessed(result, layers, oracle["x"])


@pytest.mark.parametrize(
    ("name", "share"), [("sea", 1.0), ("hyperplane", 0.8), ("rbf", 0.51), ("nonlinear", 0.4)]
)
def test_no_budget_still_gives_what_crown_proves_and_good_attacks(name, share):
    layers, oracle = load_oracle(name)
    result = epsilon_star_of_layers(layers, oracle["x"], budget=0)
    assert result.exact.mean() >= share
    assert np.mean(grid_value(result.upper) == grid_value(oracle["eps_lower"])) >= 0.9


def test_the_budget_limits_the_domains_and_buys_a_narrower_bracket(monkeypatch):
    layers, oracle = load_oracle("nonlinear_far")
    made, split = [], branching.split

    def counted(network, domains, loss, whole):
        made.append(2 * (domains.size if whole is None else int((~whole).sum())))
        return split(network, domains, loss, whole)

    monkeypatch.setattr(branching, "split", counted)
    proved = []
    for budget in (0, 40, 400):
        made.clear()
        result = epsilon_star_of_layers(layers, oracle["x"][-1:], budget=budget)
        assert budget // 4 <= sum(made) <= budget
        assert not result.exact[0]
        proved.append(result.epsilon[0])
    assert proved[0] < proved[1] < proved[2]


def test_a_point_whose_domains_outgrow_their_memory_gets_a_bracket(monkeypatch):
    layers, oracle = load_oracle("rbf_far")
    monkeypatch.setattr(branching, "_MOST_NUMBERS_A_POINT", 1000)
    result = epsilon_star_of_layers(layers, oracle["x"])
    assert not result.exact.all()
    assert_consistent(result, oracle["eps_lower"], oracle["eps_upper"])


@pytest.mark.parametrize("name", MAIN + FAR)
def test_a_value_does_not_depend_on_the_other_points(name, monkeypatch):
    layers, oracle = load_oracle(name)
    x, options = oracle["x"][:24], {"device": "cpu", "budget": 40}
    together = epsilon_star_of_layers(layers, x, **options)
    backwards = epsilon_star_of_layers(layers, x[::-1], **options)
    np.testing.assert_array_equal(backwards.epsilon[::-1], together.epsilon)
    for size in (1, 2000):
        monkeypatch.setattr(solver, "_CPU_ARRAY_SIZE", size)
        assert_same(epsilon_star_of_layers(layers, x, **options), together)


def test_every_tensor_is_made_on_the_chosen_device():
    layers, oracle = load_oracle("rbf")
    with torch.device("meta"):  # A tensor made on the default device now holds no numbers.
        result = epsilon_star_of_layers(layers, oracle["x"], device="cpu", witnesses=True)
    np.testing.assert_array_equal(result.epsilon, grid_value(oracle["eps_lower"]))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("clip", [True, False])
def test_cuda_gives_the_values_of_the_cpu(clip):
    rng = np.random.default_rng(0)
    cases = [(layers, oracle["x"]) for layers, oracle in map(load_oracle, MAIN)]
    cases.append((random_layers(rng, [54, 32, 7]), rng.random((300, 54))))
    for layers, x in cases:
        on_cpu = epsilon_star_of_layers(layers, x, device="cpu", clip=clip)
        model = sequential(layers).cuda()
        assert_same(epsilon_star(model, torch.tensor(x).cuda(), clip=clip), on_cpu)
        assert_same(epsilon_star(model, x, device="cpu", clip=clip), on_cpu)
        assert model[0].weight.is_cuda
