"""driftsieve tells concept drift from poisoning in labelled streams.

`scan` judges a data frame or a file in one call. `Monitor` takes records as they come, and a
`Guard` around it hands back the ones that are safe to learn from.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "DriftsieveError": "errors",
    "EpsilonMeter": "verifier_workers.meter",
    "Event": "monitor.events",
    "EventType": "monitor.events",
    "Guard": "monitor.guard",
    "InputError": "errors",
    "Monitor": "monitor.core",
    "MonitorSettings": "monitor.settings",
    "Output": "monitor.output",
    "Released": "monitor.guard",
    "Route": "monitor.output",
    "ScanResult": "api.result",
    "read_network": "api.networks",
    "scan": "api.scan",
}
_PACKAGES = ("detectors", "verifier")

__all__ = [
    "DriftsieveError",
    "EpsilonMeter",
    "Event",
    "EventType",
    "Guard",
    "InputError",
    "Monitor",
    "MonitorSettings",
    "Output",
    "Released",
    "Route",
    "ScanResult",
    "read_network",
    "scan",
]

if TYPE_CHECKING:
    from driftsieve import detectors as detectors
    from driftsieve import verifier as verifier
    from driftsieve.api.networks import read_network
    from driftsieve.api.result import ScanResult
    from driftsieve.api.scan import scan
    from driftsieve.errors import DriftsieveError, InputError
    from driftsieve.monitor.core import Monitor
    from driftsieve.monitor.events import Event, EventType
    from driftsieve.monitor.guard import Guard, Released
    from driftsieve.monitor.output import Output, Route
    from driftsieve.monitor.settings import MonitorSettings
    from driftsieve.verifier_workers.meter import EpsilonMeter
else:
    # Loaded on first use, so that the command line starts without numba and torch. Type checkers
    # must not see this function, or they would accept any name.
    def __getattr__(name):
        if name in _PACKAGES:
            return import_module(f"{__name__}.{name}")
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*__all__, *_PACKAGES]
