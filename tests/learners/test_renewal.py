import numpy as np

from driftsieve.learners.network import Network
from driftsieve.learners.renewal import renew_idle_units


def test_only_the_units_that_no_class_excites_are_replaced():
    points = np.random.default_rng(0).normal(size=(1000, 2)).astype(np.float32)
    labels = (points[:, 0] > 2.3).astype(np.int64)
    network = Network.random(inputs=2)
    network.learn(points, labels, rate=0.02)
    network.first[0] = 1
    dead, for_the_rare_class = 3, 5
    network.first[:, dead], network.first[:, for_the_rare_class] = (-50, 1, 1), (-2.3, 1, 0)
    before, follower = network.copy(), network.copy()

    renew_idle_units(network, follower, points, labels, seed=7)

    for each in (network, follower):
        assert np.flatnonzero((each.first != before.first).any(axis=0)).tolist() == [dead]
        assert (each.assess(points, labels).doubts == before.assess(points, labels).doubts).all()
    assert np.mean(points @ network.first[1:, dead] + network.first[0, dead] > 0) > 0.1
