"""The whole system on one machine, on a stream with one drift and both attacks."""
