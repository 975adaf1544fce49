"""The classic synthetic concepts, each a seeded and vectorised source of labelled rows."""

from driftsieve.streams.concepts.base import Concept, Labels, Points
from driftsieve.streams.concepts.hyperplane import Hyperplane
from driftsieve.streams.concepts.led import LED
from driftsieve.streams.concepts.random_rbf import RandomRBF
from driftsieve.streams.concepts.random_tree import RandomTree
from driftsieve.streams.concepts.sea import SEA

__all__ = [
    "FAMILIES",
    "LED",
    "SEA",
    "Concept",
    "Hyperplane",
    "Labels",
    "Points",
    "RandomRBF",
    "RandomTree",
]

FAMILIES: dict[str, type[Concept]] = {
    "sea": SEA,
    "hyperplane": Hyperplane,
    "led": LED,
    "rbf": RandomRBF,
    "tree": RandomTree,
}
