"""Producers: streams and attacks onto Kafka."""
