"""Laanen's "Concept Drift Detection Using the Distance to the Decision Boundary" (2024), rerun."""
