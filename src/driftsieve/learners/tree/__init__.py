"""The Hoeffding adaptive tree."""

from driftsieve.learners.tree.model import HoeffdingAdaptiveTree

__all__ = ["HoeffdingAdaptiveTree"]
