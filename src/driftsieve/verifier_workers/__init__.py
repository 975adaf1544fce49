"""The Kafka worker around the verifier."""
