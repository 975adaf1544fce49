"""The calls that are for Python alone: a scan with a result for notebooks, and users' networks."""
