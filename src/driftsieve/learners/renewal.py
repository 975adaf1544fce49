"""Replaces the ReLUs that have fallen silent, without which a network learns ever worse.

Each change of concept drives some below zero on nearly every row, where no gradient reaches them.
"""

import numpy as np

from driftsieve.learners.network import Classes, Floats, Network

_IDLE_SHARE = 0.1


def renew_idle_units(
    network: Network, follower: Network, points: Floats, labels: Classes, seed: int
) -> None:
    """Start again, in both networks, the units that hardly any row of any class excites.

    A new unit has no say in the answer until it has been trained.
    """
    bias, weights = network.first[0], network.first[1:]
    width = min(network.inputs, points.shape[1])
    # In double precision, so that maths libraries agree on the sign.
    fires = points[:, :width].astype(np.float64) @ weights[:width] + bias > 0
    busiest = np.max([fires[labels == label].mean(axis=0) for label in np.unique(labels)], axis=0)
    idle, fresh = np.flatnonzero(busiest < _IDLE_SHARE), Network.random(network.inputs, seed)
    for each in (network, follower):
        each.first[:, idle], each.second[:, idle] = fresh.first[:, idle], 0
