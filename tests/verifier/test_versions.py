"""Versions of a network that share a batch get the values that each gets alone."""

import numpy as np
import pytest
from verifier.networks import random_layers

from driftsieve.monitor.output import Misclassified, ModelVersion
from driftsieve.verifier import epsilon_star_of_layers
from driftsieve.verifier.api import epsilon_star_of_versions
from driftsieve.verifier_workers.measuring import Measurer, Question


@pytest.mark.parametrize("budget", [0, 20, 2000])
@pytest.mark.parametrize("widths", [(2, 6, 2), (6, 32, 2), (8, 24, 5), (3, 4, 1)], ids=str)
def test_each_point_meets_its_own_version(widths, budget):
    rng = np.random.default_rng(widths)
    versions = [random_layers(rng, widths) for _ in range(4)]
    xs = [rng.random((rows, widths[0])) for rows in (25, 1, 0, 12)]
    together = epsilon_star_of_versions(versions, xs, device="cpu", budget=budget)
    alone = [
        epsilon_star_of_layers(layers, x, device="cpu", budget=budget)
        for layers, x in zip(versions, xs, strict=True)
    ]
    for field in ("epsilon", "upper", "exact"):
        expected = np.concatenate([getattr(each, field) for each in alone])
        assert getattr(together, field).tolist() == expected.tolist()


def test_a_measurer_keeps_apart_networks_of_other_shapes():
    rng = np.random.default_rng(0)
    shapes = [(3, 8, 2), (3, 8, 2), (3, 8, 3), (4, 8, 3), (4, 8, 3), (4, 5, 5, 3), (4, 5, 5, 3)]
    errors = [
        Misclassified(
            ModelVersion(number, tuple(random_layers(rng, widths))),
            np.arange(9),
            rng.random((9, widths[0]), np.float32),
        )
        for number, widths in enumerate(shapes)
    ]
    questions, measurer = [Question.of_built_in(each) for each in errors], Measurer("cpu")
    measurer.answer(questions)
    for question, each in zip(questions, errors, strict=True):
        np.testing.assert_array_equal(question.values, measurer.measure(each.model, each.points))
