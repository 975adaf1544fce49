"""Brings the state in an older snapshot, as plain data, up to the present format."""

from typing import Any

from driftsieve.monitor.panel import QUIET_ROWS


def from_format_1(state: Any) -> Any:
    """Format 2 gave each detector a seat. Its other new fields have defaults."""
    if engine := state.get("engine"):
        alarms = engine["alarms"]
        alarms["on_errors"] = [{"detector": detector} for detector in alarms["on_errors"]]
    if "ranks" in state:
        threshold = {"quiet_rows": QUIET_ROWS, "rearmed_at": state.pop("rearmed_at")}
        state["seats"] = [
            {"detector": state.pop("ranks")},
            {"detector": state.pop("threshold"), **threshold},
        ]
    return state
