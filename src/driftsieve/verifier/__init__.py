"""Epsilon*: how far a point can move before a network changes its prediction."""

from driftsieve.verifier.api import epsilon_star, epsilon_star_of_layers
from driftsieve.verifier.balls import GRID
from driftsieve.verifier.solver import EpsilonStar

__all__ = ["GRID", "EpsilonStar", "epsilon_star", "epsilon_star_of_layers"]
