"""Shared by the tests and the benchmarks: brokers, child processes and streams."""
