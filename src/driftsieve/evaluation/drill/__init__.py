"""The part of a drill that needs no broker: its script, its attacks and its scorecard."""
