"""Joins late labels to their records, and watches the features meanwhile. No Kafka, no clock."""
