"""What a user's type checker must see. mypy reads this file, and nothing runs it.

Strict mypy reports an `ignore` that is not needed, so each of those proves a mistake is caught.
"""

from typing import Literal, assert_type

import numpy as np
from numpy.typing import NDArray

import driftsieve


def use(data: object) -> None:
    monitor = driftsieve.Monitor(label="fraud", ignore=["note", 3], learner="tree")
    output = assert_type(monitor.update(data), driftsieve.Output)
    event = assert_type(output.events[0], driftsieve.Event)
    assert_type(event.type, driftsieve.EventType)
    assert_type(event.attack, Literal["instance", "concept"] | None)
    assert_type(event.evidence, dict[str, float])
    route = assert_type(output.routes[0], driftsieve.Route)
    assert_type(route.destination, Literal["clean", "quarantine"])
    assert_type(driftsieve.Monitor.restore(monitor.snapshot()), driftsieve.Monitor)
    assert_type(driftsieve.Guard(monitor).update(data).events, list[driftsieve.Event])
    assert_type(driftsieve.scan(data, warm_up=500).clean, NDArray[np.bool_])
    assert_type(driftsieve.detectors.DDM().drift_detected, bool)
    error: ValueError = driftsieve.InputError()

    driftsieve.Monitor(lable="fraud")  # type: ignore[call-arg]
    driftsieve.Monitor(warm_up="500")  # type: ignore[arg-type]
    driftsieve.scan(data, learner="forest")  # type: ignore[arg-type]
    driftsieve.Moniter()  # type: ignore[attr-defined]
    if event.type == "poisoned":  # type: ignore[comparison-overlap]
        raise error
