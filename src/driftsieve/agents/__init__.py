"""The Faust application: one Monitor for each partition of a watched topic."""
