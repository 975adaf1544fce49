"""RRBM-DD: a robust restricted Boltzmann machine, and a test on its reconstruction error."""
