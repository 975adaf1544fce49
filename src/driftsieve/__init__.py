"""driftsieve tells concept drift from poisoning in labelled streams."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftsieve.monitor.core import Monitor

__all__ = ["Monitor"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line and the verifier start without numba.
    if name == "Monitor":
        return import_module("driftsieve.monitor.core").Monitor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
