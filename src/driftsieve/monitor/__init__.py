"""The deterministic core: records in, events and routes out."""
